// Every page. `load(route, previous)` asks the gateway for its data, given the last answer for the
// same page, and `view(data, route, app)` draws that. A page with a `tab` is in the top bar.

import { fleetPage, loadFleet } from "./fleet/page.js";
import { get } from "./gateway.js";
import { liftPage } from "./lift.js";
import { loadSession } from "./session/load.js";
import { sessionPage } from "./session/page.js";

// For pages whose every request reads much, such as all the results of an experiment.
const SLOW_POLL_MS = 30_000;

export const PAGES = [
  { name: "", tab: "Sessions", load: loadFleet, view: fleetPage },
  { name: "session", load: loadSession, view: sessionPage },
  {
    name: "lift",
    tab: "Experiments",
    load: ({ experiment }) => get("lift", { experiment }),
    view: liftPage,
    pollMs: SLOW_POLL_MS,
  },
];

export function pageOf(route) {
  const wanted = route.session ? "session" : route.page;
  return PAGES.find(({ name, tab }) => name === wanted && (tab || route.session)) ?? PAGES[0];
}
