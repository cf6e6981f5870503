// Erases one session, or all that have some labels.

import { ask, control, field } from "./dialog.js";
import { labelsOf, path, send, withQuery } from "./gateway.js";
import { goTo } from "./route.js";
import { counted } from "./words.js";

const EFFECT =
  "This cannot be undone. Children go too, and lessons that rest on nothing else. " +
  "Backups and exports keep their copies.";

const BARS = [
  ["", "Allow it"],
  ["3600", "Refuse it for an hour"],
  ["86400", "Refuse it for a day"],
  ["2592000", "Refuse it for 30 days"],
];

/** `erase(bar)` gets the seconds for which the ids are barred, if any were chosen. */
function askToErase(title, text, erase) {
  const hint = "A host that sends one more turn would store its task again.";
  ask({
    title,
    text,
    fields: field("If an erased id is used again", "bar", { options: BARS, hint }),
    action: "Erase",
    danger: true,
    submit: ({ bar }) => erase(Number(bar) || undefined),
  });
}

export function eraseSession({ session }) {
  async function erase(bar) {
    await send("DELETE", withQuery(path`sessions/${session}`, { bar }));
    goTo({});
    return `Erased ${session}.`;
  }
  return control("Erase…", () => askToErase(`Erase ${session}?`, EFFECT, erase), {
    kind: "danger",
  });
}

export function eraseByLabel(pairs) {
  const [labels, which] = [labelsOf(pairs), `labelled ${pairs.join(" and ")}`];
  async function erase(bar) {
    const { sessions } = await send("POST", "erasures", { labels, bar, confirm: true });
    return `Erased ${counted(sessions, "session")}.`;
  }
  async function countAndAsk() {
    const { sessions } = await send("POST", "erasures", { labels });
    if (!sessions) return `No session is ${which}.`;
    const title = `Erase ${counted(sessions, "session")} ${which}?`;
    askToErase(title, `This ignores the other filters. ${EFFECT}`, erase);
  }
  return control("Erase by label…", countAndAsk, { kind: "danger" });
}
