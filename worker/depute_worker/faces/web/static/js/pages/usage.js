// Cost, tokens and outcomes, by day and by target.

import { get } from "../api.js";
import { fill, h, region } from "../dom.js";
import { UNKNOWN, compact, dollars, duration, number, percent, shortDate, total } from "../format.js";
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
const successRate = (rows) => percent(total(rows, succeeded) / total(rows, attempts));
const noon = (day) => new Date(`${day}T12:00`);

function lastDays(count, rows) {
  // The worker's calendar can be a day ahead of the browser's.
  const last = new Date(Math.max(Date.now(), noon(rows.at(-1).day)));
  return Array.from(
    { length: count },
    (_, index) => new Date(last.getFullYear(), last.getMonth(), last.getDate() - count + 1 + index, 12),
  );
}

function targetRow([target, rows], colour) {
  const timed = rows.filter((row) => row.first_output_seconds != null);
  const wait = total(timed, (row) => row.first_output_seconds * row.attempts) / total(timed, attempts);
  return [
    h(".row", h(`span.dot.${colour}`), h("code", target)),
    number(total(rows, attempts)),
    successRate(rows),
    timed.length ? duration(wait) : UNKNOWN,
    compact(total(rows, (row) => row.input_tokens)),
    compact(total(rows, (row) => row.output_tokens)),
    dollars(total(rows, cost)),
  ];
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
    { name: t("Failed"), colour: "failed", amounts: daily(rows, (row) => row.attempts - row.succeeded) },
  ];
  const figure = (name, value) => card(name, h(".figure", h("strong", value)));
  const head = [
    t("Target"),
    t("Attempts"),
    t("Success"),
    t("First output"),
    t("Tokens in"),
    t("Tokens out"),
    t("Cost"),
  ];
  return [
    h(
      ".totals",
      figure(t("Cost"), dollars(total(rows, cost))),
      figure(t("Tokens"), compact(total(rows, tokens))),
      figure(t("Attempts"), number(total(rows, attempts))),
      figure(t("Success"), successRate(rows)),
    ),
    card(t("Cost by day"), barChart(days, byTarget(cost), dollars)),
    h(
      ".halves",
      card(t("Tokens by day"), barChart(days, byTarget(tokens), compact)),
      card(t("Attempts by day"), barChart(days, outcomes, number)),
    ),
    card(
      t("By target"),
      table(
        head,
        targets.map((entry, index) => targetRow(entry, colour(index))),
      ),
      h("small", t("A dash is unknown: not every CLI reports tokens or cost.")),
    ),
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
