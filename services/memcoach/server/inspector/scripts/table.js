// A table. Where the window is too narrow for its columns, the style sheet makes each row a card.

import { h } from "./dom.js";

/**
 * A column is `{name, cell(row), kind}`, or false to leave it out. The first one names its row.
 * `kind` is `amount` for a number, or `wide` for what needs a card's whole width. `sort` is the
 * `href` that sorts by the column, with the `order` that it is sorted in now, if any.
 */
export function table(givenColumns, rows, keyOf) {
  const columns = givenColumns.filter(Boolean);
  const selector = (tag, kind) => (kind ? `${tag}.${kind}` : tag);
  const heading = ({ name, kind, sort }) =>
    h(
      selector("th", kind),
      { scope: "col", "aria-sort": sort?.order },
      sort ? h("a", { href: sort.href }, name) : name,
    );
  const line = (row) =>
    h(
      "tr",
      { key: keyOf?.(row) },
      columns.map(({ name, cell, kind }, index) =>
        index
          ? h(selector("td", kind), { "data-name": name }, cell(row))
          : h("th", { scope: "row" }, cell(row)),
      ),
    );
  return h("table.cards", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line)));
}
