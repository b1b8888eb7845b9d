// Numbers, times and the API's names, as people read them.

import { h } from "./dom.js";
import { formatter, grouped, t } from "./words.js";

export const UNKNOWN = "–";

const rounders = {};
const dayAndMonth = formatter(Intl.DateTimeFormat, { month: "short", day: "numeric" });
const dayOfWeek = formatter(Intl.DateTimeFormat, { weekday: "short", month: "short", day: "numeric" });
const dateAndTime = formatter(Intl.DateTimeFormat, { dateStyle: "medium", timeStyle: "medium" });

/** As the command line rounds: the number's exact value, with a half going to the even side. */
function rounded(amount, places = 0) {
  const options = { minimumFractionDigits: places, maximumFractionDigits: places, useGrouping: false };
  rounders[places] ??= new Intl.NumberFormat("en", { ...options, roundingMode: "halfEven" });
  return rounders[places].format(amount.toFixed(100));
}

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.095) return t("{ms} ms", { ms: rounded(seconds * 1000) });
  if (seconds < 9.95) return t("{s} s", { s: Number(rounded(Math.max(0, seconds), 1)) });
  const whole = Number(rounded(seconds));
  const [s, m, hours, d] = [
    whole % 60,
    Math.floor(whole / 60) % 60,
    Math.floor(whole / 3600) % 24,
    Math.floor(whole / 86400),
  ];
  const parts = [
    [d, t("{d} d", { d })],
    [hours, t("{hours} h", { hours })],
    [m, t("{m} min", { m })],
    [s, t("{s} s", { s })],
  ];
  const first = parts.findIndex(([amount]) => amount);
  return parts
    .slice(first, first + 2)
    .filter(([amount]) => amount)
    .map(([, text]) => text)
    .join(" ");
}

export const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;
export const number = (amount) => (amount == null ? UNKNOWN : grouped(amount));
export const percent = (share) => (Number.isFinite(share) ? `${rounded(share * 100)}%` : UNKNOWN);
export const dollars = (usd) => (usd == null ? UNKNOWN : `$${rounded(usd, usd && usd < 0.01 ? 4 : 2)}`);
export const timeOfDay = (moment) => new Date(moment).toTimeString().slice(0, 8);
export const shortDate = (moment) => dayAndMonth(new Date(moment));
export const weekdayAndDate = (moment) => dayOfWeek(new Date(moment));
export const folderName = (path) => path.split("/").at(-1) || path;

export function compact(amount) {
  if (amount == null) return UNKNOWN;
  const [unit, worth] =
    Object.entries({ G: 1e9, M: 1e6, k: 1e3 }).find(([, each]) => amount >= each * 0.9995) ?? [];
  return unit ? rounded(amount / worth, Number(amount < worth * 9.95)) + unit : String(amount);
}

/** The sum of what is known, or null if nothing is. */
export function total(items, amountOf) {
  const known = items.map(amountOf).filter((amount) => amount != null);
  return known.length ? Number(known.reduce((sum, amount) => sum + amount).toFixed(9)) : null;
}

function ago(seconds) {
  if (seconds < 60) return t("just now");
  const unit = [86400, 3600, 60].find((length) => seconds >= length);
  return t("{time} ago", { time: duration(seconds - (seconds % unit)) });
}

const CLOCKS = {
  ago,
  elapsed: (seconds) => duration(Math.floor(seconds)),
  left: (seconds) => t("{time} left", { time: duration(Math.ceil(-seconds)) }),
  silent: (seconds) => t("silent for {time}", { time: duration(Math.floor(seconds)) }),
};

function wind(element) {
  const text = CLOCKS[element.dataset.clock](secondsBetween(element.dateTime, Date.now()));
  if (element.textContent !== text) element.textContent = text;
  return element;
}

const addExactTime = ({ target }) => (target.title = dateAndTime(new Date(target.dateTime)));

/** A time that keeps itself up to date. */
export const clock = (kind, moment) =>
  wind(h("time", { datetime: moment, "data-clock": kind, onpointerenter: addExactTime }));

setInterval(() => document.querySelectorAll("[data-clock]").forEach(wind), 1000);

export const stateNames = () => ({
  running: t("Running"),
  queued: t("Queued"),
  succeeded: t("Succeeded"),
  failed: t("Failed"),
  cancelled: t("Cancelled"),
});

export const reviewNames = () => ({
  pending: t("Pending"),
  applied: t("Applied"),
  landed: t("Landed"),
  reverted: t("Reverted"),
  discarded: t("Discarded"),
});

export const modeNames = () => ({ agent: t("Agent"), edit: t("Edit"), plan: t("Plan"), ask: t("Ask") });

export function cause({ kind }) {
  const causes = {
    auth: t("Not signed in"),
    quota: t("Usage limit reached"),
    rate_limit: t("Rate limited"),
    unavailable: t("Provider unavailable"),
    unknown_model: t("Unknown model"),
    not_installed: t("Not installed"),
    unsupported: t("Skipped"),
    no_output: t("No output"),
    idle: t("Went silent"),
    timeout: t("Timed out"),
    crashed: t("Crashed"),
    empty: t("Empty answer"),
    truncated: t("Answer cut short"),
    context_overflow: t("Context too long"),
    denied: t("Denied"),
    resume_failed: t("Could not resume"),
    check_failed: t("Check failed"),
    conflict: t("It conflicts with the branch"),
    protected: t("Changed a protected file"),
    invalid_output: t("Answer does not fit the schema"),
    read_only_violation: t("Wrote in a read-only mode"),
    dependency_failed: t("An earlier job failed"),
    setup_failed: t("Set-up failed"),
    no_sandbox: t("No sandbox"),
    untrusted: t("Workspace not trusted"),
    over_budget: t("Over budget"),
    output_limit: t("Too much output"),
    steered: t("Steered"),
    cancelled: t("Cancelled"),
    lost: t("Lost"),
    internal: t("Internal error"),
  };
  return causes[kind] ?? kind.replaceAll("_", " ");
}
