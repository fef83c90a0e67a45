// Figures and states in words. A tone (good, warn, bad, quiet) only ever repeats what they say.

const LOW_W = 0.5;

const count = (number) => number.toLocaleString("en");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
/** 299 of 300 is not 100%. */
const percent = (ratio) => `${ratio === 1 ? 100 : Math.min(Math.round(ratio * 100), 99)}%`;
const small = (...children) => html("small", {}, children);
const unknown = () => html("span", { class: "unknown" }, "unknown");

/** Never rounded up to the line, or a W of 0.497 would read "0.50" beside "low". */
const score = (value) => (value < LOW_W ? Math.min(value, LOW_W - 0.01) : value).toFixed(2);

function duration(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

function ago(time) {
  if (time == null) return unknown();
  const date = new Date(time);
  const seconds = (Date.now() - date) / 1000;
  const text = seconds < 10 ? "just now" : `${duration(seconds)} ago`;
  return html("time", { datetime: date.toISOString(), title: date.toISOString() }, text);
}

const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

function wTone(w) {
  if (!w || w.provisional) return "quiet";
  if (w.band !== "ok") return "bad";
  return w.declining ? "warn" : "accent";
}

/** What is wrong with an agent, or else what it is doing. */
function badges({ liveness, w }) {
  const state = liveness?.state ?? "unknown";
  const troubles = present([
    state === "dormant" && badge("dormant", "bad"),
    w?.band === "governance" && badge("governance", "bad"),
    w?.band === "low" && badge("low W", "bad"),
    w?.declining === true && badge("declining", "warn"),
  ]);
  const calm = badge(state, state === "active" ? "good" : "quiet");
  return html("span", { class: "badges" }, troubles.length ? troubles : calm);
}

function wFigure(w) {
  if (w?.score == null) return unknown();
  const sample = `${w.provisional ? "provisional, " : ""}${plural(w.actions, "action")}`;
  return [html("b", { class: `figure ${wTone(w)}` }, score(w.score)), small(sample)];
}

function calibrationFigure(calibration) {
  if (calibration?.ratio == null) return unknown();
  const { ratio, clean, total, errored } = calibration;
  return [
    html("b", { class: "figure" }, percent(ratio)),
    small(`${count(clean)} of ${count(total - errored)} clean`),
  ];
}

const tile = (label, value, tone = "") =>
  html("div", { class: `card tile ${tone}` }, html("dt", {}, label), html("dd", {}, value));
