// Deciding on results, one or many. A decision shows its plan, is carried out, and reports what it did.

import { fill, h } from "../dom.js";
import { folderName } from "../format.js";
import { keyed } from "../keys.js";
import { refresh } from "../live.js";
import { isAnswer } from "../parts/summary.js";
import { button, confirmed, iconButton } from "../parts/widgets.js";
import { t } from "../words.js";
import { commentsOn } from "./comments.js";
import { planLanding } from "./landing.js";
import { planDiscard, planDismissal, planMending, planTransfer, refusal, titled } from "./transfers.js";

/**
 * `plan(jobs)` takes jobs of one project, and gives `{ evidence, carryOut }`. That in turn gives
 * `{ tone, content, offer }`, where `offer` is a decision and its jobs, such as the one that takes it back.
 * A plan that cannot be carried out may have an `offer` instead.
 */
export const decisions = (count) => ({
  discard: {
    key: "d",
    label: t("Discard"),
    question: t("Discard this result?|Discard {count} results?", { count }),
    detail: t("Your files stay as they are. A discarded result can still be applied, until it is removed."),
    plan: planDiscard,
    risky: true,
  },
  dismiss: {
    key: "d",
    label: t("Dismiss"),
    question: t("Dismiss this answer?|Dismiss {count} answers?", { count }),
    detail: t("It is put aside as read, and stays among the past jobs."),
    plan: planDismissal,
  },
  revert: {
    key: "v",
    label: t("Revert"),
    question: t("Revert this result?|Revert {count} results?", { count }),
    detail: t("Its changes are taken out again. Your later edits are kept."),
    plan: (jobs) => planTransfer("revert", jobs),
    risky: true,
  },
  undo: {
    key: "u",
    label: t("Undo"),
    question: t("Undo that?"),
    detail: t("What it replaced is put back from the backup."),
    plan: (jobs) => planTransfer("undo", jobs),
  },
  apply: {
    key: "a",
    label: t("Apply"),
    question: t("Apply this result?|Apply {count} results?", { count }),
    detail: t("Your files are changed, after a backup. Nothing is committed."),
    plan: (jobs) => planTransfer("apply", jobs),
  },
  mend: {
    key: "m",
    label: t("Ask the agent to mend it"),
    verb: t("Mend and apply"),
    question: t("Have this result mended?|Have {count} results mended?", { count }),
    detail: t(
      "A result that conflicts goes back to its agent, and is applied to your files once it fits. Any other is applied now.",
    ),
    plan: planMending,
  },
  pr: {
    key: "P",
    label: t("Pull request"),
    verb: t("Open pull request|Open pull requests", { count }),
    question: t("Open a pull request?|Open {count} pull requests?", { count }),
    detail: t(
      "A result becomes one commit on a branch of its own, which is pushed. Your unpushed commits are not.",
    ),
    plan: (jobs) => planLanding(jobs, true),
    byBranch: true,
  },
  land: {
    key: "l",
    label: t("Land"),
    question: t("Land this result?|Land {count} results?", { count }),
    detail: t("A result becomes one commit, if its check passes on that commit."),
    plan: (jobs) => planLanding(jobs, false),
    byBranch: true,
  },
});

/** One for all pages, so that a slow landing reports wherever its reader has gone meanwhile. */
const reports = h(".reports", { "aria-live": "polite" });
const clearSeen = () => reports.querySelectorAll(".seen").forEach((card) => card.remove());

/** What stays at the foot of the window: the reports, and the `bar` of what can be done. */
export function dock(bar) {
  clearSeen();
  return h(".dock", reports, bar);
}

const section = (jobs, content) =>
  h("section.project", h("h3", { title: jobs[0].workspace }, folderName(jobs[0].workspace)), content);

/** It names the jobs, since its reader may have gone on to another. */
const refused = (jobs, error) => [titled(jobs), refusal(error)];

function unsent(jobs) {
  const count = jobs.flatMap((job) => commentsOn(job.conversation)).length;
  const text = t(
    "{count} comment of yours has not been sent.|{count} comments of yours have not been sent.",
    { count },
  );
  return count > 0 && h("p.warn", text);
}

function tell(card, jobs, { tone, content, offer }) {
  card.className = `card report ${tone}`;
  card.classList.toggle("seen", card.isConnected);
  fill(
    card,
    section(jobs, content),
    offer && decisionButton(offer.name, offer.jobs),
    iconButton("close", t("Close"), () => card.remove()),
  );
}

const newReport = (jobs) =>
  reports.appendChild(h(".card.report.running", section(jobs, [titled(jobs), h("p", t("Working on it…"))])));

let asked = 0;

/**
 * A plan is dropped if it is ready only after its page was left, which `signal` tells, or after another
 * decision was asked for. It would cover that one's plan, and take the key that was meant to agree to it.
 */
export async function decide(name, chosen, signal) {
  const turn = ++asked;
  const { plan, byBranch } = decisions()[name];
  const place = (job) => JSON.stringify([job.workspace, byBranch && job.land]);
  const groups = Map.groupBy(
    chosen.toSorted((a, b) => a.number - b.number),
    place,
  );
  const planned = async (jobs) => ({
    jobs,
    ...(await plan(jobs).catch((error) => ({ evidence: refused(jobs, error) }))),
  });
  const plans = await Promise.all([...groups.values()].map(planned));
  if (signal?.aborted || turn !== asked) return;

  const possible = plans.filter((each) => each.carryOut);
  if (possible.length) {
    const count = possible.flatMap((each) => each.jobs).length;
    const { question, detail, label, verb, risky } = decisions(count)[name];
    const evidence = h(
      ".plan",
      { tabindex: 0 },
      plans.map((each) => section(each.jobs, [unsent(each.jobs), each.evidence])),
    );
    if (!(await confirmed(question, detail, verb ?? label, { evidence, safe: !risky }))) return;
  }

  clearSeen();
  const cards = plans.map(({ jobs }) => newReport(jobs));
  for (const [index, { jobs, evidence, carryOut, offer }] of plans.entries()) {
    const failed = (content) => ({ tone: "bad", content, offer });
    const outcome = carryOut
      ? await carryOut().catch((error) => failed(refused(jobs, error)))
      : failed(evidence);
    tell(cards[index], jobs, outcome);
    refresh();
  }
}

export function decisionButton(name, jobs, signal, style) {
  const { key, label } = decisions()[name];
  return keyed(
    key,
    button(label, () => decide(name, jobs, signal), style),
  );
}

/** The names of the decisions that an ended job allows. `destination` is where it could land. */
export function openTo(job, destination) {
  if (job.review === "landed") return ["revert"];
  const pending = job.review === "pending";
  const changed = job.changes?.some((change) => change.in_patch);
  const inWorkspace = changed && (!job.review || job.review === "applied");
  // Landing a superseded result would land its mender's, which is not the one on the page.
  const landable = destination.branch && (pending || inWorkspace) && !job.superseded_by;
  const allowed = {
    dismiss: isAnswer(job),
    discard: pending,
    revert: inWorkspace,
    apply: changed, // Also again, since the files may have been thrown away, as by `git checkout .`.
    pr: landable && destination.pr,
    land: landable,
  };
  return Object.keys(allowed).filter((name) => allowed[name]);
}
