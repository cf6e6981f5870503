// How numbers, times and codes are written. The commands write numbers alike (`wire/numbers.py`).

export const CAUSES = new Map(
  Object.entries(JSON.parse(document.getElementById("causes").textContent)),
);
const LEAST_DOLLARS = 0.0001;
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const numeral = (value) => whole.format(value);

export function fixed(value, places, signDisplay = "negative") {
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  return Number(value.toFixed(places)).toLocaleString("en", { ...digits, signDisplay });
}

export const counted = (count, noun) => `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;

export const total = (items, field) => items.reduce((sum, item) => sum + (item[field] ?? 0), 0);

export const stepRange = (first, last) =>
  first < last ? `steps ${first}–${last}` : `step ${last}`;

export const causeWords = (cause) => CAUSES.get(cause) ?? cause;

export const stepName = (number) => (number > 0 ? `step ${number}` : "the task");

// Unless `priced`, the amount leaves out calls whose cost is unknown.
export function dollars(amount, priced = true) {
  if (!priced) return amount ? `${dollars(amount)} + unknown` : "unknown";
  if (amount > 0 && amount < LEAST_DOLLARS) return `<${dollars(LEAST_DOLLARS)}`;
  // One review can cost less than a cent.
  return `$${fixed(amount, amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

export function percent(part, all) {
  if (!all) return "–";
  const share = (100 * part) / all;
  return share > 0 && share < 0.05 ? "<0.1%" : `${Number(share.toFixed(1))}%`;
}

export function duration(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / size)} ${unit}`;
}

/** `time` is in seconds since 1970. It is written in the reader's time zone. */
export const moment = (time) =>
  new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

const PAST = new Map(
  Object.entries({
    add: "added",
    change: "changed",
    correct: "corrected",
    delete: "deleted",
    forget: "erased",
    mark: "marked",
    mute: "muted",
    unmute: "unmuted",
    pin: "pinned",
    unpin: "unpinned",
    refused: "was refused",
  }),
);

/** An operator's action, such as `add_entry`, as a log tells it. */
export function actionWords(action) {
  const [verb, ...rest] = action.split("_");
  return [PAST.get(verb) ?? verb, ...rest].join(" ");
}
