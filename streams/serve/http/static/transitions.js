// The newest transitions of the fleet, the chosen tenant or the open agent.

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

const loadTransitions = ({ tenant, agent }) =>
  ask("transitions", { limit: FEED_LENGTH, tenant, agent });

function showTransitions({ transitions }, place) {
  show(byId("feed-title"), place.agent ? "Its transitions" : "Transitions");
  byId("no-transitions").hidden = transitions.length > 0;
  // They come in the order they were noticed, which imported history leaves jumbled.
  const dated = transitions.toSorted((a, b) => new Date(b.time) - new Date(a.time));
  show(byId("feed"), dated.map((transition) => feedItem(transition, place)));
}

function feedItem({ type, time, tenant, agent, summary, details }, place) {
  const run = details?.evidence?.find((each) => each.url);
  const subject = agent ? `${tenant} / ${agent}` : tenant;
  const link = html("a", { href: href({ tenant, agent }) }, subject);
  return html(
    "li",
    {},
    html("div", {}, badge(type, TRANSITION_TONES[type] ?? "quiet"), small(ago(time))),
    html("p", {}, summary),
    !place.agent && small(link),
    run && small(runLink(run)),
  );
}
