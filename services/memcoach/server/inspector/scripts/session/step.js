// The task, and one step of the agent.

import { h } from "../dom.js";
import { badge, findQuote, passage } from "../text.js";

export function taskView(session, view) {
  const { task, instructions } = session;
  const quote = quoting(view.cited, 0, { task: [task, instructions] });
  return h(
    "li.step",
    { id: "step-0" },
    h("span.number", "Task"),
    h(
      "div.body",
      task ? passage("words", task, quote(task)) : h("p.faint", "The session gave no task."),
      labelled("instructions", passage("words", instructions, quote(instructions))),
    ),
  );
}

/** `outcome` says what the coach made of the step, where no review has a card of its own. */
export function stepView({ number, step }, outcome, view) {
  const { agent = "", calls = [], observation = "", user = "", shown = [] } = step;
  const quote = quoting(view.cited, number, {
    tool: [...calls.map((call) => call.result ?? ""), observation],
    user: [user],
    inference: [agent, ...calls.map(argumentsText)],
  });
  const seen = view.advice.filter(({ id }) => shown.includes(id));
  const flags = [
    ...seen.map(({ id, kind }) => h("a.saw", view.link({ to: `said-${id}` }), `saw ${kind} ${id}`)),
    step.failed && badge("reply rejected", "failed"),
    step.compacted && badge("context compacted"),
  ].filter(Boolean);
  return h(
    "li.step",
    { id: `step-${number}` },
    h(
      "a.number",
      { ...view.link({ to: `step-${number}` }), "aria-label": `Step ${number}` },
      number,
    ),
    h(
      "div.body",
      flags.length > 0 && h("p.flags", flags),
      passage("words", agent, quote(agent)),
      calls.map((call) => callView(call, quote)),
      labelled("output", passage("output", observation, quote(observation))),
      labelled("user", passage("words", user, quote(user))),
    ),
    outcome,
  );
}

function callView(call, quote) {
  const [given, result] = [argumentsText(call), call.result ?? ""];
  const state = call.held ? "held" : call.failed ? "failed" : null;
  return h(
    "div.call",
    { "data-tone": state },
    h(
      "div.line",
      h("span.tool", call.tool),
      passage("arguments", given, quote(given)),
      state && badge(state),
    ),
    passage("output", result, { ...quote(result), tail: call.failed }),
  );
}

function labelled(label, content) {
  return content && h("div.line", h("span.label", label), content);
}

function argumentsText({ arguments: given }) {
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  if (given == null) return "";
  if (Object.getPrototypeOf(given) !== Object.prototype) return plain(given);
  const fields = Object.entries(given);
  if (fields.length === 1 && fields[0][0] === "command") return plain(given.command);
  const written = fields.map(([name, value]) => `${name}: ${plain(value)}`);
  return written.join(written.some((field) => /\n|.{60}/.test(field)) ? "\n" : ", ");
}

/**
 * Returns a function from a text to its `passage` options. Only the step's first text that holds
 * the cited quote gets it marked, and texts from the cited source are tried first.
 */
function quoting(cited, number, textsBySource) {
  if (!cited?.quote || (cited.step ?? 0) !== number) return () => ({});
  const { quote, source = "inference" } = cited;
  const texts = [...(textsBySource[source] ?? []), ...Object.values(textsBySource).flat()];
  const home = texts.find((text) => findQuote(text, quote));
  return (text) => (text === home ? { quote } : {});
}
