// A chart of W runs from 0 to 1, so that rows compare and noise stays flat. Counts start at 0.

const SPARKLINE_DAYS = 30;

const down = (value) => (100 * (1 - value)).toFixed(1);

/** One value a day, the newest at the right edge, stretched over its box. Null leaves a gap. */
function plot(daily, days, low = lowW) {
  const runs = [[]];
  daily.forEach((value, index) => {
    const x = (100 * (days - daily.length + index)) / (days - 1);
    if (value == null) runs.push([]);
    else runs.at(-1).push([x.toFixed(2), down(value)]);
  });
  const drawn = runs.filter((run) => run.length);
  const area = drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`);
  // "h0" makes a dot of a single day.
  const line = drawn.map((run) => `M${run.join("L")}h0`);
  return svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    svg("path", { class: "area", d: area.join("") }),
    svg("path", { class: "threshold", d: `M0,${down(low)}H100` }),
    svg("path", { class: "line", d: line.join("") }),
    daily.at(-1) != null && svg("path", { class: "line end", d: `M100,${down(daily.at(-1))}h0` }),
  );
}

function chart(kind, w, daily, ...parts) {
  const known = daily.filter((value) => value != null);
  if (!known.length) return unknown();
  const label =
    `W went from ${score(known[0])} to ${score(known.at(-1))} ` +
    `in ${plural(daily.length, "day")}; its lowest was ${score(Math.min(...known))}`;
  return svg("svg", { class: `${kind} ${wTone(w)}`, role: "img", "aria-label": label }, parts);
}

function sparkline(w, low) {
  const daily = w?.daily.slice(-SPARKLINE_DAYS) ?? [];
  return chart("sparkline", w, daily, plot(daily, SPARKLINE_DAYS, low));
}

function historyChart(w) {
  const daily = w?.daily ?? [];
  const days = Math.max(daily.length, 7);
  const label = (x, y, dx, dy, anchor, text) =>
    svg("text", { x, y, dx, dy, "text-anchor": anchor }, text);
  const levels = [0, 0.25, 0.5, 0.75, 1].map((level) => {
    const y = `${down(level)}%`;
    return [
      level !== lowW && svg("line", { class: "grid", x2: "100%", y1: y, y2: y }),
      label(0, y, -8, 4, "end", level.toFixed(2)),
    ];
  });
  const dates = [
    label(0, "100%", 0, 20, "start", `${days - 1} days ago`),
    label("100%", "100%", 0, 20, "end", "today"),
  ];
  return chart("history", w, daily, levels, dates, plot(daily, days));
}

const bar = (value, tone) =>
  svg(
    "svg",
    { class: `bar ${tone}`, "aria-hidden": "true" },
    svg("rect", { class: "track", width: "100%", height: "100%", rx: 4 }),
    svg("rect", { width: `${100 * (value ?? 0)}%`, height: "100%", rx: 4 }),
  );

const BAR_DAYS = 30;
const DAY_MS = 86_400_000;

/** A stacked bar for each UTC day up to `at`. `tones` names the series, from the bottom up. */
function dailyBars(what, series, tones, at) {
  if (!series) return html("p", { class: "quiet" }, `None in the last ${BAR_DAYS} days.`);
  const names = Object.keys(tones);
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const totals = series[names[0]].map((_, day) => sum(names.map((name) => series[name][day])));
  const most = Math.max(...totals);
  const days = Math.max(totals.length, 7);
  const bars = totals.map((_, day) => {
    const age = totals.length - 1 - day;
    const date = new Date(new Date(at) - age * DAY_MS).toISOString().slice(0, 10);
    let top = 100;
    const parts = names.filter((name) => series[name][day]).map((name) => {
      const height = (100 * series[name][day]) / most;
      top -= height;
      return svg("rect", { class: tones[name], x: days - 1 - age + 0.12, y: top, width: 0.76, height });
    });
    const figures = names.map((name) => `${count(series[name][day])} ${name}`).join(", ");
    return svg("g", {}, svg("title", {}, `${date}: ${figures}`), parts);
  });
  const label = `${what} a day, over ${plural(totals.length, "day")}; today ${count(totals.at(-1))}`;
  const key = (name) => html("li", {}, html("i", { class: tones[name] }), `${count(sum(series[name]))} ${name}`);
  return [
    small(`Up to ${count(most)} a day`),
    svg("svg", { class: "days", viewBox: `0 0 ${days} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label }, bars),
    html("div", { class: "axis" }, small(`${days - 1} days ago`), small("today, UTC")),
    html("ul", { class: "legend" }, names.map(key)),
  ];
}
