// Every page. `load(route, previous)` asks the gateway for its data, given the last answer for the
// same page, and `view(data, route, app)` draws that. A page with a `tab` is in the top bar. When
// the route's field that `about` names changes, the page is another, and its data starts anew.

import { auditPage, loadAudit } from "./audit.js";
import { fleetPage, loadFleet } from "./fleet/page.js";
import { get } from "./gateway.js";
import { lessonsPage, loadLessons } from "./lessons/page.js";
import { liftPage } from "./lift.js";
import { loadSession } from "./session/load.js";
import { sessionPage } from "./session/page.js";
import { loadSpend, spendPage } from "./spend.js";
import { standingPage } from "./standing.js";

// For pages whose every request reads much, such as all the results of an experiment.
const SLOW_POLL_MS = 30_000;

const SESSION = { about: "session", load: loadSession, view: sessionPage };
const FLEET = { name: "", tab: "Sessions", load: loadFleet, view: fleetPage };
const SPEND = {
  name: "spend",
  tab: "Spend",
  load: loadSpend,
  view: spendPage,
  pollMs: SLOW_POLL_MS,
};
const OPERATORS = [
  FLEET,
  { name: "lessons", tab: "Lessons", about: "scope", load: loadLessons, view: lessonsPage },
  { name: "cues", tab: "Cues", load: () => get("cues"), view: standingPage },
  {
    name: "lift",
    tab: "Experiments",
    about: "experiment",
    load: ({ experiment }) => get("lift", { experiment }),
    view: liftPage,
    pollMs: SLOW_POLL_MS,
  },
  SPEND,
  { name: "audit", tab: "Audit", load: loadAudit, view: auditPage },
];

/** The pages in the top bar: those that the reader may use. */
export function tabsOf({ file, me }) {
  if (file) return [FLEET];
  return me?.role === "finance" ? [SPEND] : OPERATORS;
}

export function pageOf(route, reader) {
  const tabs = tabsOf(reader);
  if (route.session && tabs.includes(FLEET)) return SESSION;
  return tabs.find(({ name }) => name === route.page) ?? tabs[0];
}
