// Cost, tokens and outcomes, by day and by target.

import { get } from "../api.js";
import { fill, h, region } from "../dom.js";
import {
  UNKNOWN,
  compact,
  dollars,
  duration,
  number,
  percent,
  shortDate,
  total,
  weekdayAndDate,
} from "../format.js";
import { watchLoaded } from "../live.js";
import { parameters, remember } from "../navigation.js";
import { barChart } from "../parts/chart.js";
import { card, empty, segments, table } from "../parts/widgets.js";
import { t } from "../words.js";

const SPANS = ["7", "30", "90"];
const COLOURS = 8;

const cost = (row) => row.cost_usd;
const attempts = (row) => row.attempts;
const succeeded = (row) => row.succeeded;
const tokens = (row) => total([row.input_tokens, row.output_tokens], (amount) => amount);
const interrupted = (row) => row.interrupted;
const failed = (row) => row.attempts - row.succeeded - row.interrupted;
const successRate = (rows) =>
  percent(total(rows, succeeded) / (total(rows, succeeded) + total(rows, failed)));
/** Whether a model did work there whose cost nobody reported. */
const lacksCost = (row) => row.uncosted > 0 || (row.cost_usd == null && row.first_output_seconds != null);
const noon = (day) => new Date(`${day}T12:00`);

function costOf(rows) {
  const known = total(rows, cost);
  if (known == null) return t("Unknown");
  return rows.some(lacksCost) ? `≥ ${dollars(known)}` : dollars(known);
}

function lastDays(count, rows) {
  // The worker's calendar can be a day ahead of the browser's.
  const last = new Date(Math.max(Date.now(), noon(rows.at(-1).day)));
  return Array.from(
    { length: count },
    (_, index) => new Date(last.getFullYear(), last.getMonth(), last.getDate() - count + 1 + index, 12),
  );
}

/** A table of `groups`, each a name and its rows. */
function figures(title, groups) {
  const columns = [
    [t("Cost"), costOf],
    [t("Attempts"), (rows) => number(total(rows, attempts))],
    [t("Failed"), (rows) => number(total(rows, failed))],
    [t("Success"), successRate],
    [t("First output"), meanWait],
    [t("Tokens in"), (rows) => compact(total(rows, (row) => row.input_tokens))],
    [t("Tokens out"), (rows) => compact(total(rows, (row) => row.output_tokens))],
  ];
  return table(
    [title, ...columns.map(([name]) => name)],
    groups.map(([name, rows]) => [name, ...columns.map(([, figure]) => figure(rows))]),
  );
}

function meanWait(rows) {
  const timed = rows.filter((row) => row.first_output_seconds != null);
  const waited = total(timed, (row) => row.first_output_seconds * row.attempts);
  return timed.length ? duration(waited / total(timed, attempts)) : UNKNOWN;
}

function report(rows, span) {
  if (!rows.length)
    return h(
      ".card",
      empty(
        "chart",
        t("Nothing has run in this time"),
        t("Cost, tokens and outcomes appear here after the first attempt."),
      ),
    );
  const days = lastDays(span, rows);
  const targets = [...Map.groupBy(rows, (row) => row.target)].sort(([a], [b]) => a.localeCompare(b));
  const colour = (index) => `series-${index % COLOURS}`;
  const daily = (some, amountOf) =>
    days.map((day) =>
      total(
        some.filter((row) => +noon(row.day) === +day),
        amountOf,
      ),
    );
  const byTarget = (amountOf) =>
    targets
      .map(([name, own], index) => ({ name, colour: colour(index), amounts: daily(own, amountOf) }))
      .filter(({ amounts }) => amounts.some(Boolean));
  const outcomes = [
    { name: t("Succeeded"), colour: "succeeded", amounts: daily(rows, succeeded) },
    { name: t("Failed"), colour: "failed", amounts: daily(rows, failed) },
    { name: t("Steered or cancelled"), colour: "cancelled", amounts: daily(rows, interrupted) },
  ];
  const figure = (name, value) => card(name, h(".figure", h("strong", value)));
  const unknown = { name: t("Cost unknown"), days: daily(rows.filter(lacksCost), attempts) };
  const named = targets.map(([name, own], index) => [
    h(".row", h(`span.dot.${colour(index)}`), h("code", name)),
    own,
  ]);
  const dated = [...Map.groupBy(rows, (row) => row.day)].map(([day, own]) => [
    weekdayAndDate(noon(day)),
    own,
  ]);
  return [
    h(
      ".totals",
      figure(t("Cost"), costOf(rows)),
      figure(t("Tokens"), compact(total(rows, tokens))),
      figure(t("Attempts"), number(total(rows, attempts))),
      figure(t("Success"), successRate(rows)),
    ),
    card(t("Cost by day"), barChart(days, byTarget(cost), dollars, unknown)),
    h(
      ".halves",
      card(t("Tokens by day"), barChart(days, byTarget(tokens), compact)),
      card(t("Attempts by day"), barChart(days, outcomes, number)),
    ),
    card(
      t("By target"),
      figures(t("Target"), named),
      h(
        "small",
        t(
          "Not every CLI reports tokens or cost. A dash is unknown, and ≥ marks a cost that is only partly known.",
        ),
      ),
    ),
    card(t("By day"), figures(t("Day"), dated.reverse())),
  ];
}

function quotaCard(quota) {
  const meter = (name, value) =>
    value != null &&
    h(
      "label.field",
      h("span.row.spread", name, h("span", percent(value / 100))),
      h("progress", { max: 100, value }),
    );
  return card(
    t("Cursor's quota"),
    h(
      ".fields",
      meter(t("Whole plan"), quota.percent_used),
      meter(t("Auto"), quota.auto_percent_used),
      meter("API", quota.api_percent_used),
    ),
    quota.cycle_end && h("small", t("Renews on {date}.", { date: shortDate(quota.cycle_end) })),
  );
}

export function page({ signal }) {
  const content = region(".stack", report);
  const quota = h("div");
  let showing;

  function choose(days) {
    remember({ days });
    showing?.abort();
    showing = new AbortController();
    const current = AbortSignal.any([signal, showing.signal]);
    watchLoaded(
      () => get("/usage", { days }, current),
      (rows) => content.show(rows, Number(days)),
      current,
    );
  }

  const span = SPANS.find((days) => days === parameters().days) ?? "30";
  choose(span);
  get("/quota", {}, signal).then(
    (used) => fill(quota, used && quotaCard(used)),
    (error) => error.offline || fill(quota, card(t("Cursor's quota"), h("p.bad", error.message))),
  );
  const spans = Object.fromEntries(SPANS.map((count) => [count, t("{count} days", { count })]));
  return [
    h(".row.spread", h("h1", t("Usage")), segments("days", t("Period"), spans, span, choose)),
    quota,
    content,
  ];
}
