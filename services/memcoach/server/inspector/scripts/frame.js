// What surrounds a page, or stands in for it: the top bar, the token prompt, and errors.

import { h } from "./dom.js";
import { href } from "./route.js";

export const isRefusal = (problem) => problem?.status === 401 || problem?.status === 403;

export function topBar({ source, data, problem, useToken }) {
  const tenant = (data?.session ?? data?.fleet ?? data?.lift)?.tenant;
  const state = freshness(source, data, problem);
  return h(
    "nav",
    h(source.single ? "span.brand" : "a.brand", { href: !source.single && href({}) }, "memcoach"),
    source.live && tenant && h("span.faint", `tenant ${tenant}`),
    (data?.session || data?.lift) && !source.single && h("a", { href: href({}) }, "All sessions"),
    data?.fleet && h("a", { href: href({ page: "lift" }) }, "Experiments"),
    h("span.pulse", { role: "status", "data-state": state }, state),
    source.token && data && h("button", { onclick: () => useToken(null) }, "Forget token"),
  );
}

function freshness(source, data, problem) {
  if (!source.live) return "Saved";
  if (isRefusal(problem)) return "Signed out";
  if (problem) return "Not updating";
  return data ? "Live" : "Loading";
}

/** Stands in for a page that has no data. */
export function placeholder({ source, problem, useToken }) {
  if (isRefusal(problem)) return tokenPrompt(problem, source.token, useToken);
  if (!problem) return h("main.alone", h("p.blank", "Loading…"));
  return h(
    "main.alone",
    h("div", { role: "alert" }, h("h1", problem.title), h("p", problem.message)),
    h("a", { href: href({}) }, "All sessions"),
  );
}

/** Sits over a page whose data is no longer fresh. */
export function staleNotice({ title, message }) {
  return h(
    "p.stale",
    { role: "alert" },
    h("strong", title),
    ` ${message} This is what it last said.`,
  );
}

function tokenPrompt({ status, message }, tried, useToken) {
  function onsubmit(event) {
    event.preventDefault();
    useToken(event.target.elements.token.value.trim());
    event.target.reset();
  }
  // With no token sent, a 403 has another cause, such as the Host header, and the gateway names it.
  const forbidden = tried ? "An operator's token is needed. That one is an agent's." : message;
  const refusal = status === 403 ? forbidden : tried && "That token was not accepted.";
  return h(
    "main.alone",
    h("h1", "Sign in"),
    h(
      "form",
      { onsubmit },
      h("label", { for: "token" }, "Operator's token"),
      h("input", {
        id: "token",
        type: "password",
        required: true,
        // Anything else cannot be sent in a header.
        pattern: "\\s*[!-~]+\\s*",
        title: "A token is ASCII, with no spaces.",
        autocomplete: "off",
        autofocus: true,
      }),
      h("button", "Sign in"),
    ),
    refusal && h("p.refusal", { role: "alert" }, refusal),
    h("p.faint", "The token stays in this tab, and goes only to this gateway."),
  );
}
