// One figure in a card, and the small chart that may go with it.

import { h } from "./dom.js";

export function figure(name, value, note, chart) {
  return h(
    "div.figure",
    { role: "group", "aria-label": name },
    h("h3", name),
    h("strong", value),
    h("p.faint", note),
    chart,
  );
}

/** `values` are pairs of a name and an amount. The style sheet colours the bars by `field`. */
export function barChart(values, { by, field, write }) {
  const peak = Math.max(0, ...values.map(([, value]) => value));
  const bar = ([name, value]) =>
    h("span", { title: `${name}: ${write(value)}`, style: `--share: ${value / (peak || 1)}` });
  const label = `By ${by}, at most ${write(peak)}`;
  return h("div.bars", { role: "img", "aria-label": label, "data-field": field }, values.map(bar));
}
