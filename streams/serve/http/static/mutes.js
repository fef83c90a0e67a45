// Setting, showing and ending mutes.

/** Rows are patched in place, so a button carries its scope and the page has one listener. */
function scopeButton(action, text, { tenant, agent, concern }) {
  const scope = { tenant, agent, concern };
  const label = `${text} ${scopeText(scope)}`;
  return html("button", { class: "slight", [`data-${action}`]: JSON.stringify(scope), "aria-label": label }, text);
}

const muteButton = (scope) => scopeButton("mute", "Mute", scope);

function scopeText({ tenant, agent, concern }) {
  const where = tenant ? `tenant ${tenant}` : "every tenant";
  const subject = agent ? `${agent} in ${where}` : where;
  return concern ? `${concern} for ${subject}` : subject;
}

const mutedUntil = ({ until, note }) => ["Muted until ", clock(until), note && [": ", note]];

/** Those that bear on the chosen tenant or agent. */
function mutesPanel(mutes, place) {
  const bears = (mute) => ["tenant", "agent"].every((key) => !place[key] || !mute[key] || mute[key] === place[key]);
  const item = (mute) =>
    html("li", { class: "case" }, html("p", {}, scopeText(mute), small(mutedUntil(mute))), scopeButton("unmute", "Unmute", mute));
  const items = mutes.filter(bears).map(item);
  return items.length > 0 && panel("Muted", html("ul", { class: "cases mutes" }, items));
}

function offerMute({ tenant, agent, concern }) {
  const scopes = [{ tenant, agent, concern }, { tenant, agent }, concern && { tenant, concern }, { tenant }];
  const choices = new Map(present(scopes).map((scope) => [scopeText(scope), scope]));
  const options = [...choices].map(([text, scope]) => html("option", { value: JSON.stringify(scope) }, text));
  byId("mute-scope").replaceChildren(...options);
  byId("mute-form").reset();
  show(byId("mute-refusal"));
  byId("muting").showModal();
}

function wireMutes(changed, failed) {
  addEventListener("click", ({ target }) => {
    const { mute, unmute } = target.closest("button")?.dataset ?? {};
    if (mute) offerMute(JSON.parse(mute));
    if (unmute) ask("mutes", JSON.parse(unmute), { method: "DELETE" }).then(changed, failed);
  });
  byId("mute-cancel").addEventListener("click", () => byId("muting").close());
  byId("mute-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const scope = JSON.parse(byId("mute-scope").value);
    const body = { ...scope, seconds: Number(byId("mute-seconds").value), note: byId("mute-note").value };
    try {
      await ask("mutes", {}, { method: "POST", body });
      byId("muting").close();
      changed();
    } catch (error) {
      show(byId("mute-refusal"), error.message);
    }
  });
}
