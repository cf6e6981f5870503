// What the model has cost, and what is left of today's budgets. It holds no session's content.

import { h } from "./dom.js";
import { barChart, figure } from "./figure.js";
import { get } from "./gateway.js";
import { href } from "./route.js";
import { table } from "./table.js";
import { counted, dollars, numeral, percent, total } from "./words.js";

const PERIODS = [
  ["1", "Today"],
  ["7", "7 days"],
  ["30", "30 days"],
];
const DAY_MS = 86_400_000;
const NEARLY_SPENT = 0.8;

const chosen = ({ days = "30", by = "model", tenant }) => ({ days, by, tenant });

export async function loadSpend(route) {
  const query = chosen(route);
  const [grouped, daily] = await Promise.all(
    [query.by, "day"].map((by) => get("spend", { ...query, by })),
  );
  return { ...grouped, daily: daily.rows };
}

export function spendPage(spend, route, { me }) {
  const choice = chosen(route);
  const link = (changes) => href({ page: "spend", ...choice, ...changes });
  const segments = (name, options) =>
    h(
      "p.segments",
      options.map(([value, words]) =>
        h(
          "a",
          { href: link({ [name]: value }), "aria-current": value === choice[name] && "true" },
          words,
        ),
      ),
    );
  const groupings = [
    ...["model", "policy", "day", ...(me.tenant ? [] : ["tenant"])].map((by) => [by, `By ${by}`]),
    ...spend.labels.map((key) => [`label:${key}`, `By ${key}`]),
  ];
  return h(
    "main.spend",
    h(
      "header.toolbar",
      h("h1", "Spend"),
      choice.tenant && h("a.chip", { href: link({ tenant: "" }) }, `tenant ${choice.tenant}`),
      h("div.actions", segments("days", PERIODS)),
    ),
    h(
      "div.budgets",
      totalFigure(spend),
      spend.budgets.map((budget) => budgetFigure(budget, !me.tenant && link)),
    ),
    h("div.toolbar", segments("by", groupings)),
    spend.rows.length ? spendTable(spend) : h("p.blank", "No model was called in this period."),
    spend.left_out > 0 && h("p.faint", `Left out: the ${counted(spend.left_out, "smallest row")}.`),
  );
}

const amount = (rows) => dollars(total(rows, "dollars"), !total(rows, "unpriced"));

function totalFigure({ first_day: first, last_day: last, daily }) {
  const days = Array.from(
    { length: (Date.parse(last) - Date.parse(first)) / DAY_MS + 1 },
    (_, index) => new Date(Date.parse(first) + index * DAY_MS).toISOString().slice(0, 10),
  );
  const values = days.map((day) => [day, daily.find((row) => row.day === day)?.dollars ?? 0]);
  const period = first === last ? last : `${first} to ${last}`;
  return figure(
    "Total",
    amount(daily),
    `${counted(total(daily, "calls"), "model call")}, ${period} (UTC)`,
    days.length > 1 && barChart(values, { by: "day", write: dollars }),
  );
}

/** `link`, if given, leads to one tenant's spend. */
function budgetFigure({ tenant, budget, spent, remaining }, link) {
  const name = link ? `${tenant} today` : "Today";
  const share = budget ? Math.min(spent / budget, 1) : 1;
  const note =
    budget == null ? "with no budget" : `${dollars(remaining)} left of ${dollars(budget)}`;
  const card = figure(
    name,
    dollars(spent),
    note,
    budget != null && meter(share, share >= NEARLY_SPENT),
  );
  return link ? h("a", { href: link({ tenant }), key: tenant }, card) : card;
}

const meter = (share, alarming) =>
  h("div.meter", { "aria-hidden": "true", "data-alarming": alarming, style: `--share: ${share}` });

function spendTable({ by: [by], rows, dollars: all }) {
  const [kind, key = kind] = by.split(":");
  const columns = [
    { name: key, cell: (row) => row[kind] ?? h("span.faint", `no ${key}`) },
    { name: "Share", kind: "wide", cell: (row) => meter(row.dollars / (all || 1)) },
    { name: "Of total", kind: "amount", cell: (row) => percent(row.dollars, all) },
    { name: "Calls", kind: "amount", cell: (row) => numeral(row.calls) },
    { name: "Cost", kind: "amount", cell: (row) => amount([row]) },
  ];
  return table(columns, rows);
}
