// Where the reader is. It is kept in the URL's fragment, so that links and Back work, in a saved
// file too. It holds ids and the search, and never a session's text.
//
//   q        the search on the fleet page
//   session  the session on show
//   at       the review after which the bank is shown; none is the present
//   cite     the piece of evidence whose quote is marked
//   to       the id of the element to go to

export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function href(route) {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

/** Changes the route with no entry in the history, as typing and sliding should. */
export function amendRoute(changes) {
  location.replace(href({ ...currentRoute(), to: "", ...changes }));
}
