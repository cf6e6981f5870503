// The kill switch: for one session, for those with some labels, or for the whole tenant.

import { ask, control } from "./dialog.js";
import { h } from "./dom.js";
import { labelsOf, send } from "./gateway.js";
import { counted, moment } from "./words.js";

const EFFECT = "Their agents get no reminder, warning or objection. The coach goes on in shadow.";

async function flip(verb, selection) {
  const { sessions } = await send("POST", verb, selection);
  return `${verb === "mute" ? "Muted" : "Unmuted"} ${counted(sessions, "session")}.`;
}

/** One session is muted at a click, as a click undoes it. */
export function sessionSwitch({ session, muted }) {
  const verb = muted ? "unmute" : "mute";
  return control(muted ? "Unmute" : "Mute", () => flip(verb, { sessions: [session] }));
}

function confirmed(label, verb, title, text, selection) {
  const action = verb === "mute" ? "Mute" : "Unmute";
  return control(label, () => ask({ title, text, action, submit: () => flip(verb, selection) }));
}

export function labelSwitches(pairs) {
  const which = `every session labelled ${pairs.join(" and ")}`;
  const selection = { labels: labelsOf(pairs) };
  const note = "This ignores the other filters, and does not cover sessions that start later.";
  return [
    confirmed("Mute by label…", "mute", `Mute ${which}?`, `${EFFECT} ${note}`, selection),
    confirmed("Unmute by label…", "unmute", `Unmute ${which}?`, note, selection),
  ];
}

export function muteAll() {
  const text = `${EFFECT} This covers sessions that start later too.`;
  return confirmed("Mute all…", "mute", "Mute all of this tenant's sessions?", text, { all: true });
}

export function tenantMuteNotice({ author, time }) {
  const text = "This also unmutes those that were muted one by one or by label.";
  return h(
    "div.alarm.toolbar",
    h("p", h("strong", "This tenant is muted."), ` ${author} muted it on ${moment(time)}.`),
    h("p.actions", confirmed("Unmute all…", "unmute", "Unmute all sessions?", text, { all: true })),
  );
}
