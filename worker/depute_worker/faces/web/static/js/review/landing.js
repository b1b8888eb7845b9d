// The plan and the report of landing results, on a branch or as pull requests.

import { get } from "../api.js";
import { h } from "../dom.js";
import { doubtsAbout } from "../parts/summary.js";
import { jobLink, names, webLink } from "../parts/widgets.js";
import { notLandedNames } from "../reasons.js";
import { t } from "../words.js";
import { actOn, titled } from "./transfers.js";

export function whereItLanded({ commit, landed_on: branch, pull_request }) {
  if (pull_request) return [t("Pull request:"), " ", webLink(pull_request)];
  if (!commit) return t("{branch} has these changes already.", { branch });
  return t("Landed on {branch} as commit {commit}.", { branch, commit: commit.slice(0, 10) });
}

const terms = (job) => [
  h(
    ".doing",
    job.size && h("span", t("{count} file|{count} files", { count: job.size.files })),
    job.check ? h("span", t("Must pass:"), " ", h("code", job.check)) : h("span.warn", t("No check")),
  ),
  doubtsAbout(job),
];

const whyNot = ({ not_landed: why }) => [
  h("p", h("strong.warn", t("It did not land, and stays pending."))),
  why && h("p.prose", notLandedNames()[why.reason]),
  why?.paths.length > 0 && names(why.paths),
];

const mendedIn = (job) =>
  h("p", t("It does not fit yet. It lands if the agent mends it in this job:"), " ", jobLink(job.id));

function report({ landed, mending, pending, unchanged }) {
  const groups = [
    [pending, whyNot],
    [mending, mendedIn],
    [landed, (job) => h("p", h("strong", whereItLanded(job)))],
    [unchanged, () => h("p", t("There was nothing to land."))],
  ];
  const committed = landed.filter((job) => job.commit && !job.pull_request);
  return {
    tone: pending.length || mending.length ? "warn" : "good",
    content: groups.map(([jobs, about]) => jobs.length > 0 && titled(jobs, about)),
    offer: committed.length > 0 && { name: "revert", jobs: committed },
  };
}

/** The branch is asked for afresh and then named, so the results go where the plan said. */
export async function planLanding(jobs, pr) {
  const [destination, only] = await Promise.all([
    get(`/jobs/${jobs[0].id}/destination`),
    jobs.length === 1 && get(`/jobs/${jobs[0].id}`),
  ]);
  const { branch } = destination;
  if (!branch) throw new Error(t("The workspace is on no branch that this could land on."));
  if (pr && !destination.pr)
    throw new Error(t("A pull request needs GitHub's gh, and a remote that has {branch}.", { branch }));
  const paths = only.changes?.filter((change) => change.in_patch).map((change) => change.path);
  return {
    evidence: [
      h("p", h("strong", pr ? t("Into {branch}:", { branch }) : t("On {branch}:", { branch }))),
      titled(only ? [only] : jobs, terms),
      paths && names(paths),
      jobs.some((job) => job.repairs > 0) &&
        h("p.muted", t("If a result conflicts or fails there, its agent is asked to mend it.")),
    ],
    carryOut: async () => report(await actOn(jobs, "land", { onto: branch, pr })),
  };
}
