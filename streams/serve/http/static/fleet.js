// The fleet: what needs attention, and then the agents in the worker's order, which is worst first.

const PAGE_SIZE = 25;
const CASES_SHOWN = 3;
const TYPING_PAUSE_MS = 200;

async function loadFleet({ tenant, concern, q, page }) {
  const offset = (page - 1) * PAGE_SIZE;
  const [list, attention, tenants] = await Promise.all([
    ask("agents", { limit: PAGE_SIZE, offset, q, tenant, concern }),
    ask("concerns", { limit: CASES_SHOWN, tenant }),
    loadTenants(tenant),
  ]);
  const chosen = attention.groups.find((group) => group.name === concern);
  // The list below holds all the agents' cases of a concern, but none of the tenants' own.
  if (chosen?.total > CASES_SHOWN && !chosen.cases.at(-1)?.agent) {
    const { groups } = await ask("concerns", { limit: 100, tenant, concern });
    Object.assign(chosen, groups[0]);
  }
  const empty = !tenants.length && !list.counts.agents && !q && !tenant && !list.partial && !list.stale;
  return { ...list, offset, groups: attention.groups, tenants, view: empty ? "welcome" : "fleet" };
}

/** The controls follow the URL. With no answer for it, so do the rows: there are none. */
function showFleet(answer, place, mutes) {
  show(byId("fleet-title"), place.tenant ? named(place.tenant) : "Fleet");
  showTenantChoice(place.tenant);
  if (!typing && byId("search").value !== place.q) byId("search").value = place.q;
  allow("previous", place.page > 1);
  allow("next", answer?.next != null);
  show(byId("list-title"), listTitle(answer?.groups ?? [], place));
  if (!answer) {
    for (const id of ["tenant-facts", "fleet-mute", "counts", "fleet-concerns", "rows", "tenants"]) show(byId(id));
    show(byId("range"), "Not loaded.");
    return;
  }
  const { agents, total, offset, tenants, groups } = answer;
  if (offset && !agents.length) amend({ page: Math.ceil(total / PAGE_SIZE) });
  const mixed = tenants.length !== 1 && !place.tenant;
  const single = place.concern && place.concern !== "attention";
  const shown = { ...answer, groups: groups.filter((group) => !single || group.name === place.concern) };
  showTenants(tenants, place.tenant);
  show(byId("counts"), filters(answer, place));
  show(byId("fleet-concerns"), fleetAttention(shown, place, mixed), mutesPanel(mutes, place));
  show(byId("rows"), agents.map((card) => agentRow(card, mixed, place.concern)));
  const range = `${count(offset + 1)}–${count(offset + agents.length)} of ${count(total)}`;
  const none = answer.counts.agents ? "No agent matches." : "No agents yet.";
  show(byId("range"), agents.length ? `${range}, worst first` : none);
}

function listTitle(groups, { tenant, concern, q }) {
  if (!concern) return "Agents";
  const title = groups.find((group) => group.name === concern)?.title ?? concern;
  const which = concern === "attention" ? "Agents that need attention" : `Agents: ${shortTitle(title)}`;
  return [which, " ", html("a", { class: "aside", href: href({ tenant, q }) }, "Show all")];
}

/** Each count is a link to the agents that it counts. */
function filters({ counts, groups }, place) {
  const filter = (concern, label, number, tone) =>
    html(
      "a",
      {
        class: `count ${tone}`,
        href: href({ tenant: place.tenant, concern }),
        "aria-current": concern === place.concern ? "true" : null,
      },
      html("b", {}, count(number)),
      ` ${label}`,
    );
  const ofAgents = groups.filter(({ name }) => counts.concerns[name]);
  return [
    filter("", counts.agents === 1 ? "Agent" : "Agents", counts.agents, ""),
    filter("attention", counts.attention === 1 ? "Needs attention" : "Need attention", counts.attention, ""),
    ofAgents.map(({ name, title, urgency }) => filter(name, shortTitle(title), counts.concerns[name], toneOf(urgency))),
  ];
}

function agentRow(card, withTenant, concern) {
  const { tenant, w, liveness, concerns } = card;
  const reasons = concerns.filter(({ name }) => name === concern).map(({ reason }) => small(reason));
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, subjectLink(card, false), withTenant && small(named(tenant))),
    html("td", {}, badges(card), reasons),
    html("td", {}, figure(card, "w")),
    html("td", { class: "optional" }, sparkline(w, card.w_low)),
    html("td", { class: "optional" }, figure(card, "calibration")),
    html("td", { class: "optional right quiet" }, ago(liveness?.last_seen)),
  );
}

/** The timer of a search that is not in the URL yet. */
let typing = null;

function wireFleet() {
  const search = byId("search");
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = null;
      const { agent, q } = currentPlace();
      // One search is one step for Back, however many keys it took.
      if (!agent) (q && search.value ? amend : go)({ q: search.value, page: 1 });
    }, TYPING_PAUSE_MS);
  });
  byId("tenant").addEventListener("change", ({ target }) => go({ tenant: target.value, page: 1, cursor: "" }));
  onPress("previous", () => go({ page: currentPlace().page - 1 }));
  onPress("next", () => go({ page: currentPlace().page + 1 }));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input") || !search.offsetParent) return;
    event.preventDefault();
    search.focus();
  });
}
