// Narrows and sorts the list of sessions. The route's fields are those of `GET /v1/sessions`.

import { ask, control, field, linesOf } from "../dialog.js";
import { h } from "../dom.js";
import { get } from "../gateway.js";
import { amendRoute, goTo, href } from "../route.js";
import { CAUSES, causeWords } from "../words.js";

const FILTERS = ["trouble", "state", "label", "scope", "policy", "degraded"];
const VIEWS = [
  ["All", {}],
  ["In trouble", { trouble: "true" }],
  ["Open", { state: "open" }],
  ["Finished", { state: "finished" }],
];
const SORTS = [
  ["active desc", "Latest first"],
  ["active asc", "Longest idle"],
  ["steps desc", "Most steps"],
  ["steps asc", "Fewest steps"],
  ["reminders desc", "Most reminders"],
  ["reminders asc", "Fewest reminders"],
  ["cost desc", "Highest cost"],
  ["cost asc", "Lowest cost"],
];
const DEGRADING = /^(over_budget|busy|model_.*|no_model|unknown_policy|recovered|internal_error)$/;

export const isFiltered = (route) => FILTERS.some((name) => route[name]?.length);

export function listQuery(route) {
  const names = [...FILTERS, "q", "sort", "order", "cursor"];
  return Object.fromEntries(names.map((name) => [name, route[name]]));
}

// A cursor is a place in one list only.
const changed = (route, changes) => ({ ...route, cursor: "", to: "", ...changes });

/** The link that adds a filter. Of two labels with one key, the new one stays. */
export function narrowedTo(route, { label: added = [], ...filter }) {
  const byKey = new Map([...route.label, ...added].map((pair) => [pair.split("=")[0], pair]));
  return href(changed(route, { ...filter, label: [...byKey.values()] }));
}

/** For a table's heading. A second click turns the order round. */
export function sortingBy(route, sort) {
  const [current, ascending] = [(route.sort || "active") === sort, route.order === "asc"];
  // The column shows the idle time, which is least for the latest active.
  const rising = ascending !== (sort === "active");
  return {
    href: href(changed(route, { sort, order: current && !ascending ? "asc" : "" })),
    order: current && (rising ? "ascending" : "descending"),
  };
}

export function searchBox(route) {
  return h("input", {
    id: "search",
    type: "search",
    value: route.q ?? "",
    maxlength: 200,
    placeholder: "Search by id",
    "aria-label": "Search by id",
    "aria-keyshortcuts": "/",
    autocomplete: "off",
    oninput: ({ target }) => amendRoute({ q: target.value, cursor: "" }),
  });
}

export function filterBar(route, actions) {
  function view([words, given]) {
    const wanted = { trouble: "", state: "", ...given };
    const current = Object.entries(wanted).every(([name, value]) => (route[name] ?? "") === value);
    return h("a", { href: href(changed(route, wanted)), "aria-current": current && "true" }, words);
  }
  return h(
    "div.toolbar",
    h("p.segments", VIEWS.map(view)),
    control("Filter…", () => askForFilters(route)),
    sortChoice(route),
    chips(route),
    h("p.actions", actions),
  );
}

/** Stands in for the table's headings where rows are cards. */
function sortChoice(route) {
  function onchange({ target }) {
    const [sort, order] = target.value.split(" ");
    goTo(changed(route, { sort, order }));
  }
  const current = `${route.sort || "active"} ${route.order || "desc"}`;
  const option = ([value, words]) => h("option", { value, selected: value === current }, words);
  return h(
    "select",
    { id: "sort", key: current, "aria-label": "Sort", onchange },
    SORTS.map(option),
  );
}

function chips(route) {
  const { label, scope, policy, degraded } = route;
  const chip = (words, without) =>
    h("a.chip", { href: href(changed(route, without)), title: "Remove this filter" }, words);
  return [
    label.map((pair) => chip(pair, { label: label.filter((other) => other !== pair) })),
    scope && chip(`scope ${scope}`, { scope: "" }),
    policy && chip(`policy ${policy}`, { policy: "" }),
    degraded && chip(`degraded: ${causeWords(degraded)}`, { degraded: "" }),
  ];
}

function askForFilters(route) {
  const causes = [...CAUSES].filter(([cause]) => DEGRADING.test(cause));
  ask({
    title: "Filter sessions",
    fields: [
      field("Labels", "label", {
        rows: 2,
        value: route.label.join("\n"),
        placeholder: "user=u7",
        hint: "One KEY=VALUE a line. All must match.",
      }),
      field("Scope", "scope", { value: route.scope ?? "" }),
      field("Policy", "policy", { value: route.policy ?? "" }),
      field("Degraded", "degraded", {
        value: route.degraded,
        options: [["", "or not"], ["any", "for any cause"], ...causes],
      }),
    ],
    action: "Apply",
    async submit({ label, scope, policy, degraded }) {
      const filters = {
        label: linesOf(label),
        scope: scope.trim(),
        policy: policy.trim(),
        degraded,
      };
      // The gateway says what is wrong with them while the form is still open.
      await get("sessions", { ...filters, limit: 1 });
      goTo(changed(route, filters));
    },
  });
}
