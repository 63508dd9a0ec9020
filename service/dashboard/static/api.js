// Calls to the public API. Addresses are relative, so the page also works below a proxy's prefix.

const KEY = "penchant-key";

export const savedKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * A template tag that percent-encodes its values. An id goes in the query, as in path`items/-?item=${id}`,
 * because in a path a browser resolves the id "..", and a proxy may resolve "a/../b".
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function call(method, address, body) {
  const headers = { "Content-Type": "application/json" };
  if (savedKey.get()) headers.Authorization = `Bearer ${savedKey.get()}`;
  const response = await fetch(address, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal(0, "The service does not answer.");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(
    response.status,
    problem.detail ?? `The service answered with status ${response.status}.`,
  );
}

export const get = (address) => call("GET", address);

/** Return a function that asks and then shows the answer, unless it has been called again meanwhile. */
export function latest(ask, show) {
  let calls = 0;
  return async (...values) => {
    const mine = ++calls;
    const answer = await ask(...values);
    if (mine === calls) show(answer);
  };
}
