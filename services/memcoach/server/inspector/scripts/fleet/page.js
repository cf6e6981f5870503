// The fleet page: a tenant's figures, what needs an eye, and its sessions. A saved file has only
// the sessions.

import { h } from "../dom.js";
import { eraseByLabel } from "../erasing.js";
import { fleetFigures } from "./figures.js";
import { filterBar, isFiltered, listQuery, searchBox } from "./filters.js";
import { get } from "../gateway.js";
import { labelSwitches, muteAll, tenantMuteNotice } from "../muting.js";
import { pager } from "../paging.js";
import { href } from "../route.js";
import { sessionLink, sessionTable } from "./rows.js";
import { badge, prose } from "../text.js";
import { duration } from "../words.js";

const PAGE_ROWS = 50;
const MOST_TROUBLED = 5;

export async function loadFleet(route) {
  const [fleet, mute, list, troubled] = await Promise.all([
    get("fleet"),
    get("mute"),
    get("sessions", { ...listQuery(route), limit: PAGE_ROWS }),
    get("sessions", { trouble: true, limit: MOST_TROUBLED }),
  ]);
  return { fleet, mute, troubled, ...list };
}

export function fleetPage({ fleet, mute, troubled, sessions, next }, route, { file }) {
  const live = !file;
  return h(
    "main.fleet",
    live && [mute.muted && tenantMuteNotice(mute), attention(troubled), fleetFigures(fleet)],
    h("header.toolbar", { id: "list" }, h("h1", "Sessions"), searchBox(route)),
    live && filterBar(route, bulkActions(route, mute)),
    sessions.length ? sessionTable(sessions, route, live) : h("p.blank", whyNone(route, live)),
    pager(route, next),
  );
}

/** What can be done to many sessions at once. */
function bulkActions({ label }, { muted }) {
  return label.length ? [labelSwitches(label), eraseByLabel(label)] : !muted && muteAll();
}

/** A session that is stuck may have been idle for long, and so be far down the list. */
function attention({ sessions, next }) {
  const row = ({ session, trouble, idle_seconds: idle }) =>
    h(
      "li",
      { key: session },
      sessionLink(session),
      trouble && h("p.trouble", badge(trouble.kind, "failed"), " ", prose(trouble.text)),
      h("span.faint", `idle ${duration(idle)}`),
    );
  const all = href({ trouble: true, to: "list" });
  return (
    sessions.length > 0 &&
    h(
      "section.attention",
      { "aria-label": "In trouble" },
      h("header.flags", h("h2", "In trouble"), next && h("a.faint", { href: all }, "and more")),
      h("ul.card", sessions.map(row)),
    )
  );
}

function whyNone(route, live) {
  if (route.cursor) return "No more sessions.";
  if (isFiltered(route)) return "No session matches these filters.";
  if (route.q) return "No session's id contains that.";
  if (!live) return "This file has no sessions.";
  return ["No sessions yet. To make one, run ", h("code", "memcoach demo --url NATS_URL"), "."];
}
