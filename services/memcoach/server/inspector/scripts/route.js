// Where the reader is. It is kept in the URL's fragment, so that links and Back work, in a saved
// file too. It holds ids and filters, and never a session's text.
//
//   page     a name from `pages.js`; the page's own fields are mostly its request's
//   label    the only field that is a list
//   session  the session on show
//   at       the review after which the bank is shown; none is the present
//   cite     the piece of evidence whose quote is marked
//   to       the id of the element to go to

import { queryString } from "./gateway.js";

const URL_DELAY_MS = 150;

function routeInUrl() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(fields), label: fields.getAll("label") };
}

let present = routeInUrl();
let watcher;
let pendingWrite;
// Where the reader was on following a link, by the URL's fragment then.
const places = new Map();
// The list as the reader last had it, with its filters.
let lastList = {};

/** Returns the route, and from then on calls `listener(route)` at each change. */
export function watchRoute(listener) {
  watcher = listener;
  addEventListener("hashchange", () => moveTo(routeInUrl()));
  addEventListener("click", ({ target }) => {
    const link = target.closest("a");
    if (!link) return;
    if (pendingWrite) writeUrl();
    if (!present.page && !present.session) lastList = present;
    // A link leads to the top of its page, but the list is as it was left.
    if (link.hash !== listHref()) places.delete(link.hash);
    places.set(href(present), { top: scrollY, followed: link.hash });
    // A link to the present route changes no hash, and must still lead there.
    if (link.href === location.href) moveTo(routeInUrl());
  });
  return present;
}

// A bare "#" would scroll to the top.
export const href = (route) => `#${queryString(route) || "/"}`;

export function goTo(route) {
  location.hash = href(route);
}

export const listHref = () => href(lastList);

/** What a route asks the gateway for, without the place on the page. */
export const queryOf = (route) => href({ ...route, at: "", cite: "", to: "" });

/** The browser cannot do this itself, as a page is empty until its data has come. */
export function returnToPlace() {
  const place = places.get(href(present));
  if (!place) return false;
  scrollTo(0, place.top);
  const links = [...document.querySelectorAll("main a")];
  links.find((link) => link.hash === place.followed)?.focus({ preventScroll: true });
  return true;
}

/** For typing and sliding. The URL follows later, as browsers limit how often it may change. */
export function amendRoute(changes) {
  moveTo({ ...present, to: "", ...changes });
  pendingWrite = setTimeout(writeUrl, URL_DELAY_MS);
}

function writeUrl() {
  history.replaceState(null, "", href(present));
}

function moveTo(route) {
  clearTimeout(pendingWrite);
  pendingWrite = null;
  present = route;
  watcher(route);
}
