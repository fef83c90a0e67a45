// Where the reader is. All of it is in the URL's hash, so that links and Back work.

function currentPlace() {
  const hash = new URLSearchParams(location.hash.slice(1));
  const page = Number(hash.get("page"));
  return {
    tenant: hash.get("tenant") ?? "",
    agent: hash.get("agent") ?? "",
    q: hash.get("q") ?? "",
    page: Number.isSafeInteger(page) && page > 1 ? page : 1,
  };
}

const href = ({ tenant, agent, q, page }) =>
  `#${query({ tenant, agent, q, page: page > 1 && page })}`;

/** Change the list's filter or page. That is no new step for Back. */
const adjust = (changes) => location.replace(href({ ...currentPlace(), page: 1, ...changes }));
