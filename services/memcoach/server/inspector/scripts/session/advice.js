// What the coach said: reminders, cues, warnings and objections, with their fates and their evidence.

import { markControls } from "./correcting.js";
import { isStanding, matcher } from "../cue.js";
import { h } from "../dom.js";
import { cutFromLog } from "./history.js";
import { isLesson, lessonLink } from "../lessons/names.js";
import { badge, prose, readable } from "../text.js";
import { counted, stepName } from "../words.js";

const FATES = {
  shown: "The agent reported that it saw this.",
  waiting: "The agent has not reported it as shown yet.",
  held: "The agent was shown this, and its reply was held back.",
  late: "The agent had gone ahead. If still of use, this comes as a reminder.",
  expired: "It went stale before the agent reported it as shown.",
  replaced: "A newer reminder took its place.",
  ended: "The session ended first.",
  armed: "It will be shown before the first call that matches.",
  withdrawn: "The coach took it back.",
  shadow: "Never sent: the session is in shadow.",
  muted: "Not sent: an operator muted the session.",
};
// No agent took part in a replay, so these are what would have been.
const REPLAY_FATES = {
  shown: "would have been shown",
  waiting: "would be shown next",
  held: "would have been held",
};
const WARNING_CAUSES = {
  cue: "A cue matched the next call.",
  ban: "The next call was one that the user or the instructions forbade.",
  failure: "The next call had failed before.",
};
const KINDS = { reminder: "Reminder", cue: "Cue", warning: "Warning", objection: "Objection" };
const GIVEN_BY = { warning: "check", objection: "vet" };

// Other ids mean nothing to a reader.
const shortId = ({ id, kind, fate }) =>
  ["reminder", "cue"].includes(kind) && fate !== "withheld" && id;

const fateBadge = (fate, { replayed }) => badge((replayed && REPLAY_FATES[fate]) || fate, fate);

function explanation({ kind, fate, cause, source, reason, muted }, { replayed }) {
  if (cause === "cue" && isStanding(source))
    return `The standing cue ${source} matched the next call.`;
  if (cause) return WARNING_CAUSES[cause];
  if (replayed && REPLAY_FATES[fate]) return null;
  if (kind === "warning") return muted ? FATES.muted : FATES.shadow;
  return FATES[fate] ?? `Never sent: ${reason}.`;
}

export function adviceView(advice, view) {
  const { id, kind, fate, text, evidence = [] } = advice;
  const seenAt = view.session.timeline.find(({ step }) => step.shown?.includes(id))?.number;
  const cue = advice.cause === "cue" && view.advice.find((item) => item.id === advice.source);
  return h(
    "article.advice",
    { id: `said-${id}`, "data-kind": kind, "data-fate": fate },
    h(
      "header",
      h("strong", KINDS[kind]),
      shortId(advice) && h("span.id", id),
      fateBadge(fate, view.session),
      seenAt
        ? h("a.faint", view.link({ to: `step-${seenAt}` }), `at step ${seenAt}`)
        : h("span.faint", explanation(advice, view.session)),
      cue && h("a.id", view.link({ to: `said-${cue.id}` }), cue.id),
      markView(advice, view),
    ),
    advice.among > 1 && h("p.faint", `To call ${advice.call + 1} of the reply`),
    kind === "cue" && matcher(advice),
    h("p.said", prose(text)),
    evidence.length > 0 &&
      h(
        "ul.evidence",
        { "aria-label": "Evidence" },
        evidence.map((item, index) => evidenceView(item, `${id}:${index}`, advice.review, view)),
      ),
  );
}

/** A host or an operator can say of a reminder or an objection that it was useful or wrong. */
function markView({ id, kind, fate, review }, { session, editable }) {
  const { mark, author = "the host" } = session.marks?.[id] ?? {};
  const markable =
    ["reminder", "objection"].includes(kind) && fate !== "withheld" && (review || mark);
  return [
    mark && badge(`${mark}, says ${author}`, mark === "useful" ? "shown" : "failed"),
    editable && markable && markControls(session, id, mark),
  ];
}

function evidenceView(evidence, cite, review, view) {
  const { entry, quote } = evidence;
  // A lesson's quote only repeats what the agent was told.
  if (isLesson(entry)) {
    return h("li", lessonLink(entry, view.editable && view.session.scope), h("span.id", entry));
  }
  return h(
    "li",
    sourceLink({ ...evidence, author: view.entries.get(entry)?.author }, cite, view),
    quote && h("q", readable(quote)),
    entry && h("a.id", view.link({ at: review, to: `entry-${entry}` }), entry),
  );
}

/** Leads to the step that an entry or a piece of evidence is known from. */
export function sourceLink({ source = "inference", step = 0, quote, author }, cite, view) {
  // An operator's entry is stored as the task's, though the task does not hold it.
  if (author) return h("span.source", `operator ${author}`);
  if (source === "inference" && !step && !quote) return h("span.source", source);
  const label = source === "task" ? "the task" : `${source}, ${stepName(step)}`;
  return step === 0 || view.steps.has(step) || view.canLoad(step)
    ? h("a.source", view.link({ cite, to: `step-${step}` }), label)
    : h("span.source", { title: "This step is no longer kept." }, label);
}

/** The side panel's list of all that the coach said, newest first. */
export function advicePanel(view) {
  const cut = cutText(view);
  const row = ({ id, kind, fate, text }) =>
    h(
      "li",
      { key: id },
      h(
        "a",
        view.link({ to: `said-${id}` }),
        h("span.id", shortId({ id, kind, fate }) || (GIVEN_BY[kind] ?? "–")),
        h("span.gist", prose(text)),
        fateBadge(fate, view.session),
      ),
    );
  return h(
    "details.panel",
    { id: "advice", open: view.wide },
    h("summary", h("h2", "What the coach said"), h("span.faint", view.advice.length)),
    cut && h("p.faint", `Cut from the log: the first ${cut}.`),
    view.advice.length > 0
      ? h("ul.index", view.advice.toReversed().map(row))
      : !cut && h("p.faint", "The coach has said nothing."),
  );
}

/** Such as "8 reminders and 1 warning", or empty if the log has all that was said. */
export function cutText({ session, advice }) {
  return Object.entries(cutFromLog(session, advice))
    .filter(([, count]) => count > 0)
    .map(([noun, count]) => counted(count, noun))
    .join(" and ");
}
