// What is wrong with an agent or a tenant, and the runs that show it.

const EVIDENCE_FACTS = ["agent", "tool", "error_type", "instance", "model", "version"];

function concernItem({ title, urgency, since, reason, next_step, evidence, tenant }) {
  const subject = tenant && [html("bdi", {}, tenant), ": "];
  const began = since && ["Began ", ago(since), ". "];
  const runs = evidence.filter((run) => run.trace ?? run.run ?? run.session);
  return [
    html("p", {}, subject, html("b", { class: urgency }, title), `: ${reason}`, small(began, next_step)),
    runs.length > 0 && html("ul", { class: "evidence" }, runs.map(evidenceItem)),
  ];
}

function evidenceItem(run) {
  const facts = present(EVIDENCE_FACTS.map((key) => run[key])).map((fact) => [" · ", html("bdi", {}, fact)]);
  return html("li", {}, runLink(run), " · ", ago(run.time), facts);
}

/** The worker makes `url` from `trace_url`, which can only be an HTTP address. */
function runLink(run) {
  const key = ["trace", "run", "session"].find((each) => run[each]);
  const text = [`${key} `, html("bdi", {}, run[key])];
  return run.url ? html("a", { href: run.url, rel: "noreferrer", target: "_blank" }, text) : text;
}
