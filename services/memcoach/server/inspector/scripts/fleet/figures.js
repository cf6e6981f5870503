// A tenant's figures: now, and over the last day.

import { h } from "../dom.js";
import { barChart, figure } from "../figure.js";
import { counted, dollars, duration, numeral, percent, total } from "../words.js";

export function fleetFigures({ sessions, live, due, leased, oldest_due_seconds: oldest, hours }) {
  const [steps, verdicts, reminders, degraded, cost] = [
    "steps",
    "verdicts",
    "reminders",
    "degraded",
    "cost",
  ].map((field) => total(hours, field));
  const priced = hours.every((hour) => hour.priced);
  const spend = (amount) => dollars(amount, priced);
  const waited = due ? `oldest ${duration(oldest)}, ` : "";
  const chart = (field, write) => hourlyBars(hours, field, write);
  return h(
    "div.figures",
    h(
      "section",
      { "aria-label": "Now" },
      h("h2", "Now"),
      figure("Live sessions", numeral(live), `of ${numeral(sessions)} kept`),
      figure("Backlog", numeral(due), `${waited}${numeral(leased)} in review`),
    ),
    h(
      "section",
      { "aria-label": "Last 24 hours" },
      h("h2", "Last 24 hours"),
      figure("Steps", numeral(steps), counted(verdicts, "verdict"), chart("steps", numeral)),
      figure(
        "Reminder rate",
        percent(reminders, steps),
        `${numeral(reminders)} in ${counted(steps, "step")}`,
        chart("reminders", numeral),
      ),
      figure(
        "Degraded",
        percent(degraded, verdicts),
        `${numeral(degraded)} of ${counted(verdicts, "verdict")}`,
        chart("degraded", numeral),
      ),
      figure("Spend", spend(cost), "on the model", chart("cost", spend)),
    ),
  );
}

function hourlyBars(hours, field, write) {
  const clock = (hour) => new Date(hour * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const values = hours.map((hour) => [clock(hour.hour), hour[field]]);
  return barChart(values, { by: "hour", field, write });
}
