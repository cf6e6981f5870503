// Text from a session: made readable, folded when long, with a cited quote marked.

import { h } from "./dom.js";
import { causeWords, counted } from "./words.js";

const SHORT_LINES = 3;
const SHORT_CHARS = 320;
// Enough for the longest preview. The style sheet cuts each to its height.
const PREVIEW_LINES = 6;
const PREVIEW_CHARS = 800;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f]/g;

/** Drops a terminal's colour codes, and gives other control characters a visible sign. */
export function readable(text) {
  const sign = (control) => String.fromCharCode(0x2400 + control.charCodeAt(0));
  return text.replace(TERMINAL_CODES, "").replace(CONTROLS, sign).trimEnd();
}

/** Finds a quote, forgiving case and spacing as the coach's own check does. */
export function findQuote(text, quote) {
  const longest = quote.split("…").reduce((a, b) => (b.length > a.length ? b : a));
  const letters = [...readable(longest).replace(/\s/g, "")];
  const pattern = letters
    .map((letter) => `\\u{${letter.codePointAt(0).toString(16)}}`)
    .join("\\s*");
  return pattern ? new RegExp(pattern, "iu").exec(readable(text)) : null;
}

/**
 * A text, folded if long, with `kind` as its CSS class. The preview is its start, or with `tail`
 * its end, where errors are.
 */
export function passage(kind, raw, { quote, tail } = {}) {
  const text = readable(raw);
  if (!text) return null;
  const body = h("div.text", marked(text, quote && findQuote(raw, quote)));
  const lines = text.split("\n");
  if (lines.length <= SHORT_LINES && text.length <= SHORT_CHARS) {
    return h(`div.passage.${kind}`, body);
  }
  const filled = lines.filter((line) => line.trim());
  const preview = (tail ? filled.slice(-2) : filled.slice(0, PREVIEW_LINES)).join("\n");
  const size = lines.length > 1 ? counted(lines.length, "line") : counted(text.length, "character");
  return h(
    `details.passage.${kind}`,
    h("summary", h("span.preview", preview.slice(0, PREVIEW_CHARS)), h("span.more", size)),
    body,
  );
}

function marked(text, found) {
  if (!found) return text;
  const end = found.index + found[0].length;
  return [text.slice(0, found.index), h("mark", found[0]), text.slice(end)];
}

/** The coach's own prose, in which backticks set off a command. */
export function prose(text) {
  return readable(text)
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? h("code", part) : part));
}

export const badge = (label, tone = label) => h("span.badge", { "data-tone": tone }, label);

export const degradedBadge = (cause) => badge(`degraded: ${causeWords(cause)}`, "failed");
