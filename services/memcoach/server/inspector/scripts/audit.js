// The audit log: what the tenant's operators changed, the newest first.

import { h } from "./dom.js";
import { tagsView } from "./fleet/rows.js";
import { get } from "./gateway.js";
import { pager } from "./paging.js";
import { href } from "./route.js";
import { table } from "./table.js";
import { actionWords, moment } from "./words.js";

const PAGE_ROWS = 50;

export const loadAudit = ({ cursor }) => get("audit", { cursor, limit: PAGE_ROWS });

export function auditPage({ entries, next }, route) {
  const columns = [
    { name: "When", cell: ({ time }) => moment(time) },
    { name: "Who", cell: ({ author }) => author },
    { name: "Did", cell: ({ action }) => actionWords(action) },
    { name: "To", kind: "wide", cell: target },
    { name: "Detail", kind: "wide", cell: ({ detail }) => detail },
  ];
  return h(
    "main.audit",
    h("header.toolbar", { id: "list" }, h("h1", "Audit log")),
    entries.length
      ? table(columns, entries, ({ id }) => id)
      : h("p.blank", "No operator has changed anything."),
    pager(route, next),
  );
}

function target({ action, session, scope, labels }) {
  // What was erased has no page to link to.
  const erased = action === "forget";
  return [
    session && (erased ? session : h("a", { href: href({ session }) }, session)),
    scope && h("a", { href: href({ page: "lessons", scope }) }, scope),
    tagsView({ labels }, !erased && href),
  ];
}
