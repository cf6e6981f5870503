// An operator adds, corrects, pins and forgets lessons.

import { matcherFields } from "../cue.js";
import { ask, checkbox, control, field, linesOf, smallControl } from "../dialog.js";
import { h } from "../dom.js";
import { path, send, withQuery } from "../gateway.js";
import { goTo } from "../route.js";

const textField = (attributes) => field("Lesson", "text", { rows: 3, ...attributes });

/** With no scope on show, the form asks for one. */
export function addControl(shownScope) {
  async function submit({ scope = shownScope, text, tool, contains, pinned }) {
    const cue = { tool: tool.trim(), contains: linesOf(contains) };
    if (cue.contains.length && !cue.tool)
      throw new Error("Name the tool that takes those arguments.");
    const lesson = { text, cue: cue.tool ? cue : null, pinned: Boolean(pinned) };
    const added = await send("POST", withQuery("lessons", { scope }), lesson);
    goTo({ page: "lessons", scope, to: `lesson-${added.id}` });
    return "Added the lesson.";
  }
  const fields = [
    !shownScope && field("Scope", "scope", { required: true }),
    textField({ required: true, hint: "Later sessions of the scope are told this as they open." }),
    matcherFields({}, "To warn before a call as well, name its tool."),
    checkbox("Pinned: told before the others", "pinned"),
  ];
  const form = { title: "Add a lesson", fields, action: "Add", submit };
  return control("Add lesson", () => ask(form), { kind: "primary" });
}

export function lessonControls({ id, kind, text, proposed, pinned }, scope) {
  const resource = withQuery(path`lessons/${id}`, { scope });
  const learned = kind !== "added";
  const correction = {
    title: "Correct the lesson",
    fields: textField({
      value: text || proposed,
      required: !learned,
      hint: learned && "Leave it empty to go back to what was learned.",
    }),
    action: "Save",
    submit: (typed) =>
      send("PATCH", resource, { text: typed.text.trim() }).then(() => "Saved the lesson."),
  };
  const forgetting = {
    title: "Forget this lesson?",
    text: [h("q", text || proposed), learned && " A session that meets it will teach it again."],
    action: "Forget",
    danger: true,
    submit: () => send("DELETE", resource).then(() => "Forgot the lesson."),
  };
  async function flip() {
    await send("PATCH", resource, { pinned: !pinned });
    return `${pinned ? "Unpinned" : "Pinned"} the lesson.`;
  }
  return h(
    "p.actions",
    smallControl("Correct", () => ask(correction)),
    smallControl(pinned ? "Unpin" : "Pin", flip),
    smallControl("Forget", () => ask(forgetting)),
  );
}
