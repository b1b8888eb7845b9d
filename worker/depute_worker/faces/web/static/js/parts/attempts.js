// A job's attempts as a strip: each target, and what made the job move on.

import { h } from "../dom.js";
import { cause, clock, dollars, duration } from "../format.js";
import { t, told } from "../words.js";
import { icon } from "./icons.js";

function stateOf(attempt, jobState) {
  if (attempt.failure)
    return ["steered", "cancelled"].includes(attempt.failure.kind) ? "cancelled" : "failed";
  return attempt.judged ? "succeeded" : jobState;
}

function step(attempt, jobState) {
  const state = stateOf(attempt, jobState);
  const purposes = {
    repair: t("Repair"),
    reformat: t("Reformat"),
    steer: t("New instructions"),
    resume: t("Resumed"),
  };
  const outcome = attempt.failure
    ? cause(attempt.failure)
    : attempt.judged
      ? t("Succeeded")
      : state === "running" && t("Running");
  const time =
    attempt.seconds == null
      ? state === "running" && clock("elapsed", attempt.started_at)
      : duration(attempt.seconds);
  const details = [
    purposes[attempt.purpose],
    time,
    attempt.usage.cost_usd && dollars(attempt.usage.cost_usd),
  ];
  return h(
    `li.attempt.${state}`,
    h(".row", icon(state), h("code", attempt.target)),
    h(
      ".details",
      h("strong", outcome),
      details.map((detail) => detail && h("span", detail)),
    ),
    state === "failed" && attempt.failure && h("p", { title: told(attempt.failure) }, told(attempt.failure)),
  );
}

export function attemptStrip(attempts, chain, jobState) {
  const mayGoOn = ["queued", "running"].includes(jobState);
  const ahead = mayGoOn ? chain.slice(chain.indexOf(attempts.at(-1)?.target) + 1) : [];
  const spare = (target, index) =>
    h(
      "li.attempt.spare",
      h(".row", icon("queued"), h("code", target)),
      h(".details", attempts.length + index ? t("If needed") : t("First to try")),
    );
  return (
    attempts.length + ahead.length > 0 &&
    h(
      "ol.attempts",
      { "aria-label": t("Attempts") },
      attempts.map((each) => step(each, jobState)),
      ahead.map(spare),
    )
  );
}
