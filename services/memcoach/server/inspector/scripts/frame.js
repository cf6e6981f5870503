// What surrounds a page, or stands in for it: the top bar, the token prompt, and errors.

import { h } from "./dom.js";
import { storedToken } from "./gateway.js";
import { PAGES, pageOf } from "./pages.js";
import { href, listHref } from "./route.js";

export const isRefusal = (problem) => problem?.status === 401 || problem?.status === 403;

export function topBar({ file, route, data, problem, useToken }) {
  const tenant = (data?.fleet ?? data)?.tenant;
  const state = freshness(file, data, problem);
  return h(
    "nav",
    file?.onlySession ? h("span.brand", "memcoach") : h("a.brand", { href: href({}) }, "memcoach"),
    !file && tenant && h("span.faint", `tenant ${tenant}`),
    !file?.onlySession && !isRefusal(problem) && tabs(file ? [PAGES[0]] : PAGES, route),
    h("span.pulse", { role: "status", "data-state": state }, state),
    !file && storedToken() && data && h("button", { onclick: () => useToken(null) }, "Sign out"),
  );
}

function tabs(pages, route) {
  function link(page) {
    const current = page === pageOf(route);
    // From elsewhere, the list comes back as it was left.
    const target = page.name || current ? href({ page: page.name }) : listHref();
    return h("a", { href: target, "aria-current": current && "page" }, page.tab);
  }
  return h("div.tabs", pages.filter((page) => page.tab).map(link));
}

function freshness(file, data, problem) {
  if (file) return "Saved";
  if (isRefusal(problem)) return "Signed out";
  if (problem) return "Not updating";
  return data ? "Live" : "Loading";
}

/** Stands in for a page that has no data. */
export function placeholder({ problem, useToken }) {
  if (isRefusal(problem)) return tokenPrompt(problem, storedToken(), useToken);
  if (!problem) return h("main.alone", h("p.blank", "Loading…"));
  return h(
    "main.alone",
    h("div", { role: "alert" }, h("h1", problem.title), h("p", problem.message)),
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
