// How an operator changes things: a form in a dialog, or one click. Either way a line says what
// came of it, and the page loads again.

import { h, patch } from "./dom.js";

export const CHANGED = "changed";
const TOAST_MS = 6_000;

let toastTimer;

/**
 * Opens a form. `submit(values)` gets its fields by name, and may return a line to announce. If it
 * throws, the form stays open as it was typed, and says why.
 */
export function ask({ title, text, fields, action, danger, submit }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-label", title);
  dialog.onclose = () => dialog.remove();

  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target));
    draw({ busy: true });
    try {
      announce(await submit(values));
      dialog.close();
    } catch (problem) {
      draw({ problem });
    }
  }

  function draw({ busy, problem }) {
    const cancel = { type: "button", autofocus: danger, onclick: () => dialog.close() };
    const form = h(
      "form",
      { onsubmit },
      h("h2", title),
      text && h("p", text),
      fields,
      problem && h("p.refusal", { role: "alert" }, problem.message),
      h(
        "footer",
        h("button", cancel, "Cancel"),
        h(danger ? "button.primary.danger" : "button.primary", { disabled: busy }, action),
      ),
    );
    patch(dialog, form);
  }

  draw({});
  dialog.showModal();
}

/** A button. `work` opens a dialog, or makes a change and returns a line to announce. */
export function control(label, work, { kind, ...attributes } = {}) {
  async function onclick() {
    try {
      const said = await work();
      if (said) announce(said);
    } catch (problem) {
      announce(`${problem.title}. ${problem.message}`, "failed");
    }
  }
  return h(kind ? `button.${kind}` : "button", { ...attributes, onclick }, label);
}

export const smallControl = (label, work, attributes) =>
  control(label, work, { kind: "small", ...attributes });

/** A labelled input. `options` make it a choice among pairs of a value and its words. */
export function field(label, name, { hint, options, ...attributes } = {}) {
  const option = ([value, words]) =>
    h("option", { value, selected: value === attributes.value }, words);
  const id = `field-${name}`;
  const input = options
    ? h("select", { id, name }, options.map(option))
    : h(attributes.rows ? "textarea" : "input", { id, name, autocomplete: "off", ...attributes });
  return h("div.field", h("label", { for: id }, label), input, hint && h("p.faint", hint));
}

export function checkbox(label, name, checked) {
  return h("label.check", h("input", { type: "checkbox", name, checked }), label);
}

/** The lines of a text area that are not blank. */
export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function announce(said, tone = "") {
  if (!said) return;
  const toast = document.getElementById("toast");
  toast.textContent = said;
  toast.dataset.tone = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
  dispatchEvent(new Event(CHANGED));
}
