// One vet: the calls that the model read before they ran, how long that took, and what came of it.

import { h } from "../dom.js";
import { adviceView } from "./advice.js";
import { searchNote } from "./notes.js";
import { reviewBody } from "./review.js";
import { badge, readable } from "../text.js";
import { causeWords, stepName, stepRange } from "../words.js";

// The others are in `wire/causes.py`. These are told from the agent's side.
const WENT_AHEAD = new Map(
  Object.entries({
    timeout: "no answer came within its wait",
    unreachable: "it could not reach the coach",
    unavailable: "the worker could not read the session",
    no_vets: "the coach does not vet",
  }),
);

const causeText = (cause) => WENT_AHEAD.get(cause) ?? causeWords(cause);

/** `review` is the record that holds nothing but this vet's work, if there is one. */
export function vetView(vet, review, view) {
  const { id, after, calls = [], objections = [], skipped, detail, seconds = 0, wentAhead } = vet;
  const outcome = skipped
    ? `skipped: ${causeWords(skipped)}`
    : objections.length
      ? "objected"
      : "passed";
  const notes = [
    detail,
    ...(vet.searched ?? []).map(searchNote),
    skipped && "The model gave no word, so nothing was held.",
    wentAhead && `The agent went ahead without this vet: ${causeText(wentAhead)}.`,
  ].filter(Boolean);
  return h(
    "li.review.vet",
    { id: `vet-${id}`, "aria-current": review && view.route.at === review.key && "true" },
    h(
      "header",
      h("h3", `Vet after ${stepName(after)}`),
      badge(outcome, skipped ? "failed" : outcome),
      h("span.faint", `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`),
      review && h("a.then", view.link({ at: review.key, to: "bank" }), "Bank then"),
    ),
    calls.length
      ? h(
          "ul.proposed",
          calls.map((call) => h("li", h("code", readable(call)))),
        )
      : h("p", "The reply said that the task is done."),
    notes.length > 0 &&
      h(
        "ul.notes",
        notes.map((note) => h("li", note)),
      ),
    view.advice.filter((item) => item.vet === id).map((item) => adviceView(item, view)),
    review && reviewBody(review, view),
  );
}

/** The vets of a record that the agent went ahead without, and of which the log has no more. */
export function unvettedNotices({ first, through, unvetted = {} }, view) {
  const where = first <= through ? `Near ${stepRange(Math.max(first, 1), through)}, the` : "The";
  return Object.entries(unvetted)
    .filter(([id]) => !view.vets.some((vet) => vet.id === id))
    .map(([id, cause]) =>
      h(
        "li.notice",
        { key: `unvetted-${id}` },
        `${where} agent went ahead without a vet: ${causeText(cause)}.`,
      ),
    );
}
