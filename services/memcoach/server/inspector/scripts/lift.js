// The experiments page. The gateway does the statistics and words the findings.

import { h } from "./dom.js";
import { intervalChart } from "./intervals.js";
import { href } from "./route.js";
import { badge } from "./text.js";
import { dollars, numeral } from "./words.js";

const FINDINGS = {
  better: ["better", "shown"],
  worse: ["worse", "failed"],
  no_difference: ["no difference"],
  pending: ["pending", "waiting"],
  undecided: ["undecided", "waiting"],
};

export function liftPage({ experiments, reports }) {
  const shown = reports[0]?.experiment;
  const choice = (experiment) =>
    h(
      "a",
      { href: href({ page: "lift", experiment }), "aria-current": experiment === shown && "page" },
      experiment,
    );
  return h(
    "main.lift",
    h(
      "header.title",
      h("h1", "Experiments"),
      experiments.length > 1 && h("p.choices", experiments.map(choice)),
    ),
    reports.length
      ? reports.map(reportView)
      : h(
          "p.blank",
          ["No results yet. Set ", h("code", "[experiment]"), " in the workers' settings, "],
          ["and end sessions with ", h("code", "finish(score=…)"), "."],
        ),
  );
}

function reportView(report) {
  const { experiment, shadow, arms, notes } = report;
  const write = scoreWriter(report);
  return h(
    "article.report",
    { key: `${shadow}` },
    h("header.flags", h("h2", experiment), shadow && badge("in shadow", "shadow")),
    h(
      "ul.findings",
      arms.filter((arm) => arm.comparison).map((arm) => findingView(arm, shadow)),
    ),
    h(
      "div.charts",
      arms.some((arm) => arm.success) && successChart(report, write),
      arms.some((arm) => arm.comparison) && differenceChart(report, write),
    ),
    armTable(arms, write),
    h(
      "ul.faint.caveats",
      notes.map((note) => h("li", note)),
    ),
  );
}

/** Scores from 0 to 1 are percentages, and their differences points. */
function scoreWriter({ worst, best }) {
  const share = worst === 0 && best === 1;
  const digits = share
    ? { minimumFractionDigits: 1, maximumFractionDigits: 1 }
    : { maximumSignificantDigits: 3 };
  const writer = (signDisplay, unit) => (value) =>
    (share ? 100 * value : value).toLocaleString("en", { ...digits, signDisplay }) + unit;
  return {
    score: writer("negative", share ? "%" : ""),
    change: writer("exceptZero", ""),
    unit: share ? "in points" : "in score",
  };
}

function findingView({ arm, comparison: { finding, summary, more_sessions: more } }, shadow) {
  const differs = ["better", "worse"].includes(finding);
  const [label, tone] = differs && shadow ? ["differs", "waiting"] : FINDINGS[finding];
  const early = differs && more > 0;
  const flag = badge(early ? `${label} so far` : label, tone);
  return h("li", { key: arm }, h("strong", arm), " ", flag, " ", summary);
}

function successChart({ arms, binary }, write) {
  return intervalChart({
    title: binary ? "Success" : "Mean score",
    note: "with 95% intervals",
    write: write.score,
    rows: arms.map(({ arm, control, success }) => ({
      name: arm,
      estimate: success,
      tone: control && "control",
      blank: "no score yet",
    })),
  });
}

function differenceChart({ arms, shadow }, write) {
  return intervalChart({
    title: "Difference from the control",
    note: write.unit,
    write: write.change,
    around: 0,
    rows: arms.map(({ arm, control, comparison }) => ({
      name: arm,
      estimate: comparison?.difference,
      tone: !shadow && comparison?.finding,
      blank: control ? "the control" : "nothing to compare",
    })),
  });
}

function armTable(arms, write) {
  const tenths = (value) => value.toFixed(1);
  const cost = (value, arm) => dollars(value, arm.priced);
  const columns = [
    ["Sessions", "sessions", numeral],
    ["Scored", "scored", numeral],
    ["No score", "unscored", numeral],
    ["Abandoned", "abandoned", numeral],
    ["Running", "running", numeral],
    ["If scored", "success_if_scored", write.score],
    ["Steps", "steps", tenths],
    ["Reminders", "reminders", tenths],
    ["Cost each", "cost_per_session", cost],
    ["Cost", "cost", cost],
  ];
  const row = (arm) =>
    h(
      "tr",
      { key: arm.arm },
      h("th", { scope: "row" }, arm.arm, " ", arm.control && badge("control")),
      columns.map(([, field, as]) =>
        h("td.amount", arm[field] == null ? "–" : as(arm[field], arm)),
      ),
    );
  const headings = columns.map(([name]) => h("th.amount", { scope: "col" }, name));
  return h(
    "div.arms",
    { role: "region", "aria-label": "Arms", tabindex: 0 },
    h(
      "table",
      h("thead", h("tr", h("th", { scope: "col" }, "Arm"), headings)),
      h("tbody", arms.map(row)),
    ),
  );
}
