// The lines under a review: its searches, refusals, gaps and lessons, and operators' changes.

import { h } from "../dom.js";
import { lessonLink, lessonName } from "../lessons/names.js";
import { passage, readable } from "../text.js";
import { actionWords, counted, stepRange } from "../words.js";

const SIGHTINGS = { met: "Met", installed: "Installed", worked: "Found false" };

export function notesOn(review, view) {
  const { detail, refused = [], withdrawn = [], omitted = [], late = [], missing } = review;
  const { corrections = [], lessons = [], searched = [], recovered } = review;
  return [
    detail,
    ...corrections.map(correctionNote),
    ...searched.map(searchNote),
    ...refused.map(({ tool, reason, arguments: given }) => [
      tool ? ["Refused ", h("code", tool), `: ${reason}.`] : `Refused: ${reason}.`,
      passage("output", given),
    ]),
    ...withdrawn.map((id) => `Withdrew cue ${id}.`),
    ...lessons.map((edit) => lessonNote(edit, view)),
    ...omitted.map(([first, last]) => `No model review will see ${stepRange(first, last)}.`),
    ...late.map((number) => `Step ${number} came late, out of its writer's order.`),
    missing && `${counted(missing, "message")} never came.`,
    recovered && "These steps were ingested again after the store lost them.",
  ].filter(Boolean);
}

export const searchNote = (query) => ["Searched the steps for ", h("q", readable(query)), "."];

function correctionNote({ author, action, item, refused }) {
  if (refused) return `A change by ${author} was refused: ${refused}.`;
  return `${author} ${actionWords(action)} ${item ?? "the session"}.`;
}

function lessonNote({ type, id, subject, sighting }, { session, editable }) {
  const link = lessonLink(id, editable && session.scope);
  return (
    type === "seen" && ["For a ", link, `. ${SIGHTINGS[sighting.outcome]}: `, lessonName(subject)]
  );
}
