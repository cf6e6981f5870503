// Where the data comes from: a gateway, or the page itself. Both answer `load(route, previous)` with
// `{session}`, `{lift}` or `{fleet, sessions}`. `previous` is the last answer for that same page.

import { isReminder, allAdvice } from "./session/history.js";

export const MOST_LISTED = 100;
const TIMEOUT_MS = 15_000;
const TOKEN_KEY = "memcoach.token";

export class Problem extends Error {
  constructor(status, title, detail) {
    super(detail);
    this.status = status;
    this.title = title;
  }
}

export class Gateway {
  live = true;

  get token() {
    return sessionStorage.getItem(TOKEN_KEY);
  }

  set token(token) {
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
    else sessionStorage.removeItem(TOKEN_KEY);
  }

  async load(route, previous) {
    if (route.session) return { session: await this.#session(route.session, previous?.session) };
    if (route.page === "lift") {
      const query = new URLSearchParams({ experiment: route.experiment ?? "" });
      return { lift: await this.#get(`v1/lift?${query}`) };
    }
    const query = new URLSearchParams({ q: route.q ?? "", limit: MOST_LISTED });
    const [fleet, { sessions }] = await Promise.all([
      this.#get("v1/fleet"),
      this.#get(`v1/sessions?${query}`),
    ]);
    return { fleet, sessions };
  }

  /** Asks only for the steps and reviews that are new, and keeps those that it has. */
  async #session(id, previous) {
    if (id === "." || id === "..") {
      const detail = "A browser reads this id as part of a path. Use memcoach show instead.";
      throw new Problem(400, "This session cannot be shown", detail);
    }
    const kept = previous?.timeline ?? [];
    const name = encodeURIComponent(id).replaceAll(".", "%2E");
    const after = kept.at(-1)?.number ?? 0;
    const from = Math.max(previous?.reviews.at(-1)?.through ?? 0, 0);
    let session = await this.#get(`v1/sessions/${name}?after=${after}&reviews_from=${from}`);
    // The session was erased between two polls, and its id used again.
    if (previous && (session.steps < previous.steps || session.task !== previous.task)) {
      return this.#session(id);
    }
    if (from) {
      session = withEarlierReviews(session, previous, from);
      session ??= await this.#get(`v1/sessions/${name}?after=${after}`);
    }
    return { ...session, timeline: [...kept, ...session.timeline] };
  }

  async #get(path) {
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    let response, body;
    try {
      response = await fetch(path, { headers, signal, cache: "no-store" });
      body = await response.text();
    } catch {
      throw new Problem(0, "The gateway does not answer", "Is it running?");
    }
    const answer = parseJson(body);
    if (response.ok && answer) return answer;
    const title = answer?.title ?? `The gateway answered ${response.status}`;
    throw new Problem(response.status, title, answer?.detail ?? "Its answer was not our JSON.");
  }
}

/**
 * Puts the reviews loaded earlier before the new ones. Null if the two do not join up, as when the
 * log's oldest records were dropped in between.
 */
function withEarlierReviews(session, previous, from) {
  const firstShared = previous.reviews.findIndex((review) => review.through >= from);
  const mark = ({ snapshot, reviews }, index) => JSON.stringify([snapshot, reviews[index]]);
  if (mark(session, 0) !== mark(previous, firstShared)) return null;
  return { ...session, reviews: [...previous.reviews.slice(0, firstShared), ...session.reviews] };
}

export class SavedFile {
  live = false;
  #sessions = new Map();

  constructor(sessions) {
    for (const session of sessions) {
      let id = session.session;
      for (let copy = 2; this.#sessions.has(id); copy++) id = `${session.session} (${copy})`;
      this.#sessions.set(id, { ...session, session: id });
    }
  }

  /** Whether there is one session, and so no list to go back to. */
  get single() {
    return this.#sessions.size === 1;
  }

  async load(route) {
    const all = [...this.#sessions.values()];
    if (this.single) return { session: all[0] };
    if (!route.session) {
      return { sessions: all.filter(({ session }) => session.includes(route.q ?? "")).map(listed) };
    }
    if (this.#sessions.has(route.session)) return { session: this.#sessions.get(route.session) };
    throw new Problem(404, "No such session", "This file has no session with that id.");
  }
}

/** A session as the gateway would list it. */
function listed(session) {
  const { bank, reviews, steps } = session;
  return {
    ...session,
    state: session.finished ? "finished" : "open",
    answered: steps,
    entries: bank.knowledge.length + bank.procedural.length,
    reminders: allAdvice(session).filter(isReminder).length,
    degraded: reviews.at(-1)?.degraded,
  };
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
