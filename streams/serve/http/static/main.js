// Polling, moving between views, and saying how far the figures can be trusted.

const POLL_MS = 3000;
const PARTIAL =
  "This is only part of the fleet: the worker is still loading, or other workers hold the rest " +
  "and it cannot read them from Redis.";

let nextPoll;
let latestRefresh = 0;
let answeredAt = null;
/** The view and the place on screen, which lag behind the URL until the answer is in. */
let shown = {};
/** Where the reader left the list. */
let listScroll = 0;

async function refresh() {
  clearTimeout(nextPoll);
  const turn = ++latestRefresh;
  const place = currentPlace();
  const load = place.agent ? loadAgent : loadFleet;
  const outcome = await Promise.all([load(place), loadTransitions(place)]).catch((error) => error);
  if (turn !== latestRefresh) return; // The reader has moved on.
  if (outcome.status === 401) return askForToken();
  nextPoll = setTimeout(() => document.hidden || refresh(), POLL_MS);
  if (outcome instanceof Error) showFailure(outcome);
  else showAnswer(place, ...outcome);
}

function showAnswer(place, answer, feed) {
  answeredAt = new Date();
  lowW = answer.w_low;
  if (answer.partial || feed.partial) showHealth("Partial", "warn", PARTIAL);
  else showHealth("Live", "good");
  if (shown.view === "fleet") listScroll = scrollY;
  (place.agent ? showAgent : showFleet)(answer, place);
  showTransitions(feed, place);
  enter(answer.view, place);
}

function showFailure(error) {
  const age = answeredAt ? ` What you see is from ${answeredAt.toLocaleTimeString()}.` : "";
  showHealth("Not live", "bad", `${error.message}${age} Trying again.`);
}

function showHealth(word, tone, notice) {
  show(byId("pulse"), word && badge(word, tone));
  show(byId("notice"), notice && html("p", { class: `notice ${tone}` }, notice));
}

function enter(view, place = {}) {
  const before = shown;
  shown = { view, ...place };
  for (const id of ["gate", "welcome", "fleet", "agent"]) byId(id).hidden = id !== view;
  byId("board").hidden = view !== "fleet" && view !== "agent";
  document.title = place.agent ? `${place.agent} · fleetpulse` : "fleetpulse";
  if (view === "fleet") {
    byId("back").href = href(place);
    if (document.activeElement !== byId("search")) byId("search").value = place.q;
  }
  const moved = view !== before.view || (view === "agent" && href(place) !== href(before));
  if (moved && before.view) arrive(view, before);
}

/** Put focus and scroll where a page load, or Back, would have put them. */
function arrive(view, before) {
  const links = view === "fleet" ? [...byId("rows").querySelectorAll("a")] : [];
  const origin = links.find((link) => link.hash === href(before));
  (origin ?? byId(`${view}-title`))?.focus({ preventScroll: true });
  scrollTo(0, view === "fleet" ? listScroll : 0);
}

function askForToken() {
  show(byId("refusal"), storedToken() && "The worker refused that token.");
  forgetToken();
  showHealth();
  enter("gate");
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
showFirstAction();
refresh();
