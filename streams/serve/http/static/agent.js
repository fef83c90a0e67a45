// One agent: its figures, their history, and the arithmetic behind them.

async function loadAgent({ tenant, agent }) {
  try {
    const [card, explanation] = await Promise.all(
      ["agent", "explanation"].map((route) => ask(route, { tenant, agent })),
    );
    return { ...explanation, view: "agent", card, partial: card.partial };
  } catch (error) {
    if (error.status !== 404) throw error;
    const { partial } = await ask("agents", { limit: 1 });
    return { view: "agent", partial };
  }
}

function showAgent({ card, concerns, fields, blocks }, { tenant, agent }) {
  show(byId("agent-title"), html("bdi", {}, agent), " ", small(`in ${tenant}`));
  if (!card) {
    show(byId("agent-body"), panel("Not found", html("p", {}, "This worker knows no such agent.")));
    return;
  }
  const { w, liveness } = card;
  show(
    byId("agent-body"),
    html(
      "dl",
      { class: "tiles" },
      tile("State", [badges({ liveness, concerns }), small("Last seen: ", ago(liveness?.last_seen))]),
      Object.entries(fields).map(([key, { label }]) => tile(label, figure({ fields, w }, key))),
    ),
    concerns.length > 0 && panel("Needs attention", concerns.map(concernItem)),
    panel("W over time", historyChart(w), small("At the end of each UTC day.")),
    html(
      "div",
      { class: "pair" },
      panel("Channels", channels(w)),
      panel("Early warning", warning(w)),
    ),
    html(
      "section",
      { class: "card explanation" },
      html("h2", {}, "Why these scores"),
      drawBlocks(blocks),
    ),
  );
}

const panel = (title, ...body) => html("section", { class: "card" }, html("h2", {}, title), body);

function channels(w) {
  if (!w) return unknown();
  const rows = Object.entries(w.channels).map(([name, value]) => {
    const counts = w.counting.includes(name);
    const sample = plural(w.channel_actions[name] ?? 0, "action");
    const tone = counts ? (value < lowW ? "bad" : "accent") : "quiet";
    return [
      html("dt", {}, name, small(counts || value == null ? sample : `${sample}, not counted`)),
      html("dd", {}, bar(value, tone), value == null ? unknown() : html("b", {}, score(value))),
    ];
  });
  return html("dl", { class: "channels" }, rows);
}

function warning(w) {
  const verdict = (word, why) => html("p", {}, word, small(why));
  if (!w) return verdict(unknown(), "It has no recent scored actions.");
  if (w.declining) {
    const fall = ({ channel, usual, recent }) =>
      html("li", {}, html("b", {}, channel), ` fell from ${score(usual)} to ${score(recent)}`);
    return [
      verdict(badge("declining", "warn"), "It is doing worse than its own past."),
      html("ul", {}, w.declining_channels.map(fall)),
    ];
  }
  if (w.provisional) return verdict(unknown(), "It has too few scored actions.");
  return verdict(badge("steady", "good"), "No sign that it is doing worse than its own past.");
}
