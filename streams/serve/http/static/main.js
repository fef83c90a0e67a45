// Polling, and moving between views.

const POLL_MS = 3000;
/** How long the rows of one place may stand under the controls of another. */
const MOVE_MS = 1000;
/** How long an answer may take before the figures no longer count as live. */
const SLOW_MS = 10_000;
const COMPLAINT_MS = 10_000;

let timers = [];
let latestRefresh = 0;
/** The last answers, and the place that they are for. */
let loaded = null;
/** The view and the place on screen, which lag behind the URL until the answer is in. */
let shown = {};
/** The last place that was drawn whole. */
let arrivedAt = {};
/** Which list the reader left, and where. */
let leftList = { key: null, scroll: 0 };
let complaint = { text: null, until: 0 };

async function refresh() {
  timers.forEach(clearTimeout);
  const turn = ++latestRefresh;
  const place = currentPlace();
  timers = [setTimeout(() => draw(place, new Error("The worker is slow to answer.")), SLOW_MS)];
  if (href(place) !== href(shown)) timers.push(setTimeout(() => draw(place, shown.failure), MOVE_MS));
  const load = place.agent ? loadAgent : loadFleet;
  const outcome = await Promise.all([load(place), loadTransitions(place), ask("mutes")]).catch((error) => error);
  if (turn !== latestRefresh) return; // The reader has moved on.
  timers.forEach(clearTimeout);
  if (outcome.status === 401) return askForToken();
  timers = [setTimeout(() => document.hidden || refresh(), POLL_MS)];
  if (outcome.status === 400) return complain(outcome, POLL_MS);
  if (outcome instanceof Error) return draw(place, outcome);
  const [answer, feed, { mutes }] = outcome;
  loaded = { place, answer, feed, mutes };
  lowW = answer.w_low;
  clockLead = new Date(answer.now) - Date.now();
  draw(place);
}

function complain(error, ms = COMPLAINT_MS) {
  complaint = { text: error.message, until: Date.now() + ms };
  draw(currentPlace(), shown.failure);
}

/** Only what was loaded for this very place is drawn under its controls. */
function draw(place, failure) {
  const loadedFor = (key) => loaded && key(loaded.place) === key(place);
  const answer = loadedFor(viewKey) ? loaded.answer : null;
  showHealth(healthOf(loaded?.answer, failure), Date.now() < complaint.until && complaint.text);
  if (shown.view === "fleet" && shown.whole) leftList = { key: viewKey(shown), scroll: scrollY };
  (place.agent ? showAgent : showFleet)(answer, place, loaded?.mutes ?? []);
  showTransitions(loadedFor(feedKey) ? loaded.feed : null, place);
  const view = answer?.view ?? (place.agent ? "agent" : "fleet");
  enter({ ...place, view, failure, whole: Boolean(answer) });
}

function enter(next) {
  const { view, agent, whole } = (shown = next);
  for (const id of ["gate", "welcome", "fleet", "agent"]) byId(id).hidden = id !== view;
  byId("board").hidden = view !== "fleet" && view !== "agent";
  document.title = agent ? `${agent} · fleetpulse` : "fleetpulse";
  if (view === "fleet") byId("back").href = href(next);
  if (!whole) return;
  const before = arrivedAt;
  arrivedAt = next;
  if (before.view && viewKey(next) !== viewKey(before)) arrive(next, before);
  if (before.view && next.cursor !== before.cursor) {
    byId("feed").scrollTo(0, 0);
    if (viewKey(next) === viewKey(before)) byId("feed-title").scrollIntoView({ block: "nearest" });
  }
}

/** Put focus and scroll where a page load, or Back, would have put them. */
function arrive(place, before) {
  const land = (element, y) => {
    element?.focus({ preventScroll: true });
    scrollTo(0, y);
  };
  if (place.view !== "fleet") {
    land(byId(`${place.view}-title`), 0);
  } else if (before.view !== "fleet") {
    const links = ["rows", "fleet-concerns"].flatMap((id) => [...byId(id).querySelectorAll("a")]);
    const returned = viewKey(place) === leftList.key;
    const origin = returned && links.find((link) => link.hash === viewKey(before));
    land(origin || byId("fleet-title"), returned ? leftList.scroll : 0);
  } else if (byId("list").querySelector("[role=search]").contains(document.activeElement)) {
    document.activeElement.scrollIntoView({ block: "nearest" });
  } else if (place.tenant !== before.tenant || place.concern !== before.concern) {
    land(byId("fleet-title"), 0);
  } else if (place.page !== before.page) {
    land(byId("list-title"), scrollY);
    byId("list").scrollIntoView();
  }
}

function askForToken() {
  show(byId("refusal"), storedToken() && "The worker refused that token.");
  forgetToken();
  showHealth({});
  enter({ view: "gate" });
  byId("token").focus();
}

function showFirstAction() {
  const url = new URL("v1/actions", location.href).href.replaceAll("'", "%27");
  const lines = [
    `curl '${url}'`,
    storedToken() && '-H "Authorization: Bearer $FLEETPULSE_TOKEN"',
    `-d '{"agent": "builder", "kind": "task", "verdict": "green"}'`,
  ];
  show(byId("first-action"), present(lines).join(" \\\n  "));
}

byId("gate").addEventListener("submit", (event) => {
  event.preventDefault();
  storeToken(byId("token").value.trim());
  byId("token").value = "";
  showFirstAction();
  refresh();
});
addEventListener("hashchange", refresh);
// A tab that nobody looks at asks nothing, and catches up when it is back.
addEventListener("visibilitychange", () => document.hidden || shown.view === "gate" || refresh());
history.scrollRestoration = "manual";
wireFleet();
wireTransitions();
wireMutes(refresh, complain);
showFirstAction();
refresh();
