// The lessons page: a tenant's scopes, or one scope's lessons with their evidence and use.

import { matcher } from "../cue.js";
import { h } from "../dom.js";
import { addControl, lessonControls } from "./editing.js";
import { get } from "../gateway.js";
import { lessonName } from "./names.js";
import { href } from "../route.js";
import { table } from "../table.js";
import { badge, prose, readable } from "../text.js";
import { counted, moment, numeral, stepName } from "../words.js";

const STATUSES = {
  weak: ["waiting", "A session installed what was missing. It is told, but holds no call."],
  doubted: ["failed", "The latest session found it false, so it is not told."],
  unconfirmed: ["waiting", "It is not told until a second session confirms it, or you pin it."],
};
const OUTCOMES = { met: "met it", installed: "installed it", worked: "found it false" };

export const loadLessons = ({ scope }) => (scope ? get("lessons", { scope }) : get("scopes"));

export function lessonsPage({ scopes, scope, lessons }) {
  const sessions = h("a", { href: href({ scope, to: "list" }) }, "sessions");
  return h(
    "main.narrow",
    h(
      "header.toolbar",
      h("h1", scope ? ["Lessons of ", scope] : "Lessons"),
      h("p.actions", addControl(scope)),
    ),
    scope
      ? [
          h("p.lede", "What this scope's ", sessions, " share, the most worth telling first."),
          lessonList(lessons, scope),
        ]
      : [
          h("p.lede", "Sessions in one scope share what they learn of their surroundings."),
          scopeTable(scopes),
        ],
  );
}

function scopeTable(scopes) {
  if (!scopes.length) {
    return h("p.blank", "No lessons yet. Give sessions a ", h("code", "scope"), " to share them.");
  }
  const link = ({ scope }) => h("a", { href: href({ page: "lessons", scope }) }, scope);
  const columns = [
    { name: "Scope", cell: link },
    { name: "Lessons", kind: "amount", cell: (row) => numeral(row.lessons) },
  ];
  return table(columns, scopes, (row) => row.scope);
}

function lessonList(lessons, scope) {
  if (!lessons.length) return h("p.blank", "This scope has no lessons.");
  return h(
    "ul.stack",
    lessons.map((lesson) => lessonCard(lesson, scope)),
  );
}

function lessonCard(lesson, scope) {
  const { id, status, text, literal, proposed, corrected, pinned, author, cue, evidence } = lesson;
  const [tone, meaning] = STATUSES[status] ?? ["shown"];
  const count = (name, value) => h("div", h("dt", name), h("dd", numeral(value)));
  return h(
    "li.card.lesson",
    { id: `lesson-${id}` },
    h(
      "header.flags",
      badge(status, tone),
      pinned && badge("pinned"),
      corrected && badge("corrected"),
      h("span.faint", lessonName(lesson), author && ` · ${author}`),
      lessonControls(lesson, scope),
    ),
    text && h("p.said", prose(text)),
    meaning && h("p.faint", meaning),
    proposed && h("p.faint", "The model proposes: ", h("q", prose(proposed))),
    literal && literal !== text && h("p.faint", "The rules' wording: ", prose(literal)),
    cue && matcher(cue),
    h(
      "dl.facts",
      count("Sessions that met it", lesson.met),
      count("Told", lesson.told),
      count("Calls held", lesson.warned),
    ),
    evidence.length > 0 &&
      h(
        "details",
        h("summary", h("span.more", `evidence of ${counted(evidence.length, "session")}`)),
        h("ul.sightings", evidence.map(sightingView)),
      ),
  );
}

function sightingView({ outcome, step, quote, instead, session, time }) {
  const source = h(
    "a",
    { href: href({ session, to: `step-${step}` }) },
    `${session}, ${stepName(step)}`,
  );
  return h(
    "li",
    h("p", source, ` ${OUTCOMES[outcome]} `, h("span.faint", moment(time))),
    quote && h("p.output", readable(quote)),
    instead && h("p.faint", "In its place: ", h("code", readable(instead))),
  );
}
