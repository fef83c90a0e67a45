// Figures and states in words. A tone (good, warn, bad, quiet) only ever repeats what they say.

/** The worker's `w_low`, from its last answer. */
let lowW = null;
/** How far the worker's clock is ahead of this one. */
let clockLead = 0;
/** Whether the figures on screen are current. While they are not, nothing is green. */
let live = true;

const now = () => Date.now() + clockLead;

const count = (number) => number.toLocaleString("en");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const small = (...children) => html("small", {}, children);
/** A long name breaks after its punctuation before it breaks inside a word. */
const named = (name) => name.split(/(?<=[_./:])/).map((part, n) => [n > 0 && html("wbr"), part]);
/** As in the worker's own text, 299 of 300 is not 100%. */
const percent = (share) =>
  share == null ? unknown() : `${Math.round(100 * (share === 1 ? 1 : Math.min(share, 0.99)))}%`;
const unknown = () => html("span", { class: "unknown" }, "unknown");

/** Rounded down, as in the worker's own text: 0.497 must not read "0.50" beside "low". */
const score = (value) => (Math.floor(value * 100 + 1e-7) / 100).toFixed(2);

function duration(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

const timeElement = (date, text) =>
  html("time", { datetime: date.toISOString(), title: date.toISOString() }, text);

function ago(time) {
  if (time == null) return unknown();
  const date = new Date(time);
  const seconds = (now() - date) / 1000;
  return timeElement(date, seconds < 10 ? "just now" : `${duration(seconds)} ago`);
}

// Clock times are the reader's own, on a 24-hour clock.
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short" });
const MINUTE = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const SECOND = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** With its day, unless that is today. */
function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date(now()).toDateString();
  return timeElement(date, today ? MINUTE.format(date) : `${DAY.format(date)}, ${MINUTE.format(date)}`);
}

const since = (time) => ["since ", clock(time), " (", ago(time), ")"];

const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

function wTone(w) {
  if (!w || w.provisional) return "quiet";
  if (w.band !== "ok") return "bad";
  return w.declining ? "warn" : "accent";
}

/** `Thrashing`, of `Thrashing: overreacts to new evidence`. */
const shortTitle = (title) => title.split(":")[0];
const toneOf = (urgency) => (urgency === "plain" ? "quiet" : urgency);

/** What is wrong with an agent or a tenant, or else the `calm` badge. */
function troubleBadges(concerns, mutes, calm) {
  const each = new Map(concerns.map((concern) => [concern.name, concern]));
  const found = [...each.values()].map(({ name, badge: word, title, urgency }) =>
    badge(`${word ?? shortTitle(title).toLowerCase()}${mutes[name] ? ", muted" : ""}`, toneOf(urgency)),
  );
  const troubled = concerns.some(({ urgency }) => urgency !== "plain");
  return html("span", { class: "badges" }, !troubled && calm, found);
}

function badges({ liveness, concerns, mutes }) {
  const state = liveness?.state ?? "unknown";
  const calm = live ? badge(state, state === "active" ? "good" : "quiet") : badge(`was ${state}`, "quiet");
  return troubleBadges(concerns, mutes, calm);
}

/** The field that a model declares, with its evidence. */
function figure({ fields, w }, key) {
  const { value, note } = fields[key];
  if (value == null) return unknown();
  return [html("b", { class: key === "w" ? `figure ${wTone(w)}` : "figure" }, value), small(note)];
}

const tile = (label, value) =>
  html("div", { class: "card tile" }, html("dt", {}, label), html("dd", {}, value));

const panel = (title, ...body) => html("section", { class: "card" }, html("h2", {}, title), body);

/** The first cell names its row. A heading that starts with `>` is of figures. */
function table(headings, rows) {
  const align = (column) => (headings[column][0] === ">" ? "right" : null);
  const heading = (text, n) => html("th", { scope: "col", class: align(n) }, text.replace(">", ""));
  const cell = (content, n) => html(n ? "td" : "th", { scope: n ? null : "row", class: align(n) }, content);
  const head = html("thead", {}, html("tr", {}, headings.map(heading)));
  const body = html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell))));
  return html("div", { class: "scrolls" }, html("table", {}, head, body));
}
