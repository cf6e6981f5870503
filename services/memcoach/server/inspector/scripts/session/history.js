// What a session's review log implies: the bank at any review, and the fate of all that was said.

import { isStanding } from "../cue.js";

/** The log's records, each with a `key` that stays the same when the log's head is dropped. */
export function keyedReviews(session) {
  let withoutSteps = 0;
  return session.reviews.map((review) => {
    withoutSteps = review.first > review.through ? withoutSteps + 1 : 0;
    return {
      ...review,
      key: withoutSteps ? `${review.through}.${withoutSteps}` : `${review.through}`,
    };
  });
}

export const entriesOf = (bank) => [...bank.knowledge, ...bank.procedural];

export const removedBy = (edit) => (edit.type === "delete" ? [edit.id] : (edit.replaces ?? []));

/** An entry replaces itself when only its pin changes. */
export const isRepinning = ({ entry, replaces = [] }) => replaces.includes(entry?.id);

/** Applies the reviews' edits to the snapshot, as `replay` in core/log.py does. */
export function bankAfter(snapshot, reviews) {
  return reviews.flatMap((review) => review.edits ?? []).reduce(applyEdit, snapshot);
}

function applyEdit(bank, edit) {
  if (edit.type === "update_status") return { ...bank, status: edit.content };
  const gone = removedBy(edit);
  const kept = (kind) => [
    ...bank[kind].filter((entry) => !gone.includes(entry.id)),
    ...(edit.kind === kind ? [edit.entry] : []),
  ];
  return { ...bank, knowledge: kept("knowledge"), procedural: kept("procedural") };
}

/** Every entry that the log knows of, by id. An id is never issued twice. */
export function entriesEver(session) {
  const saved = session.reviews.flatMap(({ edits = [] }) => edits.flatMap((e) => e.entry ?? []));
  return new Map([...entriesOf(session.snapshot), ...saved].map((entry) => [entry.id, entry]));
}

export const isReminder = (item) => item.kind === "reminder" && item.fate !== "withheld";

/** Each vet, with the record that brought it, and why the agent `wentAhead` without it if it did. */
export function allVets(session) {
  const reviews = keyedReviews(session);
  const causes = new Map(reviews.flatMap(({ unvetted = {} }) => Object.entries(unvetted)));
  return reviews.flatMap((review) =>
    (review.vets ?? []).map((vet) => ({ ...vet, review, wentAhead: causes.get(vet.id) })),
  );
}

/** Each reminder, cue, warning and objection, oldest first, with its `kind`, `fate` and `review` key. */
export function allAdvice(session) {
  const reviews = keyedReviews(session);
  const noted = (field) => new Set(reviews.flatMap((review) => review[field] ?? []));
  const [shown, expired, withdrawn] = ["shown", "expired", "withdrawn"].map(noted);
  const vets = allVets(session);
  const whileMuted = new Set(reviews.filter((review) => review.muted).map(({ key }) => key));
  const latest = reviews.findLast((review) => review.reminder)?.reminder;

  const pending = (fate) => (session.muted ? "muted" : fate);

  function reminder(made, review) {
    let fate = made === latest ? "ended" : "replaced";
    if (made.id === session.waiting?.id && !session.finished) fate = pending("waiting");
    if (whileMuted.has(review)) fate = "muted";
    if (expired.has(made.id)) fate = "expired";
    // An agent may report a reminder as shown after the coach has given up on it.
    if (shown.has(made.id)) fate = "shown";
    if (session.shadow) fate = "shadow";
    return { ...made, kind: "reminder", fate, review };
  }

  function cue(made, review) {
    let fate = session.finished ? "ended" : pending("armed");
    if (session.shadow) fate = "shadow";
    if (withdrawn.has(made.id)) fate = "withdrawn";
    if (shown.has(made.id)) fate = "shown";
    return { ...made, kind: "cue", fate, review };
  }

  function objection(made, { id, after, calls = [], wentAhead, review }) {
    let fate = wentAhead || session.finished || session.steps > after ? "late" : pending("waiting");
    if (review.muted) fate = "muted";
    if (shown.has(made.id)) fate = "held";
    if (session.shadow) fate = "shadow";
    return { ...made, kind: "objection", fate, review: review.key, vet: id, among: calls.length };
  }

  function warning({ id: source, ...made }, review, index) {
    // A cue or a ban can be the source of several warnings.
    return { ...made, id: `g${review}-${index}`, source, kind: "warning", fate: "shown", review };
  }

  // In shadow, the log has each objection among the withheld too.
  const isObjection = ({ text, reason }, { vets = [] }) =>
    reason === "shadow" && vets.some((vet) => vet.objections?.some((made) => made.text === text));

  function withheld(made, review, index) {
    // In shadow, the log records a warning that `check` would have given as a withheld reminder.
    const kind = made.reason === "shadow" ? "warning" : "reminder";
    return {
      ...made,
      id: `w${review}-${index}`,
      kind,
      fate: "withheld",
      review,
      muted: whileMuted.has(review),
    };
  }

  const logged = reviews.flatMap(({ key, ...review }) => [
    ...(review.warnings ?? []).map((made, index) => warning(made, key, index)),
    ...(review.armed ?? []).map((made) => cue(made, key)),
    ...vets
      .filter((vet) => vet.review.key === key)
      .flatMap((vet) => (vet.objections ?? []).map((made) => objection(made, vet))),
    ...(review.withheld ?? [])
      .filter((made) => !isObjection(made, review))
      .map((made, index) => withheld(made, key, index)),
    ...(review.reminder ? [reminder(review.reminder, key)] : []),
  ]);
  const olderThanLog = [
    ...session.cues.filter(({ id }) => !isStanding(id)).map((made) => cue(made)),
    ...(session.waiting ? [reminder(session.waiting)] : []),
  ].filter(({ id }) => !logged.some((item) => item.id === id));
  return [...olderThanLog, ...logged];
}

/** How many reminders and warnings the session counts, of which the log has no trace left. */
export function cutFromLog({ reminders, warnings }, advice) {
  return {
    reminder: reminders - advice.filter(isReminder).length,
    warning: warnings - advice.filter((item) => item.cause).length,
  };
}

/** What a route cites: the evidence of an entry or a ban, or with `r8:0` a reminder's first. */
export function citedEvidence(cite, { bans = [] }, entries, advice) {
  const ban = bans.find(({ id }) => id === cite);
  if (ban) return ban.said;
  const [id, index] = cite.split(":");
  const entry = entries.get(id);
  // An entry that is itself a quote keeps no second copy.
  if (entry) return { ...entry, quote: entry.quote || entry.content };
  return advice.find((item) => item.id === id)?.evidence?.[index];
}
