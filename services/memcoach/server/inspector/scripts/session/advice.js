// What the coach said: reminders, cues and objections, with their fates and their evidence.

import { h } from "../dom.js";
import { badge, prose, readable } from "../text.js";
import { stepName } from "../words.js";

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
};
const KINDS = { reminder: "Reminder", cue: "Cue", warning: "Warning", objection: "Objection" };

// The id of an objection, or of what was withheld, means nothing to a reader.
const shortId = ({ id, kind, fate }) => kind !== "objection" && fate !== "withheld" && id;

export function adviceView(advice, view) {
  const { id, kind, fate, text, evidence = [] } = advice;
  const seenAt = view.session.timeline.find(({ step }) => step.shown?.includes(id))?.number;
  const why = FATES[kind === "warning" ? "shadow" : fate] ?? `Never sent: ${advice.reason}.`;
  return h(
    "article.advice",
    { id: `said-${id}`, "data-kind": kind, "data-fate": fate },
    h(
      "header",
      h("strong", KINDS[kind]),
      shortId(advice) && h("span.id", id),
      badge(fate),
      seenAt
        ? h("a.faint", view.link({ to: `step-${seenAt}` }), `at step ${seenAt}`)
        : h("span.faint", why),
    ),
    advice.among > 1 && h("p.faint", `To call ${advice.call + 1} of the reply`),
    kind === "cue" && h("p.faint", "Before ", matcher(advice)),
    h("p.said", prose(text)),
    evidence.length > 0 &&
      h(
        "ul.evidence",
        { "aria-label": "Evidence" },
        evidence.map((item, index) => evidenceView(item, `${id}:${index}`, advice.review, view)),
      ),
  );
}

function matcher({ tool, program, contains = [] }) {
  return [
    h("code", tool),
    program && [" runs ", h("code", program)],
    contains.map((literal, index) => [index ? " and " : " with ", h("code", literal)]),
  ];
}

function evidenceView(evidence, cite, review, view) {
  const { entry, quote } = evidence;
  return h(
    "li",
    sourceLink(evidence, cite, view),
    quote && h("q", readable(quote)),
    entry && h("a.id", view.link({ at: review, to: `entry-${entry}` }), entry),
  );
}

/** Leads to the step that an entry or a piece of evidence is known from. */
export function sourceLink({ source = "inference", step = 0, quote }, cite, view) {
  if (source === "inference" && !step && !quote) return h("span.source", source);
  const label = source === "task" ? "the task" : `${source}, ${stepName(step)}`;
  const held = step === 0 || view.steps.has(step);
  return held
    ? h("a.source", view.link({ cite, to: `step-${step}` }), label)
    : h("span.source", { title: "This step is not on the page." }, label);
}

/** The side panel's list of all that the coach said, newest first. */
export function advicePanel(view) {
  const row = ({ id, kind, fate, text }) =>
    h(
      "li",
      { key: id },
      h(
        "a",
        view.link({ to: `said-${id}` }),
        h("span.id", shortId({ id, kind, fate }) || (kind === "objection" ? "vet" : "–")),
        h("span.gist", prose(text)),
        badge(fate),
      ),
    );
  return h(
    "details.panel",
    { id: "advice", open: view.wide },
    h("summary", h("h2", "What the coach said"), h("span.faint", view.advice.length)),
    view.advice.length
      ? h("ul.index", view.advice.toReversed().map(row))
      : h("p.faint", "The coach has said nothing."),
  );
}
