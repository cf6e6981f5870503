// Where the reader is. It is kept in the URL's fragment, so that links and Back work, in a saved
// file too. It holds ids and the search, and never a session's text.
//
//   page     `lift` for the experiments, where `experiment` names the one on show
//   q        the search on the fleet page
//   session  the session on show
//   at       the review after which the bank is shown; none is the present
//   cite     the piece of evidence whose quote is marked
//   to       the id of the element to go to

const URL_DELAY_MS = 150;

const routeInUrl = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let present = routeInUrl();
let watcher;
let pendingWrite;

/** Returns the route, and from then on calls `listener(route, theOneBefore)` at each change. */
export function watchRoute(listener) {
  watcher = listener;
  addEventListener("hashchange", () => moveTo(routeInUrl()));
  // A link to the present route changes no hash, and must still lead there.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.href === location.href) moveTo(routeInUrl());
  });
  return present;
}

export function href(route) {
  const query = new URLSearchParams(Object.entries(route).filter(([, value]) => value));
  // A bare "#" would scroll to the top.
  return `#${query.size ? query : "/"}`;
}

/** For typing and sliding. The URL follows later, as browsers limit how often it may change. */
export function amendRoute(changes) {
  moveTo({ ...present, to: "", ...changes });
  pendingWrite = setTimeout(() => history.replaceState(null, "", href(present)), URL_DELAY_MS);
}

function moveTo(route) {
  clearTimeout(pendingWrite);
  const left = present;
  present = route;
  watcher(route, left);
}
