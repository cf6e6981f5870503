// The table of sessions.

import { h } from "../dom.js";
import { narrowedTo, sortingBy } from "./filters.js";
import { href } from "../route.js";
import { table } from "../table.js";
import { badge, degradedBadge, prose } from "../text.js";
import { dollars, duration, numeral } from "../words.js";

export const sessionLink = (session) => h("a", { href: href({ session }) }, session);

export function sessionTable(sessions, route, live) {
  const narrow = live && ((filter) => narrowedTo(route, filter));
  const amount = (name, sort, cell) => ({
    name,
    cell,
    kind: "amount",
    sort: live && sort ? sortingBy(route, sort) : null,
  });
  const columns = [
    { name: "Session", cell: (row) => [sessionLink(row.session), tagsView(row, narrow)] },
    { name: "State", kind: "wide", cell: stateCell },
    { name: "Policy", cell: (row) => row.policy },
    amount("Steps", "steps", (row) => numeral(row.steps)),
    amount("Entries", null, (row) => numeral(row.entries)),
    amount("Reminders", "reminders", (row) => numeral(row.reminders)),
    amount("Cost", "cost", (row) => dollars(row.cost, row.priced)),
    live && amount("Idle", "active", (row) => duration(row.idle_seconds)),
  ];
  return table(columns, sessions, (row) => row.session);
}

/** A session's scope and labels. `hrefOf(filter)`, if given, makes each a link to its like. */
export function tagsView({ scope, labels = {} }, hrefOf) {
  const tag = (text, filter) =>
    hrefOf ? h("a.tag", { href: hrefOf(filter) }, text) : h("span.tag", text);
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const tags = [
    ...(scope ? [tag(`scope ${scope}`, { scope })] : []),
    ...pairs.map((pair) => tag(pair, { label: [pair] })),
  ];
  return tags.length > 0 && h("p.tags", tags);
}

function stateCell({ state, muted, replayed, trouble, degraded, steps, answered }) {
  return [
    h(
      "p.flags",
      badge(state),
      muted && badge("muted", "shadow"),
      replayed && badge("replay", "shadow"),
      degraded && trouble?.kind !== "degraded" && degradedBadge(degraded),
      trouble && badge(trouble.kind, "failed"),
      steps > answered && h("span.faint", `${numeral(steps - answered)} to review`),
    ),
    trouble && h("p.trouble.faint", prose(trouble.text)),
  ];
}
