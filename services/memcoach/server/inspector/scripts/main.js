// The loop: read the route, load its data, draw it, and on a gateway do so again.

import { CHANGED } from "./dialog.js";
import { patch, reveal } from "./dom.js";
import { isRefusal, placeholder, staleNotice, topBar } from "./frame.js";
import { get, parseJson, Problem, storeToken } from "./gateway.js";
import { pageOf } from "./pages.js";
import { queryOf, returnToPlace, watchRoute } from "./route.js";
import { SavedFile } from "./saved.js";

const POLL_MS = 2_000;
const SLOWEST_POLL_MS = 16_000;
const TYPING_MS = 150;

const embedded = parseJson(document.getElementById("saved").textContent);
const file = embedded && new SavedFile(embedded);
const completed = (route) => (file?.onlySession ? { ...route, session: file.onlySession } : route);
const app = {
  file,
  route: completed(watchRoute(navigate)),
  // The tenant, role and name of the reader's token.
  me: null,
  data: null,
  problem: null,
  useToken(token) {
    storeToken(token);
    app.me = app.data = null;
    refresh();
  },
};
let timer;
let latestRefresh = 0;
let pause = POLL_MS;
// Whether the route leads to an element that the next load may bring.
let awaitsTarget = false;

// Through one of these the old data stays. After a refusal or an erasure it must not.
const isOutage = ({ status }) => !(status >= 400 && status < 500) || status === 429;

function draw() {
  const { data, route, problem } = app;
  const page = pageOf(route, app);
  document.title = `${page.tab ?? route.session} · memcoach`;
  patch(document.getElementById("app"), [
    topBar(app),
    data && problem && staleNotice(problem),
    data ? page.view(data, route, app) : placeholder(app),
  ]);
}

/** Returns what `app` is to hold next: the reader, and the page's data or a problem. */
async function load({ route, data: previous, me }) {
  try {
    if (file) return { data: await file.load(route) };
    me ??= await get("me");
    if (me.role === "agent") throw new Problem(403, "Forbidden", "That token is an agent's.");
    return { me, data: await pageOf(route, { me }).load(route, previous) };
  } catch (problem) {
    return {
      me: isRefusal(problem) ? null : me,
      problem,
      data: isOutage(problem) ? previous : null,
    };
  }
}

async function refresh() {
  const mine = cancelRefresh();
  const previous = app.data;
  const { me, data, problem } = await load(app);
  if (mine !== latestRefresh) return;
  app.me = me;
  pause = problem ? Math.min(2 * pause, SLOWEST_POLL_MS) : POLL_MS;
  if (!file && !isRefusal(problem) && !document.hidden) {
    timer = setTimeout(refresh, (data && pageOf(app.route, app).pollMs) || pause);
  }

  if (!problem && !app.problem && JSON.stringify(data) === JSON.stringify(previous)) return;
  Object.assign(app, { data, problem });
  draw();
  if (!data) return;
  const returned = !previous && returnToPlace();
  if (!returned && (!previous || awaitsTarget)) reveal(app.route.to);
  awaitsTarget = false;
}

/** Drops the next poll, and the answer to one that is under way. */
function cancelRefresh() {
  clearTimeout(timer);
  return ++latestRefresh;
}

function navigate(asked) {
  const [left, route] = [app.route, completed(asked)];
  app.route = route;
  const page = pageOf(route, app);
  if (page !== pageOf(left, app) || left[page.about] !== route[page.about]) {
    app.data = app.problem = null;
    scrollTo(0, 0);
    refresh();
  } else if (queryOf(left) !== queryOf(route)) {
    cancelRefresh();
    timer = setTimeout(refresh, TYPING_MS);
  }
  draw();
  awaitsTarget = Boolean(app.data && !reveal(route.to) && route.to);
  if (awaitsTarget) refresh();
}

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.closest("input, dialog")) return;
  event.preventDefault();
  search.focus();
});

addEventListener(CHANGED, refresh);

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isRefusal(app.problem)) refresh();
});

draw();
refresh();
