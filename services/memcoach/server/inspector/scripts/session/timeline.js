// A session in order: its steps, each review, vet or warning after the step it followed, and the recap.

import { h } from "../dom.js";
import { isEventful, isOfOneVet, quietOutcome, reviewView } from "./review.js";
import { adviceView, cutText } from "./advice.js";
import { stepAskedFor } from "./load.js";
import { stepView, taskView } from "./step.js";
import { degradedBadge, prose } from "../text.js";
import { unvettedNotices, vetView } from "./vet.js";
import { stepRange } from "../words.js";

export function timelineView(view) {
  const { session, reviews, steps } = view;
  const ending = Map.groupBy(reviews, (review) => Math.max(review.through, 0));
  const vetsAfter = Map.groupBy(view.vets, (vet) => vet.after);
  const warningsAfter = Map.groupBy(view.advice, (item) => item.cause && item.after);
  const answered = reviews.at(-1)?.through ?? 0;
  const rows = [taskView(session, view), logHead(view)];
  let drawn = 0;

  function skipTo(number) {
    if (drawn >= number) return;
    rows.push(gapView(drawn + 1, number, view));
    drawn = number;
  }

  for (let number = 0; number <= session.steps; number++) {
    const here = ending.get(number) ?? [];
    if (steps.has(number)) {
      const quiet = here.find((review) => review.first <= number && !isEventful(review));
      skipTo(number - 1);
      rows.push(stepView(steps.get(number), quiet && quietOutcome(quiet, view), view));
      drawn = number;
    }
    const cards = cardsAfterStep(here, vetsAfter.get(number) ?? [], view);
    if (warningsAfter.has(number)) cards.push(warningsView(warningsAfter.get(number), view));
    if (cards.length) skipTo(number);
    rows.push(cards);
  }
  skipTo(answered);
  // A gateway has a step's text only once the step has been answered.
  if (drawn < session.steps) {
    rows.push(notice("due", `Awaiting review: ${stepRange(drawn + 1, session.steps)}.`));
  }
  if (!session.steps) rows.push(notice("empty", "The agent has reported no step."));
  return h("ol.timeline", { "aria-label": "Timeline" }, rows, recapView(session.recap));
}

/** The reviews and vets that follow one step, in the log's order. */
function cardsAfterStep(reviews, vets, view) {
  const vetCard = (vet) => vetView(vet, isOfOneVet(vet.review) && vet.review, view);
  return [
    reviews.map((review) => [
      vets.filter((vet) => vet.review.key === review.key).map(vetCard),
      isEventful(review) ? reviewView(review, view) : [],
      unvettedNotices(review, view),
    ]),
    // A vet's result may reach the log after later steps.
    vets.filter((vet) => !reviews.some(({ key }) => key === vet.review.key)).map(vetCard),
  ].flat(Infinity);
}

function warningsView(warnings, view) {
  const cards = warnings.map((warning) => adviceView(warning, view));
  return h("li.warnings", { key: warnings[0].id }, cards);
}

/** Where the log is cut, says so, and shows what is still in force from before the cut. */
function logHead(view) {
  const first = view.reviews[0]?.first ?? 0;
  const older = view.advice.filter((advice) => !advice.review);
  const cut = cutText(view);
  const held = cut && `, with ${cut}`;
  return [
    (first > 1 || cut) &&
      notice("cut", `The log no longer has the reviews before step ${first}${held}.`),
    older.length > 0 &&
      h(
        "li.review",
        { key: "older" },
        older.map((one) => adviceView(one, view)),
      ),
  ];
}

/** Steps that are not on the page. A link to one that is gone leads here. */
function gapView(first, last, { canLoad, route, link }) {
  const range = stepRange(first, last);
  if (canLoad(last)) {
    const load = h("a", link({ cite: "", to: `step-${last}` }), "Load");
    return notice(`gap-${first}`, [`Not loaded: ${range}. `, load]);
  }
  const asked = stepAskedFor(route);
  const id = asked >= first && asked <= last && route.to;
  return h("li.notice", { key: `gone-${first}`, id }, `No longer kept: ${range}.`);
}

const notice = (key, text) => h("li.notice", { key }, text);

function recapView(recap) {
  if (!recap) return null;
  const degraded = recap.degraded && degradedBadge(recap.degraded);
  return h(
    "li.review",
    { id: "recap" },
    h("header", h("h3", "Recap"), degraded),
    h("p.said", prose(recap.text)),
  );
}
