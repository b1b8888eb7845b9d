// The plans and reports of apply, revert, undo, discard and dismiss.

import { post } from "../api.js";
import { h } from "../dom.js";
import { names } from "../parts/widgets.js";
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

const listed = (heading, paths) => paths.length > 0 && [h("p", heading), names(paths)];

const leftAlone = ({ kept, ignored, unmeasured, elsewhere }) => [
  listed(t("Left as you have them:"), kept),
  listed(t("Left out, since git ignores them:"), ignored),
  listed(t("Left alone, since their content is not stored:"), unmeasured),
  listed(t("Only in the result, which stays pending:"), elsewhere),
];

function whatWillChange({ changed, branch }) {
  const count = changed.length;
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

/** The plan is the server's dry run, so a conflict shows before anything is agreed to. */
export async function planTransfer(verb, jobs) {
  let doubts;
  const send = (body) => actOn(jobs, verb, { ...body, ...(doubts && { everything: true }) });
  const plan = await send({ dry_run: true }).catch((error) => {
    if (error.problem?.kind !== "needs_consent") throw error;
    doubts = error.problem;
    return send({ dry_run: true });
  });
  async function carryOut() {
    const done = await send();
    const undoable = done.changed.length > 0 && verb !== "undo" && !done.branch;
    return {
      tone: "good",
      content: [titled(jobs), whatChanged(done), leftAlone(done)],
      wayBack: undoable && { name: "undo", jobs },
    };
  }
  const warning = doubts && [
    listed(h("strong.warn", t("These changes may be yours, or cannot be taken back:")), doubts.paths),
    doubts.patch && wholePatch(doubts.patch),
  ];
  return { evidence: [titled(jobs), warning, whatWillChange(plan), leftAlone(plan)], carryOut };
}

const plainPlan = (jobs, send, done) => ({
  evidence: titled(jobs),
  carryOut: () => send().then(() => ({ tone: "good", content: [titled(jobs), h("strong", done)] })),
});

export const planDiscard = async (jobs) => plainPlan(jobs, () => actOn(jobs, "discard"), t("Discarded."));

export const planDismissal = async (jobs) =>
  plainPlan(jobs, () => Promise.all(jobs.map((job) => post(`/jobs/${job.id}/dismiss`))), t("Dismissed."));
