// What needs attention: each concern with its cases, its next step, and the runs that show it.

const EVIDENCE_FACTS = ["agent", "tool", "error_type", "instance", "model", "version"];

/** One concern, as `/v1/concerns` gives it. `caseItem` draws each of its cases. */
function concernGroup({ title, urgency, next_step, total, cases }, caseItem, more) {
  return html(
    "div",
    { class: `concern ${toneOf(urgency)}` },
    html("h3", {}, title, total > 1 && ` (${count(total)})`),
    html("ul", { class: "cases" }, cases.map(caseItem)),
    more,
    html("p", { class: "next" }, html("b", {}, "Next: "), next_step),
  );
}

function fleetAttention({ groups, partial }, place, withTenant) {
  const group = (each) => {
    const item = (found) => {
      const run = found.evidence.find(runKey);
      const text = [subjectLink(found, withTenant), ": ", found.reason];
      return caseItem(text, { ...found, concern: each.name }, run && runLink(run));
    };
    const left = each.total - each.cases.length;
    const rest = `${count(left)} more${each.muted ? `; ${count(each.muted)} of all are muted` : ""}`;
    const link = html("a", { href: href({ tenant: place.tenant, concern: each.name }) }, rest);
    return concernGroup(each, item, left > 0 && html("p", {}, place.concern === each.name ? rest : link));
  };
  return panel("Needs attention", groups.length ? groups.map(group) : allClear(!partial, place.concern));
}

function agentAttention({ concerns, mutes }, { tenant, agent }) {
  const groups = [...Map.groupBy(concerns, (each) => each.name).values()].map((cases) => {
    const item = (found) => {
      const scope = { tenant, agent, concern: found.name, mute: mutes[found.name] };
      const runs = found.evidence.filter(runKey).map(evidenceItem);
      return [caseItem(found.reason, { ...found, ...scope }), runs.length > 0 && html("li", {}, html("ul", { class: "evidence" }, runs))];
    };
    return concernGroup({ ...cases[0], total: cases.length, cases }, item);
  });
  return panel("Needs attention", groups.length ? groups : allClear(true));
}

function allClear(whole, filtered) {
  if (!live) return html("p", { class: "quiet" }, "Nothing did when these figures were current.");
  if (filtered) return html("p", { class: "quiet" }, "Nothing of this kind.");
  if (!whole) return html("p", { class: "quiet" }, "Nothing in this part of the fleet.");
  return html("p", { class: "good" }, "Nothing, on the evidence so far.");
}

function caseItem(text, found, run) {
  const notes = [found.since && ["Open ", since(found.since)], run, found.mute && mutedUntil(found.mute)];
  const line = notes.filter(Boolean).map((note, n) => [n > 0 && " · ", note]);
  return html("li", { class: "case" }, html("p", {}, text, small(line)), !found.mute && muteButton(found));
}

function evidenceItem(run) {
  const facts = present(EVIDENCE_FACTS.map((key) => run[key])).map((fact) => [" · ", fact]);
  return html("li", {}, runLink(run), " · ", clock(run.time), facts);
}

const runKey = (run) => ["trace", "run", "session"].find((key) => run[key]);

/** The worker makes `url` from `trace_url`, which can only be an HTTP address. */
function runLink(run) {
  const text = [`${runKey(run)} `, run[runKey(run)]];
  return run.url ? html("a", { href: run.url, rel: "noreferrer", target: "_blank" }, text) : text;
}
