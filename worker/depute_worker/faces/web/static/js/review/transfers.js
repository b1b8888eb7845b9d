// The plans and reports of apply, revert, undo, mend, discard and dismiss.

import { post } from "../api.js";
import { h } from "../dom.js";
import { jobLink, names } from "../parts/widgets.js";
import { t } from "../words.js";
import { wholePatch } from "./lines.js";

/** One request for all the jobs. */
export const actOn = ([first, ...others], verb, body) =>
  post(`/jobs/${first.id}/${verb}`, { also: others.map((job) => job.id), ...body });

/** Each job's title, above what `about` says of it. */
export const titled = (jobs, about) =>
  h(
    "ul.results",
    jobs.map((job) => h("li", h("a.title", { href: `/jobs/${job.id}` }, job.title), about?.(job))),
  );

export const refusal = (error) => h("p.prose.bad", error.message);

const listed = (heading, paths) => paths.length > 0 && [h("p", heading), names(paths)];

const leftAlone = ({ kept, ignored, unmeasured, elsewhere }) => [
  listed(t("Left as you have them:"), kept),
  listed(t("Left out, since git ignores them:"), ignored),
  listed(t("Left alone, since their content is not stored:"), unmeasured),
  listed(t("Only in the result, which stays pending:"), elsewhere),
];

function whatWillChange({ changed, branch, unmeasured }) {
  const count = changed.length;
  if (!count && unmeasured.length) return h("p", t("No file will change."));
  if (!count) return h("p", t("No file will change, since yours are that way already."));
  const heading = branch
    ? t("A new commit on {branch} takes back the changes to these files:", { branch })
    : t("{count} file will change:|{count} files will change:", { count });
  return listed(heading, changed);
}

function whatChanged({ action, changed, commit, branch }) {
  const count = changed.length;
  if (!count) return h("strong", t("No file was changed."));
  const headings = {
    apply: t("Applied {count} file.|Applied {count} files.", { count }),
    revert: t("Reverted {count} file.|Reverted {count} files.", { count }),
    undo: t("Restored {count} file.|Restored {count} files.", { count }),
  };
  const heading = commit
    ? t("Reverted by commit {commit} on {branch}.", { commit: commit.slice(0, 10), branch })
    : headings[action];
  return listed(h("strong", heading), changed);
}

/** The server's `plan` with any `doubts` that need consent, or else the `conflicts` that stop it. */
async function dryRun(verb, jobs, doubts) {
  try {
    return { doubts, plan: await actOn(jobs, verb, { dry_run: true, ...consent(doubts) }) };
  } catch (error) {
    const { kind, paths } = error.problem ?? {};
    if (kind === "needs_consent") return dryRun(verb, jobs, error.problem);
    // The error of an undo is kept, since it says where the backup is.
    if (paths && verb !== "undo") return { conflicts: paths };
    throw error;
  }
}

const consent = (doubts) => doubts && { everything: true };

const inConflict = (paths) => listed(h("strong.bad", t("Other edits conflict in these files:")), paths);

function stoppedBy(conflicts, verb, jobs) {
  const canBeMended = verb === "apply" && jobs.every((job) => job.review === "pending");
  return {
    evidence: [
      titled(jobs),
      inConflict(conflicts),
      h("p", t("Nothing was changed. You can move those edits aside, and try again.")),
    ],
    offer: canBeMended && { name: "mend", jobs },
  };
}

/** The plan is the server's dry run, so a conflict shows before anything is agreed to. */
export async function planTransfer(verb, jobs) {
  const foreseen = await dryRun(verb, jobs);
  const { plan, doubts, conflicts } = foreseen;
  if (conflicts) return stoppedBy(conflicts, verb, jobs);
  async function carryOut() {
    // A plan may stay open for long, and consent is only to what it showed.
    if (JSON.stringify(await dryRun(verb, jobs)) !== JSON.stringify(foreseen)) {
      const why = t("Your files have changed since the plan was made, so nothing was done.");
      return { tone: "warn", content: [titled(jobs), h("strong", why)], offer: { name: verb, jobs } };
    }
    const done = await actOn(jobs, verb, consent(doubts));
    const undoable = done.changed.length > 0 && verb !== "undo" && !done.branch;
    return {
      tone: "good",
      content: [titled(jobs), whatChanged(done), leftAlone(done)],
      offer: undoable && { name: "undo", jobs },
    };
  }
  const warning = doubts && [
    listed(h("strong.warn", t("These changes may be yours, or cannot be taken back:")), doubts.paths),
    doubts.patch && wholePatch(doubts.patch),
  ];
  return { evidence: [titled(jobs), warning, whatWillChange(plan), leftAlone(plan)], carryOut };
}

/** By job, what `describe` says of it, or why it could not. They are taken one after another. */
async function inTurn(jobs, describe) {
  const said = new Map();
  for (const job of jobs) said.set(job, await describe(job).catch(refusal));
  return titled(jobs, (job) => said.get(job));
}

/** Each result goes by itself, so that one which is refused does not hide what was done with the others. */
export async function planMending(jobs) {
  async function foresee(job) {
    const { plan, conflicts } = await dryRun("apply", [job]);
    return conflicts ? inConflict(conflicts) : whatWillChange(plan);
  }
  let applied = 0;
  async function mend(job) {
    const done = await actOn([job], "apply", { mend: true });
    const [mender] = done.mending;
    if (mender) return h("p", t("It is applied if the agent mends it in this job:"), " ", jobLink(mender));
    applied++;
    return whatChanged(done);
  }
  async function carryOut() {
    const content = await inTurn(jobs, mend);
    return { tone: applied === jobs.length ? "good" : "warn", content };
  }
  return { evidence: await inTurn(jobs, foresee), carryOut };
}

const plainPlan = (jobs, send, done) => ({
  evidence: titled(jobs),
  carryOut: () => send().then(() => ({ tone: "good", content: [titled(jobs), h("strong", done)] })),
});

export const planDiscard = async (jobs) => plainPlan(jobs, () => actOn(jobs, "discard"), t("Discarded."));

export const planDismissal = async (jobs) =>
  plainPlan(jobs, () => Promise.all(jobs.map((job) => post(`/jobs/${job.id}/dismiss`))), t("Dismissed."));
