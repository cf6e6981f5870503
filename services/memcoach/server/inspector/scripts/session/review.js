// One record of the review log: why the coach looked, what it changed and what that cost.

import { h } from "../dom.js";
import { isRepinning, removedBy } from "./history.js";
import { notesOn } from "./notes.js";
import { adviceView } from "./advice.js";
import { badge, degradedBadge, prose } from "../text.js";
import { causeWords, counted, dollars, numeral, stepRange, total } from "../words.js";

const UNFOLDED_EDITS = 5;
const EVENTFUL_FIELDS = [
  "triggers",
  "edits",
  "refused",
  "reminder",
  "withheld",
  "armed",
  "withdrawn",
  "detail",
  "usage",
  "omitted",
  "late",
  "missing",
  "recovered",
  "corrections",
  "searched",
];

/** Whether all that a record tells of is the work of its one vet, whose card then shows it. */
export const isOfOneVet = ({ first, through, vets = [], triggers = [], reminder, degraded }) =>
  vets.length === 1 && !triggers.length && (first > through || !(reminder || degraded));

export const isEventful = (review) =>
  !isOfOneVet(review) &&
  (EVENTFUL_FIELDS.some((field) => review[field]?.length ?? review[field]) ||
    review.lessons?.some(({ type }) => type !== "used"));

export function reviewName({ first, through }) {
  if (first > through) return `after step ${Math.max(through, 0)}`;
  if (through === 0) return "of the task";
  return first === 0
    ? `of the task and ${stepRange(1, through)}`
    : `of ${stepRange(first, through)}`;
}

/** An uneventful review is one word beside its step. */
export function quietOutcome(review, view) {
  const { key, decision, degraded } = review;
  const word = degraded ? "degraded" : decision === "skipped" ? "not due" : decision;
  const why = degraded ? `Degraded: ${causeWords(degraded)}` : "No edit";
  const title = `${why}. Show the bank as it stood.`;
  return h(
    "a.outcome",
    { ...view.link({ at: key, to: "bank" }), id: `review-${key}`, title },
    word,
  );
}

export function reviewView(review, view) {
  const { key, triggers = [] } = review;
  const byOperator = review.corrections && review.first > review.through;
  return h(
    "li.review",
    { id: `review-${key}`, "aria-current": view.route.at === key && "true" },
    h(
      "header",
      h("h3", `${byOperator ? "Operator" : "Review"} ${reviewName(review)}`),
      triggers.length > 0 &&
        h(
          "span.triggers",
          "on ",
          triggers.map((name) => badge(name, "trigger")),
        ),
      review.decision === "silent" && h("span.faint", "stayed silent"),
      review.degraded && degradedBadge(review.degraded),
      h("a.then", view.link({ at: key, to: "bank" }), "Bank then"),
    ),
    reviewBody(review, view),
  );
}

export function reviewBody(review, view) {
  const { key, usage = [], edits = [] } = review;
  const advice = view.advice.filter((item) => item.review === key && !item.vet && !item.cause);
  const notes = notesOn(review, view);
  return [
    usage.length > 0 && h("p.usage", usageText(usage)),
    editsView(
      edits.flatMap((edit) => editRows(edit, key, view)),
      edits.length,
    ),
    notes.length > 0 &&
      h(
        "ul.notes",
        notes.map((note) => h("li", note)),
      ),
    advice.map((item) => adviceView(item, view)),
  ];
}

function usageText(usage) {
  const [fresh, read, written, output, cost] = [
    "input",
    "cache_read",
    "cache_write",
    "output",
    "cost",
  ].map((field) => total(usage, field));
  const cached = read ? ` (${numeral(read)} cached)` : "";
  const tokens = `${counted(fresh + read + written, "token")} in${cached}, ${numeral(output)} out`;
  const priced = usage.every((used) => used.priced ?? true);
  const spent = `${priced ? "" : "cost "}${dollars(cost, priced)}`;
  return `${spent} · ${counted(usage.length, "model call")} · ${tokens}`;
}

function editsView(rows, count) {
  if (!rows.length) return null;
  const list = h("ul.edits", rows);
  if (count <= UNFOLDED_EDITS) return list;
  return h("details", h("summary", h("span.more", counted(count, "edit"))), list);
}

function editRows(edit, key, view) {
  const row = (change, name, content) => h("li", { "data-change": change }, name, content);
  const gist = (text = "") => h("span.gist", prose(text));
  if (edit.type === "update_status")
    return row("updated", h("span.id", "status"), gist(edit.content));
  const link = (id) => h("a.id", view.link({ at: key, to: `entry-${id}` }), id);
  if (isRepinning(edit)) return row("updated", link(edit.entry.id), gist(edit.entry.content));
  return [
    removedBy(edit).map((id) =>
      row("removed", link(id), h("del", gist(view.entries.get(id)?.content))),
    ),
    edit.entry && row("added", link(edit.entry.id), gist(edit.entry.content)),
  ];
}
