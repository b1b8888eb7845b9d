// Numbers, times and the API's names, as people read them.

import { h } from "./dom.js";
import { formatter, grouped, t } from "./words.js";

export const UNKNOWN = "–";

const abridged = formatter(Intl.NumberFormat, { notation: "compact" });
const dayAndMonth = formatter(Intl.DateTimeFormat, { month: "short", day: "numeric" });
const dateAndTime = formatter(Intl.DateTimeFormat, { dateStyle: "medium", timeStyle: "medium" });

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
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
  if (first < 0) return t("{s} s", { s: Math.max(0, Math.round(seconds * 10) / 10) });
  return parts
    .slice(first, first + 2)
    .filter(([amount]) => amount)
    .map(([, text]) => text)
    .join(" ");
}

export const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;
export const number = (amount) => (amount == null ? UNKNOWN : grouped(amount));
export const compact = (amount) => (amount == null ? UNKNOWN : abridged(amount));
export const percent = (share) => (Number.isFinite(share) ? `${Math.round(share * 100)}%` : UNKNOWN);
export const dollars = (usd) => (usd == null ? UNKNOWN : `$${usd.toFixed(usd && usd < 0.01 ? 4 : 2)}`);
export const timeOfDay = (moment) => new Date(moment).toTimeString().slice(0, 8);
export const shortDate = (moment) => dayAndMonth(new Date(moment));
export const folderName = (path) => path.split("/").at(-1) || path;

/** The sum of what is known, or null if nothing is. */
export function total(items, amountOf) {
  const known = items.map(amountOf).filter((amount) => amount != null);
  return known.length ? known.reduce((sum, amount) => sum + amount) : null;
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
