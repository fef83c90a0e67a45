// Asking the worker. URLs are relative, so that the page works behind a path prefix.

const TOKEN_KEY = "fleetpulse.token";
const TIMEOUT_MS = 20_000;

const storedToken = () => sessionStorage.getItem(TOKEN_KEY);
const storeToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
const forgetToken = () => sessionStorage.removeItem(TOKEN_KEY);

/** No usable answer. `status` is 0 when there was none at all, and `why` is the worker's word. */
class Unanswered extends Error {
  constructor(status, why) {
    super(why ?? (status ? `The worker answered with HTTP ${status}.` : "The worker is out of reach."));
    this.status = status;
  }
}

/** A query string without the parameters that are empty. */
const query = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));

function authorization() {
  const token = storedToken();
  if (!token) return {};
  // A header holds bytes, and fetch refuses any character that is not one.
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

async function ask(route, parameters = {}, { method, body } = {}) {
  const unanswered = () => Promise.reject(new Unanswered(0));
  const response = await fetch(`v1/${route}?${query(parameters)}`, {
    method,
    body: body && JSON.stringify(body),
    headers: authorization(),
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(unanswered);
  if (response.ok) return response.json().catch(unanswered);
  const refusal = await response.json().catch(() => null);
  throw new Unanswered(response.status, refusal?.error);
}
