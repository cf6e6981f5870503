// A chart of estimates with their confidence intervals, one to a row, on a shared axis.

import { h } from "./dom.js";

const MOST_AXIS_MARKS = 5;

/**
 * A row is `{name, estimate, tone, blank}`. The axis includes `around`, and marks it with a line.
 */
export function intervalChart({ title, note, rows, write, around }) {
  const ends = rows.flatMap(({ estimate }) => (estimate ? Object.values(estimate) : []));
  const marks = axisMarks([...ends, around].filter((value) => value != null));
  const place = (value) => (value - marks[0]) / (marks.at(-1) - marks[0]);
  const at = (value) => `--at: ${place(value)}`;

  function plot({ value, low, high }) {
    const span = `${at(low)}; --to: ${place(high)}`;
    return [low != null && h("span.whisker", { style: span }), h("span.dot", { style: at(value) })];
  }

  function caption({ value, low, high }) {
    const range = low == null ? "no interval" : `${write(low)} to ${write(high)}`;
    return [h("strong", write(value)), " ", h("span.faint", range)];
  }

  const rules = marks.map((mark) => h("span.rule", { style: at(mark), "data-on": mark === around }));
  const row = ({ name, estimate, tone, blank }) =>
    h(
      "li",
      { key: name, "data-tone": tone },
      h("span.name", name),
      h("span.track", { "aria-hidden": "true" }, rules, estimate && plot(estimate)),
      h("span.reading", estimate ? caption(estimate) : h("span.faint", blank)),
    );
  const label = (mark) => h("span", { style: at(mark) }, write(mark).replace(/\.0(?!\d)/, ""));
  return h(
    "section.figure.intervals",
    { "aria-label": title },
    h("header.flags", h("h3", title), h("p.faint", note)),
    h(
      "ul",
      rows.map(row),
      h("li.axis", { "aria-hidden": "true" }, h("span.track", marks.map(label))),
    ),
  );
}

/** Round numbers, evenly spaced, that span the values. */
function axisMarks(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least || 1) / (MOST_AXIS_MARKS - 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 2.5, 5, 10].find((times) => times * unit >= rough * 0.999);
  const first = Math.floor(least / step + 1e-9);
  const last = Math.max(Math.ceil(most / step - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}
