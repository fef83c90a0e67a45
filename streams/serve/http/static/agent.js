// One agent: what is wrong with it, its figures, their history, and the arithmetic behind them.

const RUN_TONES = { clean: "good", partial: "quiet", blocked: "warn", errored: "bad" };
const CALL_TONES = { ok: "accent", denied: "warn", error: "bad" };
const TOKEN_TONES = { input: "accent", output: "quiet" };

async function loadAgent({ tenant, agent }) {
  try {
    if (tenant) {
      const [card, explanation] = await Promise.all(
        ["agent", "explanation"].map((route) => ask(route, { tenant, agent })),
      );
      return { ...explanation, view: "agent", card };
    }
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  return { ...(await ask("agents", { agent, limit: PAGE_SIZE })), view: "agent" };
}

function showAgent(answer, place, mutes) {
  const { tenant, agent } = place;
  show(byId("agent-title"), named(agent), tenant && [" ", small("in ", named(tenant))]);
  show(byId("agent-mute"), answer?.card && muteButton({ tenant, agent }));
  if (answer?.card) show(byId("agent-body"), agentBody(answer, place, mutes));
  else show(byId("agent-body"), answer ? namesakes(answer.agents, tenant) : html("p", { class: "quiet" }, "Not loaded."));
}

/** For a link that names no tenant, or the wrong one. */
function namesakes(agents, tenant) {
  if (!tenant && agents.length === 1) amend({ tenant: agents[0].tenant });
  const links = html("ul", {}, agents.map((card) => html("li", {}, subjectLink(card))));
  if (!tenant && agents.length) return panel("Which one?", links);
  const others = agents.length > 0 && [html("p", {}, "Other tenants have one of that name:"), links];
  return panel("Not found", html("p", {}, "This worker knows no such agent."), others);
}

function agentBody(answer, place, mutes) {
  const { card, fields, blocks, at } = answer;
  const { w, liveness, daily } = card;
  return [
    agentAttention(answer, place),
    mutesPanel(mutes, place),
    html(
      "dl",
      { class: "tiles" },
      tile("State", [badges({ ...answer, liveness }), small("Last seen: ", ago(liveness?.last_seen))]),
      Object.entries(fields).map(([key, { label }]) => tile(label, figure({ fields, w }, key))),
    ),
    html(
      "div",
      { class: "pair" },
      panel("Runs by outcome", dailyBars("Runs", daily?.runs, RUN_TONES, at)),
      panel("Tokens by day", dailyBars("Tokens", daily?.tokens, TOKEN_TONES, at)),
    ),
    card.tools &&
      html(
        "div",
        { class: "pair" },
        panel("Tool calls by day", dailyBars("Tool calls", daily?.tools, CALL_TONES, at)),
        panel("Tools, all time", toolTable(card.tools)),
      ),
    panel("W over time", historyChart(w), small("At the end of each UTC day.")),
    html("div", { class: "pair" }, panel("Channels", channels(w, answer.w_weak)), panel("Early warning", warning(w, at))),
    html("section", { class: "card explanation" }, html("h2", {}, "Why these scores"), drawBlocks(blocks)),
  ];
}

function toolTable(tools) {
  const worst = Object.entries(tools).toSorted(([, a], [, b]) => b.errors - a.errors || b.calls - a.calls);
  const row = ([name, { calls, errors, denied }]) => [named(name), ...[calls, errors, denied].map(count)];
  return html("div", { class: "tall" }, table(["Tool", ">Calls", ">Errors", ">Denied"], worst.map(row)));
}

function channels(w, weak) {
  if (!w) return unknown();
  const rows = Object.entries(w.channels).map(([name, value]) => {
    const counts = w.counting.includes(name);
    const sample = plural(w.channel_actions[name] ?? 0, "action");
    const tone = counts ? (value < Math.max(lowW, weak) ? "bad" : "accent") : "quiet";
    return [
      html("dt", {}, name, small(counts || value == null ? sample : `${sample}, not counted`)),
      html("dd", {}, bar(value, tone), value == null ? unknown() : html("b", {}, score(value))),
    ];
  });
  return html("dl", { class: "channels" }, rows);
}

function warning(w, at) {
  const verdict = (word, ...why) => html("p", {}, word, small(why));
  if (!w) return verdict(unknown(), "It has no recent scored actions.");
  if (w.declining) {
    const fall = ({ channel, usual, recent }) =>
      html("li", {}, html("b", {}, channel), ` is at ${recent.toFixed(2)}, against its usual ${usual.toFixed(2)}`);
    const open = w.declining_since && [" Open ", since(w.declining_since), ".", risenSince(w, at)];
    return [
      verdict(badge("declining", "warn"), "It is doing worse than its own past.", open),
      html("ul", {}, w.declining_channels.map(fall)),
    ];
  }
  if (w.provisional) return verdict(unknown(), "It has too few scored actions.");
  return verdict(badge(live ? "steady" : "was steady", live ? "good" : "quiet"), "No sign that it is doing worse than its own past.");
}

/** Or a warning beside a rising line would look like a mistake. */
function risenSince(w, at) {
  const day = (time) => Math.floor(new Date(time) / DAY_MS);
  const lowest = Math.min(...present(w.daily.slice(day(w.declining_since) - day(at) - 1)), w.score);
  const risen = score(lowest) !== score(w.score);
  return risen && ` W has risen from ${score(lowest)} to ${score(w.score)} meanwhile, but these are not known to be back:`;
}
