// Keeps a live session up to date, asking the gateway only for what the page lacks.

import { get, path } from "../gateway.js";

const STEPS_AT_ONCE = 50;

export const stepAskedFor = ({ to = "" }) => Number(/^step-(\d+)$/.exec(to)?.[1] ?? 0);

/** `previous` is what this returned last for the same id. */
export async function loadSession(route, previous) {
  const resource = path`sessions/${route.session}`;
  const kept = previous?.timeline ?? [];
  const after = kept.at(-1)?.number;
  const from = Math.max(previous?.reviews.at(-1)?.through ?? 0, 0);
  let session = await get(resource, { after, reviews_from: from });
  // Between two polls, the id went to a new session or the store lost steps.
  if (previous && (session.run !== previous.run || session.steps < previous.steps)) {
    return loadSession(route);
  }
  if (from)
    session = withEarlierReviews(session, previous, from) ?? (await get(resource, { after }));
  const timeline = [...kept, ...session.timeline];
  const loaded = { ...session, timeline, goneThrough: previous?.goneThrough ?? 0 };
  return withStep(loaded, stepAskedFor(route), resource);
}

/** Adds an earlier step and those around it. `goneThrough` notes what the stream no longer has. */
async function withStep(session, wanted, resource) {
  const { timeline, goneThrough } = session;
  const next = timeline.find(({ number }) => number >= wanted)?.number;
  const answered = session.reviews.at(-1)?.through ?? 0;
  if (wanted <= goneThrough || wanted > answered || next === wanted) return session;
  const before = timeline.findLast(({ number }) => number < wanted)?.number ?? 0;
  const last = Math.min(wanted + STEPS_AT_ONCE / 2, next ? next - 1 : answered);
  const after = Math.max(last - STEPS_AT_ONCE, before);
  const page = await get(`${resource}/steps`, { after, limit: last - after });
  const found = page.steps.filter(({ number }) => number <= last);
  const has = (number) => found.some((item) => item.number === number);
  const lacking = Array.from({ length: last - after }, (_, index) => after + 1 + index);
  return {
    ...session,
    timeline: [...timeline, ...found].sort((a, b) => a.number - b.number),
    goneThrough: Math.max(goneThrough, ...lacking.filter((number) => !has(number))),
  };
}

/**
 * Puts the reviews loaded earlier before the new ones. Null if the two do not join up, as when the
 * log's oldest records were dropped in between.
 */
function withEarlierReviews(session, previous, from) {
  const firstShared = previous.reviews.findIndex((review) => review.through >= from);
  const mark = ({ snapshot, reviews }, index) => JSON.stringify([snapshot, reviews[index]]);
  if (mark(session, 0) !== mark(previous, firstShared)) return null;
  return { ...session, reviews: [...previous.reviews.slice(0, firstShared), ...session.reviews] };
}
