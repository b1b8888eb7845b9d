// The cards of a job's page.

import { h } from "../dom.js";
import { clock, dollars, folderName, modeNames, number, reviewNames } from "../format.js";
import { cautionNames, notLandedNames } from "../reasons.js";
import { noted, t, told } from "../words.js";
import { icon } from "./icons.js";
import { markdown, terminal } from "./rendered.js";
import { elapsed } from "./summary.js";
import { card, command, facts, jobLink, longText, names } from "./widgets.js";

export function taskCard(task, acceptance, context) {
  return card(
    t("Task"),
    longText(task),
    acceptance.length > 0 && [
      h("h3", t("Acceptance criteria")),
      h(
        "ul.criteria",
        acceptance.map((line) => h("li", line)),
      ),
    ],
    context.length > 0 && [
      h("h3", t("Context")),
      h(
        ".row",
        context.map((name) => h("code", name)),
      ),
    ],
  );
}

export function answerCard(answer, output, earlier) {
  return [
    earlier.map((text, index) => card(t("Answer to turn {number}", { number: index + 1 }), markdown(text))),
    answer &&
      card(t("Answer"), output == null ? markdown(answer) : h("pre", JSON.stringify(output, null, 2))),
  ];
}

export function cautionCard(cautions) {
  return (
    cautions.length > 0 &&
    card(
      t("Cautions"),
      cautions.map((each) => h("p.prose", h("strong.warn", cautionNames()[each.kind]), " ", told(each))),
    )
  );
}

export function notLandedCard(why) {
  return (
    why &&
    card(
      t("Why it did not land"),
      h("p.prose", h("strong.warn", notLandedNames()[why.reason]), " ", told(why)),
      why.paths.length > 0 && names(why.paths),
      why.output && h("pre", { tabindex: 0 }, terminal(why.output)),
    )
  );
}

/** The output of a check that has passed is folded away. */
export function checkCard(line, check) {
  const verdict = () =>
    check.passed ? h("span.badge.succeeded", t("Check passed")) : h("span.badge.failed", t("Check failed"));
  return (
    line &&
    h(
      "details.card.check",
      { open: check?.passed === false },
      h("summary", icon("down"), h("h2", t("Check")), h("code.grow", line), check && verdict()),
      h("pre", { tabindex: 0 }, check?.output ? terminal(check.output) : t("No output")),
    )
  );
}

export function details(job) {
  const resume =
    job.finished_at && job.attempts.findLast((attempt) => attempt.resume_command)?.resume_command;
  const notes = new Set([
    ...job.notes.map((note) => noted(job, note)),
    ...job.attempts.flatMap((each) => [
      ...each.notes.map((note) => noted(job, note)),
      ...each.denied.map((call) => `${t("Denied")}: ${noted(job, call)}`),
    ]),
  ]);
  const sameWorkspace = `/?${new URLSearchParams({ workspace: job.workspace })}`;
  return [
    card(
      t("Details"),
      facts([
        [t("Job"), h("code", job.id)],
        [t("Workspace"), h("a", { href: sameWorkspace, title: job.workspace }, folderName(job.workspace))],
        [t("Mode"), modeNames()[job.mode]],
        [t("Changes"), reviewNames()[job.review] ?? (job.worktree && t("In a private checkout"))],
        [t("Submitted"), clock("ago", job.created_at)],
        [t("Elapsed"), elapsed(job)],
        [
          t("Conversation"),
          h("a", { href: `/conversations/${job.conversation}` }, job.label ?? t("All turns")),
        ],
        [
          t("Workflow"),
          job.flow && h("a", { href: `/flows/${encodeURIComponent(job.flow)}` }, job.flow_name),
        ],
        [t("Retry of"), jobLink(job.retry_of)],
        [t("Retried as"), jobLink(job.retried_as)],
      ]),
    ),
    card(
      t("Usage"),
      facts([
        [t("Cost"), dollars(job.usage.cost_usd)],
        [t("Tokens in"), number(job.usage.input_tokens)],
        [t("Tokens out"), number(job.usage.output_tokens)],
      ]),
    ),
    resume && card(t("Resume in a terminal"), command(resume)),
    notes.size > 0 &&
      card(
        t("Notes"),
        [...notes].map((note) => h("p.muted", note)),
      ),
  ];
}
