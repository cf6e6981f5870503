// Links through a list that the gateway gives a page at a time.

import { h } from "./dom.js";
import { href } from "./route.js";

/** `next` is the gateway's cursor. Both links lead to the element with the id `list`. */
export function pager(route, next) {
  const link = (cursor, words) =>
    h("a.button", { href: href({ ...route, cursor, to: "list" }) }, words);
  if (!route.cursor && !next) return null;
  return h("p.pager", route.cursor && link("", "First page"), next && link(next, "Next page"));
}
