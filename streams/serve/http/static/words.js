// Figures and states in words. A tone (good, warn, bad, quiet) only ever repeats what they say.

/** The worker's `w_low`, from its last answer. */
let lowW = null;

const count = (number) => number.toLocaleString("en");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const small = (...children) => html("small", {}, children);
const unknown = () => html("span", { class: "unknown" }, "unknown");

/** Rounded down, as in the worker's own text: 0.497 must not read "0.50" beside "low". */
const score = (value) => (Math.floor(value * 100 + 1e-7) / 100).toFixed(2);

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
function badges({ liveness, concerns }) {
  const state = liveness?.state ?? "unknown";
  const troubles = concerns.filter((each) => each.badge).map((c) => badge(c.badge, c.urgency));
  const calm = badge(state, state === "active" ? "good" : "quiet");
  return html("span", { class: "badges" }, troubles.length ? troubles : calm);
}

/** The field that a model declares, with its evidence. */
function figure({ fields, w }, key) {
  const { value, note } = fields[key];
  if (value == null) return unknown();
  return [html("b", { class: key === "w" ? `figure ${wTone(w)}` : "figure" }, value), small(note)];
}

const tile = (label, value, tone = "") =>
  html("div", { class: `card tile ${tone}` }, html("dt", {}, label), html("dd", {}, value));
