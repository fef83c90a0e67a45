// Every chart runs from 0 to 1, so that rows compare and noise stays flat.

const SPARKLINE_DAYS = 30;

const down = (value) => (100 * (1 - value)).toFixed(1);

/** One value a day, the newest at the right edge, stretched over its box. Null leaves a gap. */
function plot(daily, days) {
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
    svg("path", { class: "threshold", d: `M0,${down(lowW)}H100` }),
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

function sparkline(w) {
  const daily = w?.daily.slice(-SPARKLINE_DAYS) ?? [];
  return chart("sparkline", w, daily, plot(daily, SPARKLINE_DAYS));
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
