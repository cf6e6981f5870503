// The fleet page: a tenant's figures and its sessions. A saved file has only the sessions.

import { h } from "./dom.js";
import { get } from "./gateway.js";
import { amendRoute, href } from "./route.js";
import { table } from "./table.js";
import { badge } from "./text.js";
import { counted, dollars, duration, numeral, percent, total } from "./words.js";

const MOST_LISTED = 100;

export async function loadFleet({ q }) {
  const [fleet, list] = await Promise.all([get("fleet"), get("sessions", { q, limit: MOST_LISTED })]);
  return { fleet, ...list };
}

export function fleetPage({ fleet, sessions }, route) {
  return h(
    "main.fleet",
    fleet && figures(fleet),
    h(
      "header.title",
      h("h1", "Sessions"),
      h("input", {
        id: "search",
        type: "search",
        value: route.q ?? "",
        maxlength: 200,
        placeholder: "Search by id",
        "aria-label": "Search by id",
        "aria-keyshortcuts": "/",
        autocomplete: "off",
        oninput: ({ target }) => amendRoute({ q: target.value }),
      }),
    ),
    sessions.length ? sessionTable(sessions, Boolean(fleet)) : h("p.blank", whyNone(route, fleet)),
    fleet &&
      sessions.length === MOST_LISTED &&
      h("p.faint", `These are the ${MOST_LISTED} most recently active. Search to find others.`),
  );
}

function whyNone(route, fleet) {
  if (route.q) return "No session's id contains that.";
  if (!fleet) return "This file has no sessions.";
  return ["No sessions yet. To make one, run ", h("code", "memcoach demo --url NATS_URL"), "."];
}

function figures({ sessions, live, due, leased, oldest_due_seconds: oldest, hours }) {
  const [steps, verdicts, reminders, degraded, cost] = [
    "steps",
    "verdicts",
    "reminders",
    "degraded",
    "cost",
  ].map((field) => total(hours, field));
  const priced = hours.every((hour) => hour.priced);
  const spend = (amount) => dollars(amount, priced);
  const waited = due ? `oldest ${duration(oldest)}, ` : "";
  const chart = (field, write) => hourlyBars(hours, field, write);
  return h(
    "div.figures",
    h(
      "section",
      { "aria-label": "Now" },
      h("h2", "Now"),
      figure("Live sessions", numeral(live), `of ${numeral(sessions)} kept`),
      figure("Backlog", numeral(due), `${waited}${numeral(leased)} in review`),
    ),
    h(
      "section",
      { "aria-label": "Last 24 hours" },
      h("h2", "Last 24 hours"),
      figure("Steps", numeral(steps), counted(verdicts, "verdict"), chart("steps", numeral)),
      figure(
        "Reminder rate",
        percent(reminders, steps),
        `${numeral(reminders)} in ${counted(steps, "step")}`,
        chart("reminders", numeral),
      ),
      figure(
        "Degraded",
        percent(degraded, verdicts),
        `${numeral(degraded)} of ${counted(verdicts, "verdict")}`,
        chart("degraded", numeral),
      ),
      figure("Spend", spend(cost), "on the model", chart("cost", spend)),
    ),
  );
}

function figure(name, value, note, chart) {
  return h(
    "div.figure",
    { role: "group", "aria-label": name },
    h("h3", name),
    h("strong", value),
    h("p.faint", note),
    chart,
  );
}

function hourlyBars(hours, field, write) {
  const peak = Math.max(0, ...hours.map((hour) => hour[field]));
  const clock = (hour) => new Date(hour * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const bar = ({ hour, [field]: value }) =>
    h("span", {
      title: `${clock(hour)}: ${write(value)}`,
      style: `--share: ${value / (peak || 1)}`,
    });
  const label = `By hour, at most ${write(peak)}`;
  return h("div.bars", { role: "img", "aria-label": label, "data-field": field }, hours.map(bar));
}

function sessionTable(sessions, live) {
  const count = (name, field) => ({ name, kind: "amount", cell: (row) => numeral(row[field]) });
  const columns = [
    { name: "Session", cell: ({ session }) => h("a", { href: href({ session }) }, session) },
    { name: "State", kind: "wide", cell: stateCell },
    { name: "Policy", cell: (row) => row.policy },
    count("Steps", "steps"),
    count("Entries", "entries"),
    count("Reminders", "reminders"),
    { name: "Cost", kind: "amount", cell: (row) => dollars(row.cost, row.priced) },
    live && { name: "Idle", kind: "amount", cell: (row) => duration(row.idle_seconds) },
  ];
  return table(columns, sessions, (row) => row.session);
}

function stateCell({ state, replayed, degraded, steps, answered }) {
  return h(
    "p.flags",
    badge(state),
    replayed && badge("replay", "shadow"),
    degraded && badge(degraded, "failed"),
    steps > answered && h("span.faint", `${numeral(steps - answered)} to review`),
  );
}
