// The experiments page. The gateway does the statistics and words the findings.

import { h } from "./dom.js";
import { intervalChart } from "./intervals.js";
import { href } from "./route.js";
import { table } from "./table.js";
import { badge } from "./text.js";
import { dollars, fixed, numeral, percent } from "./words.js";

const FINDINGS = {
  better: ["better", "shown"],
  worse: ["worse", "failed"],
  no_difference: ["no difference"],
  pending: ["pending", "waiting"],
  undecided: ["no verdict", "waiting"],
};

export function liftPage({ experiments, reports, planned }) {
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
    planned && !experiments.includes(planned)
      ? h(
          reports.length ? "p.faint" : "p.blank",
          ["The experiment ", h("strong", planned), " is set, and no session has joined it yet. "],
          "New sessions will, unless they name a policy.",
        )
      : !reports.length &&
          h(
            "p.blank",
            "No results yet. Sessions are counted while the workers' settings have an ",
            [h("code", "[experiment]"), ", and scored by ", h("code", "finish(score=…)"), "."],
          ),
    reports.map(reportView),
  );
}

function reportView(report) {
  const { experiment, shadow, arms, notes, warnings, periods } = report;
  const write = scoreWriter(report);
  return h(
    "article.report",
    { key: `${shadow}` },
    h("header.flags", h("h2", experiment), shadow && badge("in shadow", "shadow")),
    h(
      "ul.cautions",
      { "aria-label": "Warnings" },
      warnings.map((warning) => h("li", warning)),
    ),
    h(
      "ul.findings",
      arms.filter((arm) => arm.comparison).map((arm) => findingView(arm, shadow)),
    ),
    h(
      "div.charts",
      arms.some((arm) => arm.success) && successChart(report, write),
      arms.some((arm) => differenceOf(arm, report)) && differenceChart(report, write),
    ),
    armTable(arms, write),
    periods.length > 1 && periodTable(periods, write),
    h(
      "ul.faint.caveats",
      notes.map((note) => h("li", note)),
    ),
  );
}

/** Scores from 0 to 1 are percentages, and their differences points, as in `writing.py`. */
function scoreWriter({ worst, best, binary }) {
  const share = worst === 0 && best === 1;
  const significant = (value, signDisplay) =>
    Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3, signDisplay });
  const writer = (signDisplay, unit) => (value) =>
    share ? fixed(100 * value, 1, signDisplay) + unit : significant(value, signDisplay);
  return {
    name: binary ? "Success" : "Mean score",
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

function successChart({ arms }, write) {
  return intervalChart({
    title: write.name,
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

/** None is shown against an arm with no score at all. */
const differenceOf = (arm, { arms: [control] }) =>
  arm.success && control.success && arm.comparison?.difference;

function differenceChart(report, write) {
  return intervalChart({
    title: "Difference from the control",
    note: write.unit,
    write: write.change,
    around: 0,
    rows: report.arms.map((arm) => ({
      name: arm.arm,
      estimate: differenceOf(arm, report),
      tone: !report.shadow && arm.comparison?.finding,
      blank: arm.control ? "the control" : "nothing to compare",
    })),
  });
}

function armTable(arms, write) {
  const tenths = (value) => fixed(value, 1);
  const cost = (value, arm) => dollars(value, arm.priced);
  const anyHas = (field) => arms.some((arm) => arm[field]);
  const columns = [
    { name: "Arm", cell: ({ arm, control }) => [arm, " ", control && badge("control")] },
    figureColumn("Sessions", "sessions", numeral),
    figureColumn("Scored", "scored", numeral),
    figureColumn("No score", "unscored", numeral),
    figureColumn("Abandoned", "abandoned", numeral),
    figureColumn("Running", "running", numeral),
    anyHas("muted") && figureColumn("Muted", "muted", numeral),
    figureColumn("If scored", "success_if_scored", write.score),
    figureColumn("Steps", "steps", tenths),
    anyHas("degraded_share") && figureColumn("Degraded", "degraded_share", shareAsPercent),
    figureColumn("Reminders", "reminders", tenths),
    figureColumn("Cost each", "cost_per_session", cost),
    figureColumn("Cost", "cost", cost),
  ];
  return h("section.arms", { "aria-label": "Arms" }, table(columns, arms, (arm) => arm.arm));
}

function periodTable(periods, write) {
  const moment = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");
  const columns = [
    { name: "Period from", cell: (row) => `${moment(row.started_at)} UTC` },
    { name: "Arm", cell: (row) => row.arm },
    figureColumn("Weight", "share", shareAsPercent),
    figureColumn("Sessions", "sessions", numeral),
    figureColumn(write.name, "success", write.score),
  ];
  const rows = periods.flatMap(({ started_at, arms }) => arms.map((arm) => ({ started_at, ...arm })));
  return h("section.arms", { "aria-label": "Periods" }, table(columns, rows));
}

const shareAsPercent = (share) => percent(share, 1);

const figureColumn = (name, field, write) => ({
  name,
  kind: "amount",
  cell: (row) => (row[field] == null ? "–" : write(row[field], row)),
});
