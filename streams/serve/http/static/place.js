// Where the reader is. All of it is in the URL's hash, so that links and Back work.

const VIEW_KEYS = ["tenant", "agent", "concern", "q", "page"];
const FEED_KEYS = ["type", "hours", "since", "until", "cursor"];

function currentPlace() {
  const hash = new URLSearchParams(location.hash.slice(1));
  const place = Object.fromEntries([...VIEW_KEYS, ...FEED_KEYS].map((key) => [key, hash.get(key) ?? ""]));
  const page = Number(place.page);
  return { ...place, page: Number.isSafeInteger(page) && page > 1 ? page : 1 };
}

function hashOf(keys, place) {
  const values = { ...place, page: place.page > 1 && place.page };
  return `#${query(Object.fromEntries(keys.map((key) => [key, values[key]])))}`;
}

const href = (place) => hashOf([...VIEW_KEYS, ...FEED_KEYS], place);
/** What decides the main view, and what decides the history beside it. */
const viewKey = (place) => hashOf(VIEW_KEYS, place);
const feedKey = (place) => hashOf(["tenant", "agent", ...FEED_KEYS], place);

/** A step that Back undoes. `amend` changes the current step instead. */
const go = (changes) => location.assign(href({ ...currentPlace(), ...changes }));
const amend = (changes) => location.replace(href({ ...currentPlace(), ...changes }));

function subjectLink({ tenant, agent }, withTenant = true) {
  const names = agent ? [withTenant && [named(tenant), " / "], named(agent)] : ["tenant ", named(tenant)];
  return html("a", { href: href({ tenant, agent }) }, names);
}

/** Not `disabled`, which would drop the focus on reaching the last page. */
const allow = (id, allowed) => (byId(id).ariaDisabled = !allowed);
const onPress = (id, act) =>
  byId(id).addEventListener("click", () => byId(id).ariaDisabled === "true" || act());
