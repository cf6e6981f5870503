// The cues that stand in all of a tenant's sessions.

import { cueChange, cueFields, cueOf, matcher } from "./cue.js";
import { ask, control, smallControl } from "./dialog.js";
import { h } from "./dom.js";
import { path, send } from "./gateway.js";
import { prose } from "./text.js";

export function standingPage({ cues }) {
  return h(
    "main.narrow",
    h(
      "header.toolbar",
      h("h1", "Standing cues"),
      h("p.actions", control("Add cue", add, { kind: "primary" })),
    ),
    h(
      "p.lede",
      "Each warns every agent of this tenant before a matching call. ",
      "A cue advises, and is no security boundary.",
    ),
    cues.length ? h("ul.stack", cues.map(cueCard)) : h("p.blank", "No standing cues."),
  );
}

function cueCard(cue) {
  return h(
    "li.card",
    { id: `cue-${cue.id}` },
    h(
      "header.flags",
      h("span.id", cue.id),
      h("span.faint", `by ${cue.author}`),
      h(
        "p.actions",
        smallControl("Edit", () => edit(cue)),
        smallControl("Delete", () => remove(cue)),
      ),
    ),
    h("p.said", prose(cue.text)),
    matcher(cue),
  );
}

function add() {
  ask({
    title: "Add a standing cue",
    fields: cueFields(),
    action: "Add",
    submit: (values) => send("POST", "cues", cueOf(values)).then(({ id }) => `Added cue ${id}.`),
  });
}

function edit(cue) {
  ask({
    title: `Edit cue ${cue.id}`,
    fields: cueFields(cue),
    action: "Save",
    async submit(values) {
      const change = cueChange(cue, values);
      return change && `Saved as ${(await send("PATCH", path`cues/${cue.id}`, change)).id}.`;
    },
  });
}

function remove({ id, text }) {
  ask({
    title: `Delete cue ${id}?`,
    text: h("q", text),
    action: "Delete",
    danger: true,
    submit: () => send("DELETE", path`cues/${id}`).then(() => `Deleted cue ${id}.`),
  });
}
