// How a lesson is named and linked to, on any page.

import { h } from "../dom.js";
import { href } from "../route.js";

const KINDS = {
  command: "missing command",
  module: "missing module",
  call: "failing call",
  argument: "refused argument",
  stated: "stated by the model",
  added: "added by an operator",
};

export const isLesson = (id) => /^l[0-9a-f]{12}$/.test(id);

export const lessonName = ({ kind, name }) => [KINDS[kind] ?? kind, name && [" ", h("code", name)]];

/** A family's own lessons have no scope, and so no page. */
export function lessonLink(id, scope) {
  if (!scope) return h("span.source", "lesson");
  return h("a.source", { href: href({ page: "lessons", scope, to: `lesson-${id}` }) }, "lesson");
}
