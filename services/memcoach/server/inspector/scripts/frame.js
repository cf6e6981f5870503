// What surrounds a page, or stands in for it: the top bar, the token prompt, and errors.

import { h } from "./dom.js";
import { storedToken } from "./gateway.js";
import { pageOf, tabsOf } from "./pages.js";
import { href, listHref } from "./route.js";

export const isRefusal = (problem) => problem?.status === 401 || problem?.status === 403;

export function topBar(app) {
  const { file, me, data, problem, useToken } = app;
  const state = freshness(file, data, problem);
  const signOut = { title: me && `${me.name}, ${me.role}`, onclick: () => useToken(null) };
  return h(
    "nav",
    file?.onlySession ? h("span.brand", "memcoach") : h("a.brand", { href: href({}) }, "memcoach"),
    me && h("span.tenant", me.tenant ? [h("span", "tenant "), me.tenant] : "all tenants"),
    (me || file) && !file?.onlySession && tabs(app),
    h("span.pulse", { role: "status", "data-state": state }, state),
    !file && storedToken() && !isRefusal(problem) && h("button", signOut, "Sign out"),
  );
}

function tabs(app) {
  function link(page) {
    const current = page === pageOf(app.route, app);
    // From elsewhere, the list comes back as it was left.
    const target = page.name || current ? href({ page: page.name }) : listHref();
    return h("a", { href: target, "aria-current": current && "page" }, page.tab);
  }
  return h("div.tabs", tabsOf(app).map(link));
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
  // A 403 has several causes, such as the token's role or the Host header, and names its own.
  const refusal = status === 403 ? message : tried && "That token was not accepted.";
  return h(
    "main.alone",
    h("h1", "Sign in"),
    h(
      "form",
      { onsubmit },
      h("label", { for: "token" }, "Token"),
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
    h(
      "p.faint",
      "An operator's or a finance token. It stays in this tab, and goes only to this gateway.",
    ),
  );
}
