// A cue, whether a session's or a standing one: what it matches, and its form.

import { field, linesOf } from "./dialog.js";
import { h } from "./dom.js";

const ANY_TOOL = "*";

export const isStanding = (id) => /^s\d/.test(id);

export function matcher({ tool, program, contains = [] }) {
  return h(
    "p.faint",
    "Before ",
    tool === ANY_TOOL ? "any call" : h("code", tool),
    program && [" runs ", h("code", program)],
    contains.map((literal, index) => [index ? " and " : " with ", h("code", literal)]),
  );
}

export function matcherFields({ tool = ANY_TOOL, contains = [] }, toolHint) {
  return [
    field("Tool", "tool", { value: tool === ANY_TOOL ? "" : tool, hint: toolHint }),
    field("Arguments contain", "contains", {
      rows: 2,
      value: contains.join("\n"),
      placeholder: "DROP TABLE",
      hint: "One string a line. A call must hold them all, in any case.",
    }),
  ];
}

export function cueFields(cue = {}) {
  return [
    field("Warning", "text", { rows: 3, value: cue.text ?? "", required: true, maxlength: 600 }),
    matcherFields(cue, "Leave it empty for any tool."),
  ];
}

export const cueOf = ({ text, tool, contains }) => ({
  text,
  tool: tool.trim() || ANY_TOOL,
  contains: linesOf(contains),
});

/** Only what was changed: a new text drops a cue's evidence, and new strings its program. */
export function cueChange(old, values) {
  const typed = cueOf(values);
  const differs = (name) => String(typed[name]) !== String(old[name] ?? "");
  const names = Object.keys(typed).filter(differs);
  // The gateway takes "any tool" only together with the strings to look for.
  if (names.includes("tool") && typed.tool === ANY_TOOL) names.push("contains");
  return names.length ? Object.fromEntries(names.map((name) => [name, typed[name]])) : null;
}
