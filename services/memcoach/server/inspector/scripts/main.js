// The loop: read the route, load its data, draw it, and on a gateway do so again.

import { CHANGED } from "./dialog.js";
import { patch, reveal } from "./dom.js";
import { isRefusal, placeholder, staleNotice, topBar } from "./frame.js";
import { parseJson, storeToken } from "./gateway.js";
import { pageOf } from "./pages.js";
import { queryOf, returnToPlace, watchRoute } from "./route.js";
import { SavedFile } from "./saved.js";

const POLL_MS = 2_000;
const SLOWEST_POLL_MS = 16_000;
const TYPING_MS = 150;
// A change in one of these makes the page another, whose data starts anew.
const PAGE_PARTS = ["session", "page", "experiment"];

const embedded = parseJson(document.getElementById("saved").textContent);
const file = embedded && new SavedFile(embedded);
const completed = (route) => (file?.onlySession ? { ...route, session: file.onlySession } : route);
const app = {
  file,
  route: completed(watchRoute(navigate)),
  data: null,
  problem: null,
  useToken(token) {
    storeToken(token);
    app.data = null;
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
  const page = pageOf(route);
  document.title = `${route.session || page.tab} · memcoach`;
  patch(document.getElementById("app"), [
    topBar(app),
    data && problem && staleNotice(problem),
    data ? page.view(data, route, app) : placeholder(app),
  ]);
}

async function refresh() {
  const mine = cancelRefresh();
  const { route, data: previous } = app;
  const page = pageOf(route);
  const { data, problem } = await (file ?? page).load(route, previous).then(
    (data) => ({ data }),
    (problem) => ({ problem, data: isOutage(problem) ? previous : null }),
  );
  if (mine !== latestRefresh) return;
  pause = problem ? Math.min(2 * pause, SLOWEST_POLL_MS) : POLL_MS;
  if (!file && !isRefusal(problem) && !document.hidden) {
    timer = setTimeout(refresh, (data && page.pollMs) || pause);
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
  if (PAGE_PARTS.some((part) => (left[part] ?? "") !== (route[part] ?? ""))) {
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
