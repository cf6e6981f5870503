// What an operator can change in one session: its entries, cues, bans and marks.

import { cueChange, cueFields, cueOf } from "../cue.js";
import { ask, checkbox, field, smallControl } from "../dialog.js";
import { h } from "../dom.js";
import { path, send } from "../gateway.js";

const PINNED = "Pinned: the coach cannot change or drop it";

/** Returns the line to announce. `part` is `entries`, `cues` or `marks`. */
async function correct({ session }, method, part, id, body, done) {
  const resource = path`sessions/${session}/${part}` + (id ? path`/${id}` : "");
  const answer = await send(method, resource, body);
  return answer.applied ? `${done} ${answer.id}.` : "Queued: the session's next review applies it.";
}

function pinControl(session, part, { id, pinned }) {
  const done = pinned ? "Unpinned" : "Pinned";
  const flip = () => correct(session, "PATCH", part, id, { pinned: !pinned }, done);
  return smallControl(pinned ? "Unpin" : "Pin", flip);
}

function deleteControl(session, part, id, text, [action, done] = ["Delete", "Deleted"]) {
  const submit = () => correct(session, "DELETE", part, id, undefined, done);
  const form = { title: `${action} ${id}?`, text: h("q", text), action, danger: true, submit };
  return smallControl(action, () => ask(form));
}

const contentField = (value) => field("Content", "content", { rows: 4, value, required: true });

export function addEntryControl(session, kind) {
  const form = {
    title: `Add a ${kind} entry`,
    fields: [
      contentField(""),
      checkbox(PINNED, "pinned", true),
      checkbox("A requirement: children get it, and it outlives a compaction", "requirement"),
    ],
    action: "Add",
    submit({ content, pinned, requirement }) {
      const entry = { content, kind, pinned: Boolean(pinned), requirement: Boolean(requirement) };
      return correct(session, "POST", "entries", "", entry, "Added");
    },
  };
  return h(
    "span.actions",
    smallControl("Add", () => ask(form), { "aria-label": `Add ${kind}` }),
  );
}

export function entryControls(session, entry) {
  const { id, content } = entry;
  const form = {
    title: `Edit ${id}`,
    fields: [contentField(content), checkbox(PINNED, "pinned", true)],
    action: "Save",
    submit(typed) {
      const change = { content: typed.content, pinned: Boolean(typed.pinned) };
      return correct(session, "PATCH", "entries", id, change, "Saved as");
    },
  };
  return h(
    "span.actions",
    smallControl("Edit", () => ask(form)),
    pinControl(session, "entries", entry),
    deleteControl(session, "entries", id, content),
  );
}

export function addCueControl(session) {
  const submit = (values) => correct(session, "POST", "cues", "", cueOf(values), "Armed");
  const form = { title: "Arm a cue in this session", fields: cueFields(), action: "Arm", submit };
  return h(
    "span.actions",
    smallControl("Add", () => ask(form), { "aria-label": "Add cue" }),
  );
}

export function cueControls(session, cue) {
  function submit(values) {
    const change = cueChange(cue, values);
    return change && correct(session, "PATCH", "cues", cue.id, change, "Saved as");
  }
  const form = { title: `Edit ${cue.id}`, fields: cueFields(cue), action: "Save", submit };
  return h(
    "span.actions",
    smallControl("Edit", () => ask(form)),
    pinControl(session, "cues", cue),
    deleteControl(session, "cues", cue.id, cue.text),
  );
}

export function banControl(session, { id, said }) {
  return h("span.actions", deleteControl(session, "cues", id, said.quote, ["Lift", "Lifted"]));
}

/** Pressing the mark that a reminder or an objection has takes it off. */
export function markControls(session, id, current) {
  function choice(label, mark) {
    const pressed = mark === current;
    const press = () =>
      pressed
        ? correct(session, "DELETE", "marks", id, undefined, "Unmarked")
        : correct(session, "PUT", "marks", id, { mark }, "Marked");
    return smallControl(label, press, { "aria-pressed": String(pressed) });
  }
  return h("span.actions", choice("Useful", "useful"), choice("Wrong", "wrong"));
}
