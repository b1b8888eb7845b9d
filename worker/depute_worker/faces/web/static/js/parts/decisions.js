// Deciding on a result. Each decision first shows what it will do, and then reports what it did.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { fromServer, t } from "../words.js";
import { button, confirmed, jobLink, names, webLink } from "./widgets.js";

const listed = (heading, paths) => paths.length > 0 && [h("p", heading), names(paths)];

function transferReport(done) {
  const count = done.changed.length;
  const headings = {
    apply: t("Applied {count} file.|Applied {count} files.", { count }),
    revert: t("Reverted {count} file.|Reverted {count} files.", { count }),
    undo: t("Restored {count} file.|Restored {count} files.", { count }),
  };
  const heading = done.commit
    ? t("Reverted by commit {commit} on {branch}.", { commit: done.commit.slice(0, 10), branch: done.branch })
    : headings[done.action];
  return [
    count ? listed(h("strong", heading), done.changed) : h("strong", t("No file was changed.")),
    listed(t("Left as you have them:"), done.kept),
    listed(t("Left out, since git ignores them:"), done.ignored),
    listed(t("Left alone, since their content is not stored:"), done.unmeasured),
    listed(t("Only in the result, which stays pending:"), done.elsewhere),
  ];
}

export function whereItLanded({ commit, landed_on: branch, pull_request }) {
  if (pull_request) return [t("Pull request:"), " ", webLink(pull_request)];
  if (!commit) return t("{branch} has these changes already.", { branch });
  return t("Landed on {branch} as commit {commit}.", { branch, commit: commit.slice(0, 10) });
}

/**
 * The buttons for an ended job's result. `destination` is where it could land.
 * `tell(tone, ...content)` shows what a decision did.
 */
export function decisions({ id, workspace, review, paths, check, repairs, pr }, destination, tell) {
  const act = (verb, body) => post(`/jobs/${id}/${verb}`, body);
  const decision = (label, action, style) =>
    button(
      label,
      () => action().catch((error) => tell("bad", h("p.prose", fromServer(error.message)))),
      style,
    );

  async function transfer(verb, body) {
    const done = await act(verb, body);
    const undoable = done.changed.length > 0 && verb !== "undo" && !done.branch;
    tell(
      "good",
      transferReport(done),
      undoable &&
        h(
          ".row",
          decision(t("Undo"), () => undo(done.changed)),
        ),
    );
  }
  async function apply() {
    const detail = t("These files in {workspace} are changed, after a backup. Nothing is committed.", {
      workspace,
    });
    if (await confirmed(t("Apply this result?"), detail, t("Apply"), { evidence: names(paths), safe: true }))
      await transfer("apply");
  }
  async function undo(changed) {
    const detail = t("These files are put back from the backup.");
    if (await confirmed(t("Undo that?"), detail, t("Undo"), { evidence: names(changed), safe: true }))
      await transfer("undo");
  }
  async function discard() {
    const detail = t("Your files stay as they are. The result can still be applied, until it is removed.");
    if (!(await confirmed(t("Discard this result?"), detail, t("Discard")))) return;
    await act("discard");
    tell("good", h("strong", t("Discarded.")), h("p", detail));
  }
  async function revert() {
    const detail =
      review === "landed"
        ? t("A new commit takes it back: on your current branch if that has it, or else where it landed.")
        : t("Its changes are taken out of your files, after a backup. Your later edits are kept.");
    if (await confirmed(t("Revert this job?"), detail, t("Revert"), { evidence: names(paths) }))
      await transfer("revert").catch(askAgain);
  }
  async function askAgain(error) {
    if (error.problem?.kind !== "needs_consent") throw error;
    const { paths, patch } = error.problem;
    const detail = t("These changes may be yours, or cannot be taken back:");
    const evidence = [names(paths), patch && h("pre", { tabindex: 0 }, patch)];
    if (await confirmed(t("Revert all the same?"), detail, t("Revert all"), { evidence }))
      await transfer("revert", { everything: true });
  }
  async function land(asRequest) {
    // Asked afresh and then named, so that it lands on the branch that was read, whatever is checked out.
    const { branch } = await get(`/jobs/${id}/destination`);
    if (!branch) throw new Error(t("The workspace is on no branch that this could land on."));
    const [question, detail, verb] = asRequest
      ? [
          t("Open a pull request into {branch}?", { branch }),
          t(
            "These files become one commit on a branch of their own. That is pushed, with any commits on {branch} that you have not pushed.",
            { branch },
          ),
          t("Open pull request"),
        ]
      : [
          t("Land on {branch}?", { branch }),
          t("These files become one commit on {branch}.", { branch }),
          t("Land"),
        ];
    const evidence = [
      names(paths),
      h(
        "p",
        check
          ? [t("This check must pass on the commit:"), " ", h("code", check)]
          : t("The job has no check, so it lands unchecked."),
      ),
      repairs > 0 && h("p", t("If it conflicts or fails there, the agent is asked to mend it.")),
    ];
    if (!(await confirmed(question, detail, verb, { evidence, safe: true }))) return;
    tell("running", h("strong", t("Landing…")));
    const { landed, mending, pending } = await act("land", { onto: branch, pr: asRequest });
    if (landed.length) tell("good", h("strong", whereItLanded(landed[0])));
    else if (mending.length)
      tell(
        "warn",
        h(
          "p",
          t("It does not fit yet. It lands if the agent mends it in this job:"),
          " ",
          jobLink(mending[0].id),
        ),
      );
    else
      tell(
        "warn",
        h(
          "strong",
          pending.length ? t("It did not land, and stays pending.") : t("There was nothing to land."),
        ),
      );
  }

  const changed = paths.length > 0;
  if (review === "landed") return decision(t("Revert"), revert);
  const inWorkspace = !review || review === "applied";
  const landable = destination.branch && (review === "pending" || (changed && inWorkspace));
  const usual = review === "pending" && landable ? (pr && destination.pr ? "pr" : "land") : "apply";
  const style = (way) => (way === usual ? "primary" : "plain");
  return [
    review === "pending" && decision(t("Discard"), discard),
    changed && inWorkspace && decision(t("Revert"), revert),
    // The files may have been thrown away since, as by `git checkout .`.
    changed &&
      (inWorkspace ? decision(t("Apply again"), apply) : decision(t("Apply"), apply, style("apply"))),
    landable && destination.pr && decision(t("Pull request"), () => land(true), style("pr")),
    landable && decision(t("Land"), () => land(false), style("land")),
  ];
}

/** The few facts that the buttons depend on, so that they are not drawn again under a finger. */
export const resultOf = ({ id, workspace, review, changes, check, repairs, pr }) => ({
  ...{ id, workspace, review, check, repairs, pr },
  paths: (changes ?? []).filter((change) => change.in_patch).map((change) => change.path),
});
