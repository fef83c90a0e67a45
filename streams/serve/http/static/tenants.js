// The tenants: a line for each, or the overview of one.

const MANY_TENANTS = 100;
const MANY_TENANTS_FRESH_MS = 60_000;
const TENANT_ROWS = 25;

let knownTenants = { tenants: [], until: 0 };

/** Thousands of tenants' cards are too much to ask for at every poll. The chosen one's is not. */
async function loadTenants(chosen) {
  if (Date.now() >= knownTenants.until) {
    const { tenants } = await ask("tenants");
    const until = tenants.length > MANY_TENANTS ? Date.now() + MANY_TENANTS_FRESH_MS : 0;
    knownTenants = { tenants, until };
  } else if (chosen) {
    const { tenants } = await ask("tenants", { tenant: chosen });
    return [...tenants, ...knownTenants.tenants.filter((card) => card.tenant !== chosen)];
  }
  return knownTenants.tenants;
}

function showTenantChoice(chosen) {
  const names = new Set([...knownTenants.tenants.map((card) => card.tenant), chosen].filter(Boolean));
  const option = (value, text = value) => html("option", { value }, text);
  show(byId("tenant"), option("", "All tenants"), [...names].sort().map((name) => option(name)));
  if (byId("tenant").value !== chosen) byId("tenant").value = chosen;
}

function showTenants(tenants, chosen) {
  const one = chosen ? tenants.find((card) => card.tenant === chosen) : tenants.length === 1 && tenants[0];
  const none = chosen ? "This worker knows no such tenant." : plural(tenants.length, "tenant");
  show(byId("tenant-facts"), one ? tenantFacts(one) : none);
  show(byId("fleet-mute"), one && muteButton({ tenant: one.tenant }));
  show(byId("tenants"), one ? tenantOverview(one) : !chosen && tenants.length > 0 && tenantTable(tenants));
}

const phaseOf = ({ lifecycle }) => lifecycle?.phase?.replaceAll("_", " ");

function tenantFacts(card) {
  const { tenant, w } = card;
  const low = w?.band && w.band !== "ok" ? ` (${w.band})` : "";
  const mean = w ? `W ${score(w.score)}${low} over ${plural(w.agents, "agent")}` : "W unknown";
  return [tenant, ` · ${mean}`, phaseOf(card) && ` · phase: ${phaseOf(card)}`];
}

const tenantW = ({ w }) =>
  w ? [html("b", { class: w.band === "ok" ? null : "bad" }, score(w.score)), small(`over ${plural(w.agents, "agent")}`)] : unknown();

function toolCount({ tools }) {
  const all = Object.values(tools ?? {});
  const failing = all.filter((tool) => tool.failing).length;
  return [count(all.length), failing > 0 && small(html("span", { class: "bad" }, `${count(failing)} failing`))];
}

function tenantTable(tenants) {
  const worst = tenants.toSorted(
    (a, b) => (b.concerns?.length ?? 0) - (a.concerns?.length ?? 0) || (a.w?.score ?? 2) - (b.w?.score ?? 2),
  );
  const row = (card) => [
    [html("a", { href: href({ tenant: card.tenant }) }, named(card.tenant)), troubleBadges(card.concerns ?? [], {})],
    phaseOf(card) ?? unknown(),
    tenantW(card),
    count(card.agents_count),
    toolCount(card),
  ];
  const left = worst.length - TENANT_ROWS;
  return panel(
    "Tenants",
    table(["Tenant", "Phase", "W", ">Agents", ">Tools"], worst.slice(0, TENANT_ROWS).map(row)),
    left > 0 && small(`The Tenant menu above has ${count(left)} more.`),
  );
}

function tenantOverview(card) {
  const tools = Object.entries(card.tools ?? {}).toSorted(([, a], [, b]) => b.failing - a.failing || b.calls - a.calls);
  const row = ([name, tool]) => [
    [named(name), " ", tool.failing && badge("failing", "bad")],
    count(tool.calls),
    count(tool.errors),
    percent(tool.recent),
    percent(tool.usual),
  ];
  return panel(
    ["Tenant ", named(card.tenant)],
    html(
      "dl",
      { class: "tiles" },
      tile("Phase", phaseOf(card) ?? unknown()),
      tile("Mean W", tenantW(card)),
      tile("Its agents", count(card.agents_count)),
      tile("Tools", toolCount(card)),
    ),
    tools.length > 0 && table(["Tool", ">Calls", ">Errors", ">Failing lately", ">Usually"], tools.map(row)),
  );
}
