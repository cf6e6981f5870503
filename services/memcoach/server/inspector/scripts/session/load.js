// Keeps a live session up to date, asking the gateway only for what the page lacks.

import { get, path } from "../gateway.js";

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
  if (from) session = withEarlierReviews(session, previous, from) ?? (await get(resource, { after }));
  return { ...session, timeline: [...kept, ...session.timeline] };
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
