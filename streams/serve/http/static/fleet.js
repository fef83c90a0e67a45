// The fleet: what is wrong, and then the agents in the worker's order, which is worst first.

const PAGE_SIZE = 25;
const TENANT_CONCERNS = 5;
const TYPING_PAUSE_MS = 200;
const MANY_TENANTS = 100;
const MANY_TENANTS_FRESH_MS = 60_000;

let knownTenants = { tenants: [], until: 0 };

/** Thousands of tenants' cards are too much to ask for at every poll. */
async function loadTenants() {
  if (Date.now() >= knownTenants.until) {
    const { tenants } = await ask("tenants");
    const until = tenants.length > MANY_TENANTS ? Date.now() + MANY_TENANTS_FRESH_MS : 0;
    knownTenants = { tenants, until };
  }
  return knownTenants.tenants;
}

async function loadFleet({ tenant, q, page }) {
  const offset = (page - 1) * PAGE_SIZE;
  const [list, tenants] = await Promise.all([
    ask("agents", { limit: PAGE_SIZE, offset, q, tenant }),
    loadTenants(),
  ]);
  const empty = !list.total && !q && !tenant && !list.partial;
  return { ...list, offset, tenants, view: empty ? "welcome" : "fleet" };
}

function showFleet({ agents, total, counts, offset, tenants }, place) {
  if (offset && !agents.length) adjust({ page: Math.ceil(total / PAGE_SIZE) });
  const alarm = (label, number, tone) => tile(label, count(number), number ? tone : "");
  show(
    byId("counts"),
    tile("Agents", count(counts.agents)),
    alarm("Incidents", counts.incidents, "bad"),
    alarm("Dormant", counts.dormant, "bad"),
    alarm("Low W", counts.low, "bad"),
    alarm("Declining", counts.declining, "warn"),
  );
  showTenants(tenants, place.tenant);
  const mixed = tenants.length !== 1 && !place.tenant;
  showTenantConcerns(tenants.filter((card) => !place.tenant || card.tenant === place.tenant), mixed);
  show(byId("rows"), agents.map((card) => agentRow(card, mixed)));
  const range = `${count(offset + 1)}–${count(offset + agents.length)} of ${count(total)}`;
  show(byId("range"), agents.length ? `${range}, worst first` : "No agent matches.");
  // Not `disabled`, which would drop the focus on reaching the last page.
  byId("previous").ariaDisabled = offset === 0;
  byId("next").ariaDisabled = offset + agents.length >= total;
}

function showTenants(tenants, chosen) {
  const names = new Set([...tenants.map((card) => card.tenant), chosen].filter(Boolean));
  const option = (value, text = value) => html("option", { value }, text);
  show(byId("tenant"), option("", "All tenants"), [...names].sort().map((name) => option(name)));
  if (byId("tenant").value !== chosen) byId("tenant").value = chosen;

  const one = names.size === 1 ? tenants[0] : tenants.find((card) => card.tenant === chosen);
  show(byId("tenant-facts"), one ? tenantFacts(one) : chosen || plural(names.size, "tenant"));
}

/** An outage or a failing tool belongs to no one row. */
function showTenantConcerns(tenants, named) {
  const all = tenants.flatMap(({ tenant, concerns = [] }) =>
    concerns.map((concern) => ({ ...concern, tenant: named && tenant })),
  );
  const worst = all.toSorted((a, b) => (b.urgency === "bad") - (a.urgency === "bad"));
  const more = all.length - TENANT_CONCERNS;
  const items = [worst.slice(0, TENANT_CONCERNS).map(concernItem), more > 0 && small(`And ${count(more)} more.`)];
  show(byId("fleet-concerns"), all.length > 0 && panel("Across the fleet", items));
}

function tenantFacts({ tenant, w, lifecycle }) {
  const low = w?.band && w.band !== "ok" ? ` (${w.band})` : "";
  return present([
    tenant,
    w?.score == null ? "W unknown" : `W ${score(w.score)}${low} over ${plural(w.agents, "agent")}`,
    lifecycle?.phase && `phase: ${lifecycle.phase.replaceAll("_", " ")}`,
  ]).join(" · ");
}

function agentRow(card, withTenant) {
  const { tenant, agent, w, liveness } = card;
  const link = html("a", { href: href({ tenant, agent }) }, agent);
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, link, withTenant && small(tenant)),
    html("td", {}, badges(card)),
    html("td", {}, figure(card, "w")),
    html("td", { class: "optional" }, sparkline(w)),
    html("td", { class: "optional" }, figure(card, "calibration")),
    html("td", { class: "optional right quiet" }, ago(liveness?.last_seen)),
  );
}

function wireFleet() {
  const search = byId("search");
  let typing;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => currentPlace().agent || adjust({ q: search.value }), TYPING_PAUSE_MS);
  });
  byId("tenant").addEventListener("change", ({ target }) => adjust({ tenant: target.value }));
  for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
    byId(id).addEventListener("click", ({ target }) => {
      if (target.ariaDisabled !== "true") adjust({ page: currentPlace().page + step });
    });
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input") || !search.offsetParent) return;
    event.preventDefault();
    search.focus();
  });
}
