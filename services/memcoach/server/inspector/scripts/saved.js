// The sessions inside a saved page, given as the gateway would give them.

import { Problem } from "./gateway.js";

export class SavedFile {
  #sessions = new Map();

  constructor(sessions) {
    for (const session of sessions) {
      let id = session.session;
      for (let copy = 2; this.#sessions.has(id); copy++) id = `${session.session} (${copy})`;
      this.#sessions.set(id, { ...session, session: id });
    }
  }

  /** The id of the session, if there is just one, and so no list to go back to. */
  get onlySession() {
    return this.#sessions.size === 1 ? [...this.#sessions.keys()][0] : null;
  }

  async load({ session: id, q = "" }) {
    if (!id) {
      const matches = ({ session }) => session.toLowerCase().includes(q.toLowerCase());
      return { sessions: [...this.#sessions.values()].filter(matches).map(listed) };
    }
    if (this.#sessions.has(id)) return this.#sessions.get(id);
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
    degraded: reviews.at(-1)?.degraded,
  };
}
