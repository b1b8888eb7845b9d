// One job: what was asked, what is happening, what came of it, and all that can be done about it.

import { get, pause } from "../api.js";
import { fill, h, region } from "../dom.js";
import { clock, dollars, folderName, modeNames, number, reviewNames } from "../format.js";
import { moment, watch } from "../live.js";
import { parameters, remember } from "../navigation.js";
import { composer, jobButtons } from "../parts/actions.js";
import { attemptStrip } from "../parts/attempts.js";
import { decisions, resultOf, whereItLanded } from "../parts/decisions.js";
import { diff } from "../parts/diff.js";
import { openRequests, request } from "../parts/request.js";
import { badge, elapsed, situation } from "../parts/summary.js";
import { timeline } from "../parts/timeline.js";
import { card, command, facts, jobLink, longText, names, segments } from "../parts/widgets.js";
import { cautionNames, notLandedNames } from "../reasons.js";
import { t } from "../words.js";

/** The least time between two readings of the record, however fast events come. */
const REREAD_MS = 200;
/** The same for the changes of a running job, each reading of which looks at all of its files. */
const REMEASURE_MS = 3000;

function headline(job) {
  const landed = job.review === "landed";
  return [
    h("h1", job.title),
    h(
      ".row.standing",
      badge(job),
      h(".doing", landed ? h("span", whereItLanded(job)) : !job.questions.length && situation(job)),
    ),
  ];
}

function taskCard(task, acceptance, context) {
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

function answerCard(answer, output, earlier) {
  return [
    earlier.map((text, index) => card(t("Answer to turn {number}", { number: index + 1 }), longText(text))),
    answer &&
      card(t("Answer"), output == null ? longText(answer) : h("pre", JSON.stringify(output, null, 2))),
  ];
}

function cautionCard(cautions) {
  return (
    cautions.length > 0 &&
    card(
      t("Cautions"),
      cautions.map(({ kind, text }) => h("p.prose", h("strong.warn", cautionNames()[kind]), " ", text)),
    )
  );
}

function notLandedCard(why) {
  return (
    why &&
    card(
      t("Why it did not land"),
      h("p.prose", h("strong.warn", notLandedNames()[why.reason]), " ", why.text),
      why.paths.length > 0 && names(why.paths),
      why.output && h("pre", { tabindex: 0 }, why.output),
    )
  );
}

function checkCard(line, check) {
  const verdict = () =>
    check.passed ? h("span.badge.succeeded", t("Check passed")) : h("span.badge.failed", t("Check failed"));
  return (
    line &&
    h(
      "section.card.check",
      h(".row.spread", h("h2", t("Check")), check && verdict()),
      h("pre", { tabindex: 0 }, h("strong", `$ ${line}\n`), check?.output),
    )
  );
}

function details(job) {
  const resume =
    job.finished_at && job.attempts.findLast((attempt) => attempt.resume_command)?.resume_command;
  const notes = new Set([
    ...job.notes,
    ...job.attempts.flatMap((each) => [
      ...each.notes,
      ...each.denied.map((call) => `${t("Denied")}: ${call}`),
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

export async function page({ id, signal }) {
  let reread, readAt, soFar, measuring;
  const [first, events, destination] = await Promise.all([
    get(`/jobs/${id}`, {}, signal),
    timeline(id, () => reread?.(), signal),
    get(`/jobs/${id}/destination`, {}, signal),
  ]);
  const head = region(".grow", headline);
  const report = h("div", { "aria-live": "polite" });
  const tell = (tone, ...content) => fill(report, h(`section.card.report.${tone}`, content));
  const buttons = region(".row", (state, result) => [
    jobButtons(first.id, state, Boolean(result)),
    result && decisions(result, destination, tell),
  ]);
  const notLanded = region("div", notLandedCard);
  const requests = region(".stack", (asked) => asked.map(request));
  const strip = region("div", attemptStrip);
  const answer = region(".answer.stack", answerCard);
  const cautions = region("div", cautionCard);
  const check = region("div", checkCard);
  const changes = region(".diff", diff);
  const aside = region("aside.stack", details);
  const writing = composer(first.conversation);
  const fileCount = h("small");
  let job = first;

  function show() {
    const brief = { ...job, task: null, answer: null, earlier_answers: null, output: null, changes: null };
    head.show({ ...brief, alerts: null });
    buttons.show(job.state, job.finished_at && resultOf(job));
    notLanded.show(job.review === "landed" ? null : job.not_landed);
    requests.show(openRequests(job));
    strip.show(job.attempts, job.chain, job.state);
    answer.show(job.answer, job.output, job.earlier_answers);
    cautions.show(job.cautions);
    check.show(job.check, job.attempts.findLast((attempt) => attempt.check)?.check);
    aside.show({ ...brief, alerts: null, last_action: null, last_output_at: null });
    writing.show(job);
    fileCount.textContent = job.changes?.length ? number(job.changes.length) : "";
    // A later attempt can change a file's lines and not their count.
    const version = job.attempts.filter((each) => each.judged).length;
    const measured = (!job.finished_at && soFar) || job;
    if (!changes.hidden) changes.show(job.id, measured.changes, measured.changes_note, version);
  }

  async function measureWhileItRuns() {
    measuring = true;
    while (!job.finished_at && !changes.hidden && !signal.aborted) {
      soFar = await get(`/jobs/${job.id}/diff`, { stat: true }, signal).catch(() => null);
      show();
      await pause(REMEASURE_MS);
    }
    measuring = false;
  }

  function openTab(tab) {
    remember({ tab: tab !== usualTab && tab });
    [events.hidden, changes.hidden] = [tab === "changes", tab !== "changes"];
    show();
    if (!measuring) measureWhileItRuns();
  }

  // A result is read from its evidence down. Any other job is read from its task.
  const isResult = Boolean(first.review && first.changes?.length);
  const usualTab = isResult ? "changes" : "timeline";
  const tab = ["changes", "timeline"].find((name) => name === parameters().tab) ?? usualTab;
  openTab(tab);
  reread = watch(async (status) => {
    const now = moment(status);
    if (job.finished_at && now === readAt) return;
    [job, readAt] = [await get(`/jobs/${first.id}`, {}, signal), now];
    show();
    await pause(REREAD_MS);
  }, signal);

  const tabs = segments(
    "tab",
    t("View"),
    { timeline: t("Timeline"), changes: [t("Changes"), fileCount] },
    tab,
    openTab,
  );
  const saysMore =
    first.task.trim() !== first.title || first.acceptance.length > 0 || first.context.length > 0;
  const task = saysMore && taskCard(first.task, first.acceptance, first.context);
  const evidence = h("section.card.tabbed", h(".tabs", tabs), events, changes);
  return [
    h(".heading", head, buttons),
    report,
    requests,
    !isResult && strip,
    h(
      ".columns",
      h(
        ".stack",
        cautions,
        notLanded,
        isResult ? [check, evidence, answer, task, strip] : [task, answer, evidence, check],
        writing,
      ),
      aside,
    ),
  ];
}
