// The gateway's API, with the reader's token.

// A change may cover thousands of sessions.
const [READ_MS, CHANGE_MS] = [15_000, 120_000];
const TOKEN_KEY = "memcoach.token";

export class Problem extends Error {
  constructor(status, title, detail) {
    super(detail);
    this.status = status;
    this.title = title;
  }
}

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY);

export function storeToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
}

/** A path under `v1/`, in which each value is one segment: path`sessions/${id}`. */
export function path(parts, ...values) {
  if (values.some((value) => value === "." || value === "..")) {
    const detail = "A browser reads this name as part of a path. Use the memcoach command instead.";
    throw new Problem(400, "This cannot be asked for", detail);
  }
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Leaves empty fields out, and repeats a field that is a list. */
export function queryString(fields) {
  const pairs = ([name, given]) =>
    [given]
      .flat()
      .filter(Boolean)
      .map((value) => [name, value]);
  return String(new URLSearchParams(Object.entries(fields).flatMap(pairs)));
}

/** From a list of KEY=VALUE. */
export const labelsOf = (pairs) => Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));

export function withQuery(resource, query) {
  return [resource, queryString(query)].filter(Boolean).join("?");
}

export const get = (resource, query = {}) => send("GET", withQuery(resource, query));

/** Returns the answer, if it has one, or throws a `Problem`. */
export async function send(method, resource, body) {
  const token = storedToken();
  let response, text;
  try {
    response = await fetch(`v1/${resource}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(body && { "Content-Type": "application/json" }),
      },
      signal: AbortSignal.timeout(method === "GET" ? READ_MS : CHANGE_MS),
      cache: "no-store",
    });
    text = await response.text();
  } catch {
    throw new Problem(0, "The gateway does not answer", `Is it running at ${location.host}?`);
  }
  const answer = parseJson(text);
  if (response.ok && (answer || response.status === 204)) return answer;
  // A proxy in front says this, in a page of its own, when it reaches no gateway.
  if (!answer && [502, 503, 504].includes(response.status)) {
    const detail = `The proxy at ${location.host} answered ${response.status} in its place.`;
    throw new Problem(response.status, "The gateway does not answer", detail);
  }
  const title = answer?.title ?? `The gateway answered ${response.status}`;
  throw new Problem(response.status, title, answer?.detail ?? "Its answer was not our JSON.");
}

/** Undefined if it is not JSON. A long integer in a call's arguments keeps all of its digits. */
export function parseJson(text) {
  const exact = (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
  try {
    return JSON.parse(text, exact);
  } catch {
    return undefined;
  }
}
