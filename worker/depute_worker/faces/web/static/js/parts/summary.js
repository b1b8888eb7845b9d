// A job in few words: its badge, what it is doing, and its row in a list.

import { h } from "../dom.js";
import {
  cause,
  clock,
  dollars,
  duration,
  folderName,
  number,
  reviewNames,
  secondsBetween,
  stateNames,
} from "../format.js";
import { cautionNames, notLandedNames } from "../reasons.js";
import { whyItWaits } from "../waiting.js";
import { t, told } from "../words.js";
import { icon } from "./icons.js";

export const needsPerson = (job) => job.state === "running" && (job.questions.length > 0 || job.stalled);
export const targetOf = (job) => job.attempts.at(-1)?.target ?? job.chain[0];

/** It changed nothing, so its answer is all there is. That may be a question. */
export const isAnswer = (job) =>
  job.state === "succeeded" && !job.review && job.size?.files === 0 && !job.dismissed && !job.flow;

/** Of a job or a workflow run. Only a run can be interrupted. */
export const stateBadge = (state) =>
  state === "interrupted"
    ? h("span.badge.warn", icon("alert"), t("Interrupted"))
    : h(`span.badge.${state}`, icon(state), stateNames()[state]);

export function badge(job) {
  if (job.state === "running" && job.questions.length)
    return h("span.badge.warn", icon("asking"), t("Needs you"));
  if (job.state === "queued" && job.parked_until) return h("span.badge.warn", icon("queued"), t("Parked"));
  if (job.state === "succeeded" && job.review === "pending")
    return h("span.badge.warn", icon("edit"), reviewNames().pending);
  return stateBadge(job.state);
}

export function elapsed(job) {
  if (!job.started_at) return null;
  return job.finished_at
    ? duration(secondsBetween(job.started_at, job.finished_at))
    : clock("elapsed", job.started_at);
}

/** The `text` of several questions also says how to answer them in a terminal. */
const questionOf = ({ text, parts }) => parts.map((part) => part.text).join(" ") || text;

/** What it is doing, why it waits, or why it failed. */
export function situation(job) {
  if (job.failure && job.state === "failed")
    return [h("span.bad", cause(job.failure)), h("span", told(job.failure))];
  if (job.finished_at) return null;
  if (job.questions.length) return h("span.warn", questionOf(job.questions[0]));
  if (job.waiting) return h("span", whyItWaits(job.waiting));
  const quietSince = job.last_output_at ?? job.attempts.at(-1)?.started_at;
  return [
    job.stalled && h("strong.bad", clock("silent", quietSince)),
    h("span", told({ text: job.last_action, cause: job.last_action_cause }) ?? t("No output yet")),
  ];
}

export const size = ({ added, removed }) =>
  h("span.size", h("span.good", `+${number(added)}`), h("span.bad", `−${number(removed)}`));

/** Why a result deserves a second look, if it does. */
export function doubtsAbout({ state, not_landed, cautions }) {
  const found = new Set([
    ...(state === "succeeded" ? [] : [notLandedNames().job_failed]),
    ...(not_landed ? [notLandedNames()[not_landed.reason]] : []),
    ...cautions.map(({ kind }) => cautionNames()[kind]),
  ]);
  return found.size > 0 && h("span.warn", [...found].join(" · "));
}

export const lastCheck = (job) => job.attempts.findLast((attempt) => attempt.check)?.check;

/** What to know of a result before opening it. */
function atAGlance(job) {
  if (isAnswer(job)) return h("span", t("It only answered, and changed nothing"));
  return (
    job.review === "pending" && [
      job.size && [h("span", t("{count} file|{count} files", { count: job.size.files })), size(job.size)],
      doubtsAbout(job) || h("span", lastCheck(job)?.passed ? t("Check passed") : t("No check")),
    ]
  );
}

export function jobRow(job) {
  const earlier = new Set(job.attempts.map((attempt) => attempt.target)).size - 1;
  return h(
    "a.job",
    { href: `/jobs/${job.id}` },
    badge(job),
    h(
      ".what",
      h(".title", job.title),
      h(
        ".doing",
        job.isWinner && h("strong.good", t("Winner")),
        h("span.place", icon("folder"), folderName(job.workspace)),
        situation(job) ?? atAGlance(job),
      ),
    ),
    h(
      ".who",
      h("code", { title: targetOf(job) }, targetOf(job)),
      earlier > 0 && h("small", t("after {count} failover|after {count} failovers", { count: earlier })),
    ),
    h(
      ".spent",
      h("span", elapsed(job)),
      job.usage.cost_usd != null && h("small", dollars(job.usage.cost_usd)),
    ),
    h(".when", clock("ago", job.created_at)),
  );
}

export const jobList = (jobs) => h(".card.list", jobs.map(jobRow));
