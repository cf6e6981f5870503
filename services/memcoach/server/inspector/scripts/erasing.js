// Erases one session, or all that have some labels.

import { ask, control } from "./dialog.js";
import { labelsOf, path, send } from "./gateway.js";
import { goTo } from "./route.js";
import { counted } from "./words.js";

const EFFECT =
  "This cannot be undone. Children go too, and lessons that rest on nothing else. " +
  "Backups and exports keep their copies.";

export function eraseSession({ session }) {
  async function submit() {
    await send("DELETE", path`sessions/${session}`);
    goTo({});
    return `Erased ${session}.`;
  }
  const form = { title: `Erase ${session}?`, text: EFFECT, action: "Erase", danger: true, submit };
  return control("Erase…", () => ask(form), { kind: "danger" });
}

export function eraseByLabel(pairs) {
  const [labels, which] = [labelsOf(pairs), `labelled ${pairs.join(" and ")}`];
  async function submit() {
    const { sessions } = await send("POST", "erasures", { labels, confirm: true });
    return `Erased ${counted(sessions, "session")}.`;
  }
  async function countAndAsk() {
    const { sessions } = await send("POST", "erasures", { labels });
    if (!sessions) return `No session is ${which}.`;
    const title = `Erase ${counted(sessions, "session")} ${which}?`;
    ask({
      title,
      text: `This ignores the other filters. ${EFFECT}`,
      action: "Erase",
      danger: true,
      submit,
    });
  }
  return control("Erase by label…", countAndAsk, { kind: "danger" });
}
