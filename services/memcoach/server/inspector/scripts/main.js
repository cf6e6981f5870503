// The loop: read the route, load its data, draw it, and on a gateway do so again.

import { patch, reveal } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { isRefusal, placeholder, staleNotice, topBar } from "./frame.js";
import { liftPage } from "./lift.js";
import { watchRoute } from "./route.js";
import { sessionPage } from "./session/page.js";
import { Gateway, SavedFile, parseJson } from "./sources.js";

const POLL_MS = 2_000;
// The experiments page polls less often, as each request reads every result of the experiment.
const LIFT_POLL_MS = 30_000;
const SLOWEST_POLL_MS = 16_000;
const TYPING_MS = 150;

const embedded = parseJson(document.getElementById("saved").textContent);
const app = {
  source: embedded ? new SavedFile(embedded) : new Gateway(),
  route: watchRoute(navigate),
  data: null,
  problem: null,
  useToken(token) {
    app.source.token = token;
    app.data = null;
    refresh();
  },
};
let timer;
let latestRefresh = 0;
let pause = POLL_MS;

function draw() {
  const { data, route, problem } = app;
  const page = data && pageOf(data, route);
  document.title = data?.session ? `${data.session.session} · memcoach` : "memcoach";
  patch(document.getElementById("app"), [
    topBar(app),
    data && problem && staleNotice(problem),
    page ?? placeholder(app),
  ]);
}

function pageOf(data, route) {
  if (data.session) return sessionPage(data.session, route, app.source.live);
  return data.lift ? liftPage(data.lift) : fleetPage(data, route);
}

async function refresh() {
  const mine = cancelRefresh();
  const previous = app.data;
  const { data, problem } = await app.source.load(app.route, previous).then(
    (data) => ({ data }),
    // After an error the old data stays, unless access was refused or the session was erased.
    (problem) => ({ problem, data: isRefusal(problem) || problem.status === 404 ? null : previous }),
  );
  if (mine !== latestRefresh) return;
  pause = problem ? Math.min(2 * pause, SLOWEST_POLL_MS) : POLL_MS;
  if (app.source.live && !isRefusal(problem) && !document.hidden)
    timer = setTimeout(refresh, data?.lift ? LIFT_POLL_MS : pause);

  if (!problem && !app.problem && JSON.stringify(data) === JSON.stringify(previous)) return;
  Object.assign(app, { data, problem });
  draw();
  if (data && !previous) reveal(app.route.to);
}

/** Drops the next poll, and the answer to one that is under way. */
function cancelRefresh() {
  clearTimeout(timer);
  return ++latestRefresh;
}

function navigate(route, oldRoute) {
  app.route = route;
  if (["session", "page", "experiment"].some((part) => oldRoute[part] !== route[part])) {
    app.data = app.problem = null;
    scrollTo(0, 0);
    refresh();
  } else if (oldRoute.q !== route.q) {
    cancelRefresh();
    timer = setTimeout(refresh, TYPING_MS);
  }
  draw();
  reveal(route.to);
}

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isRefusal(app.problem)) refresh();
});

draw();
refresh();
