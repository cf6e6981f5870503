// The task, and one step of the agent.

import { h } from "../dom.js";
import { badge, findQuote, passage, readable } from "../text.js";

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
export function stepView({ number, step, inferred = [] }, outcome, view) {
  const { agent = "", calls = [], observation = "", user = "", shown = [] } = step;
  const quote = quoting(view.cited, number, {
    tool: [...calls.map((call) => call.result ?? ""), observation],
    user: [user],
    inference: [agent, ...calls.map(argumentsText)],
  });
  const errorOf = (index) => inferred.find(({ call }) => call === index)?.error;
  const flags = [
    ...shown.map((id) => sightOf(id, view)),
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
      calls.map((call, index) => callView(call, errorOf(index), quote)),
      labelled("output", passage("output", observation, quote(observation))),
      inferredFailure(errorOf(undefined)),
      labelled("user", passage("words", user, quote(user))),
    ),
    outcome,
  );
}

/** Says that the agent saw what has this id, even if the log no longer has a reminder's text. */
function sightOf(id, { session, advice, link }) {
  const saw = session.replayed ? "would have seen" : "saw";
  const kind = advice.find((item) => item.id === id)?.kind;
  if (kind) return h("a.saw", link({ to: `said-${id}` }), `${saw} ${kind} ${id}`);
  return /^r\d+$/.test(id) && h("span.saw", `${saw} reminder ${id}, which was cut from the log`);
}

/** The line of output that the coach took for a failure, where the host reported none. */
function inferredFailure(error) {
  if (!error) return null;
  return h("p.flags", badge("inferred failure", "failed"), h("q.faint", readable(error)));
}

function callView(call, inferredError, quote) {
  const [given, result] = [argumentsText(call), call.result ?? ""];
  const state = call.held ? "held" : call.failed ? "failed" : null;
  return h(
    "div.call",
    { "data-tone": inferredError ? "inferred" : state },
    h(
      "div.line",
      h("span.tool", call.tool),
      passage("arguments", given, quote(given)),
      state && badge(state),
    ),
    passage("output", result, { ...quote(result), tail: call.failed }),
    inferredFailure(inferredError),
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
