// The session page.

import { bankPanel } from "./bank.js";
import { h } from "../dom.js";
import { eraseSession } from "../erasing.js";
import {
  allAdvice,
  allVets,
  citedEvidence,
  cutFromLog,
  entriesEver,
  isReminder,
  keyedReviews,
} from "./history.js";
import { sessionSwitch } from "../muting.js";
import { href } from "../route.js";
import { advicePanel } from "./advice.js";
import { tagsView } from "../fleet/rows.js";
import { badge, prose } from "../text.js";
import { timelineView } from "./timeline.js";
import { dollars, numeral, stepName, stepRange } from "../words.js";

const MOST_TICKS = 120;
// The width from which session.css puts the panels beside the timeline, where they start open.
const startsWide = matchMedia("(min-width: 900px)").matches;

export function sessionPage(session, route, { file }) {
  const [entries, advice] = [entriesEver(session), allAdvice(session)];
  /** What every part of the page reads. */
  const view = {
    session,
    route,
    entries,
    advice,
    reviews: keyedReviews(session),
    vets: allVets(session),
    steps: new Map(session.timeline.map((item) => [item.number, item])),
    cited: route.cite && citedEvidence(route.cite, session, entries, advice),
    wide: startsWide,
    editable: !file,
    canLoad: (number) => !file && number > session.goneThrough,
    link: (changes) => ({ href: href({ ...route, ...changes }) }),
  };
  return h(
    "main.session",
    { key: session.session },
    h(
      "header.title",
      h("h1", session.session),
      badge(session.finished ? "finished" : "open"),
      session.shadow && badge("in shadow", "shadow"),
      session.muted && badge("muted", "shadow"),
      session.replayed && badge("replay", "shadow"),
      tagsView(session, !file && href),
      !file && h("p.actions", !session.finished && sessionSwitch(session), eraseSession(session)),
      facts(view),
      sessionContext(session, !file),
      troubleView(view),
    ),
    overview(view),
    h("aside", advicePanel(view), bankPanel(view)),
    timelineView(view),
  );
}

function facts({ session, advice, vets }) {
  const objecting = vets.filter((vet) => vet.objections?.length).length;
  const fact = (name, value) => h("div", h("dt", name), h("dd", value));
  return h(
    "dl.facts",
    fact(session.experiment ? "Arm" : "Policy", session.policy || "–"),
    fact("Steps", numeral(session.steps)),
    fact(
      session.replayed ? "Reminders it would have seen" : "Reminders shown",
      `${shownCount(session, advice)} of ${numeral(session.reminders)}`,
    ),
    session.warnings > 0 && fact("Warnings", numeral(session.warnings)),
    vets.length > 0 && fact("Vets objecting", `${objecting} of ${vets.length}`),
    fact("Model calls", numeral(session.model_calls)),
    fact("Cost", dollars(session.cost, session.priced)),
    session.score != null && fact("Score", session.score),
  );
}

function troubleView({ session: { trouble }, link }) {
  if (!trouble) return null;
  const step = h(
    "a",
    link({ cite: "", to: `step-${trouble.step}` }),
    `Go to ${stepName(trouble.step)}`,
  );
  return h("p.alarm", badge(trouble.kind, "failed"), " ", prose(trouble.text), " ", step);
}

/** Release 1's workers kept no count, and then only the log can tell. */
function shownCount(session, advice) {
  if (session.reminders_shown != null) return numeral(session.reminders_shown);
  const logged = advice.filter((item) => isReminder(item) && item.fate === "shown").length;
  return `${cutFromLog(session, advice).reminder > 0 ? "at least " : ""}${numeral(logged)}`;
}

/** Why the agent may have heard nothing, and what the session is part of. */
function sessionContext(session, live) {
  const { shadow, muted, replayed, policy, experiment, parent, children = [] } = session;
  const link = (text, route) => (live ? h("a", { href: href(route) }, text) : text);
  const relative = (id, index) => [index > 0 && ", ", link(id, { session: id })];
  const lines = [
    replayed && "A replay of a recorded run: its agent saw none of this, and could not act on it.",
    shadow && "In shadow: the coach reviewed this session, and the agent was told none of it.",
    muted && "Muted by an operator: the coach goes on, and the agent is told nothing more.",
    policy === "off" && "This session has no coach. Its steps are only recorded.",
    experiment && [
      ["In the arm ", h("strong", policy), " of the experiment "],
      link(experiment, { page: "lift", experiment }),
    ],
    parent && ["Child of ", relative(parent)],
    children.length > 0 && ["Parent of ", children.map(relative)],
  ];
  const items = lines.filter(Boolean).map((line) => h("li", line));
  return items.length > 0 && h("ul.context", items);
}

/**
 * The whole run in one line. It is a short cut for mouse users, and repeats what is further down.
 */
function overview({ session, reviews, vets, link }) {
  if (session.timeline.length < 2) return null;
  const reminded = new Set(reviews.filter((review) => review.reminder).map((r) => r.through));
  const objected = new Set(vets.filter((vet) => vet.objections?.length).map((v) => v.after + 1));
  const size = Math.ceil(session.timeline.length / MOST_TICKS);
  const groups = Map.groupBy(session.timeline, (_, index) => Math.floor(index / size));
  const failed = ({ step, inferred }) =>
    step.failed || inferred || step.calls?.some((call) => call.failed);

  function tick(group) {
    const [first, last] = [group[0].number, group.at(-1).number];
    return h("a", {
      ...link({ to: `step-${first}` }),
      tabindex: -1,
      title: stepRange(first, last),
      "data-failed": group.some(failed),
      "data-reminded": group.some(({ number }) => reminded.has(number)),
      "data-objected": group.some(({ number }) => objected.has(number)),
    });
  }

  return h(
    "div.overview",
    { "aria-hidden": "true" },
    h("div.ticks", [...groups.values()].map(tick)),
    h(
      "p.legend",
      h("span", { "data-failed": true }, "failure"),
      h("span", { "data-reminded": true }, "reminder"),
      objected.size > 0 && h("span", { "data-objected": true }, "objection"),
    ),
  );
}
