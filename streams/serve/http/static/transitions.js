// The history of the fleet, the chosen tenant or the open agent, by time and type.

const FEED_LENGTH = 30;
const TRANSITION_TONES = {
  "agent.dormant": "bad",
  "w.low": "bad",
  "w.governance": "bad",
  "agent.failing": "bad",
  "agent.overdue": "bad",
  "run.looping": "bad",
  "run.hung": "bad",
  "tool.failing": "bad",
  "tenant.outage": "bad",
  "tokens.rose": "warn",
  "w.declining": "warn",
  "calibration.repeat_blocker": "warn",
  "relevance.unused": "warn",
  "efs.dropped": "warn",
  "agent.resumed": "good",
  "w.recovered": "good",
  "w.steady": "good",
  "agent.succeeding": "good",
  "agent.on_time": "good",
  "run.ended": "good",
  "tool.recovered": "good",
  "tokens.steady": "good",
  "tenant.recovered": "good",
};

const HOUR_MS = 3_600_000;
const NONE_YET = "None yet. One appears when something changes: an agent falls silent, or its W drops.";

let olderCursor = null;
/** "Between…" is chosen, though neither end is filled in yet. */
let choosingRange = false;

/** A history that cannot be read says so in its own panel, and takes nothing else down. */
function loadTransitions({ tenant, agent, type, hours, since, until, cursor }) {
  const from = hours > 0 ? new Date(Math.max(0, now() - hours * HOUR_MS)).toISOString() : since;
  const search = { limit: FEED_LENGTH, order: "time", tenant, agent, type, since: from, until, cursor };
  return ask("transitions", search).catch((error) => ({ transitions: [], error }));
}

function showTransitions(feed, place) {
  show(byId("feed-title"), place.agent ? "Its history" : "History");
  showFeedControls(place);
  olderCursor = feed?.next;
  allow("older", olderCursor);
  allow("newest", place.cursor);
  show(byId("feed-note"), feedNote(feed, place));
  const days = Map.groupBy(feed?.transitions ?? [], ({ time }) => DAY.format(new Date(time)));
  const day = ([name, found]) => [html("li", { class: "day" }, name), found.map((each) => feedItem(each, place))];
  show(byId("feed"), [...days].map(day));
}

function feedNote(feed, place) {
  if (!feed) return "Not loaded.";
  if (feed.error) return feed.error.message;
  if (feed.partial) return "Some may be missing: the worker has not read them all from Kafka.";
  if (feed.transitions.length) return null;
  if (!feed.oldest) return NONE_YET;
  const filtered = FEED_KEYS.some((key) => place[key]);
  return [filtered ? "None match." : "None.", " The history goes back to ", clock(feed.oldest), "."];
}

function feedItem({ type, time, tenant, agent, summary, details }, place) {
  const run = details?.evidence?.find((each) => each.url && runKey(each));
  const date = new Date(time);
  return html(
    "li",
    {},
    html("div", {}, badge(type, TRANSITION_TONES[type] ?? "quiet"), small(timeElement(date, SECOND.format(date)))),
    html("p", {}, summary),
    !place.agent && small(subjectLink({ tenant, agent })),
    run && small(runLink(run)),
  );
}

function showFeedControls(place) {
  const between = choosingRange || place.since || place.until;
  choose(byId("when"), between && !place.hours ? "between" : place.hours, `Last ${place.hours} hours`);
  choose(byId("type"), place.type, place.type);
  for (const id of ["since", "until"]) {
    const input = byId(id);
    input.parentElement.hidden = byId("when").value !== "between";
    if (document.activeElement !== input) input.value = localTime(place[id]);
  }
}

/** A link may hold a value that the menu lacks. */
function choose(select, value, text) {
  if (![...select.options].some((option) => option.value === value)) select.append(html("option", { value }, text));
  if (select.value !== value) select.value = value;
}

/** As an input of type datetime-local wants it. */
function localTime(time) {
  const date = new Date(time);
  return isNaN(date) ? "" : new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function wireTransitions() {
  show(byId("zone"), small(MINUTE.resolvedOptions().timeZone));
  byId("type").addEventListener("change", ({ target }) => go({ type: target.value, cursor: "" }));
  byId("when").addEventListener("change", ({ target }) => {
    choosingRange = target.value === "between";
    go({ hours: choosingRange ? "" : target.value, since: "", until: "", cursor: "" });
    showFeedControls(currentPlace());
  });
  for (const id of ["since", "until"]) {
    byId(id).addEventListener("change", ({ target }) => {
      const date = new Date(target.value);
      (currentPlace()[id] ? amend : go)({ [id]: isNaN(date) ? "" : date.toISOString(), cursor: "" });
    });
  }
  onPress("older", () => go({ cursor: olderCursor }));
  onPress("newest", () => go({ cursor: "" }));
}
