// The workflow runs of this machine, newest first.

import { get } from "../api.js";
import { h, region } from "../dom.js";
import { clock, folderName } from "../format.js";
import { watchLoaded } from "../live.js";
import { parameters } from "../navigation.js";
import { icon } from "../parts/icons.js";
import { stateBadge } from "../parts/summary.js";
import { command, empty } from "../parts/widgets.js";
import { t, told } from "../words.js";

const PAGE = 30;
const MOST = 1000;
const TITLE_LENGTH = 160;

/** A workflow's first text is what it is to work on: a task, a goal or a question. */
export function runTitle({ name, input = {} }) {
  const subject = [input.task, ...Object.values(input)].find((value) => typeof value === "string");
  return subject ? `${name}: ${subject.trim().split("\n", 1)[0].slice(0, TITLE_LENGTH)}` : name;
}

function runRow({ id, state, workspace, error, error_cause, created_at, ...run }) {
  return h(
    "a.job.run",
    { href: `/flows/${id}` },
    stateBadge(state),
    h(
      ".what",
      h(".title", runTitle(run)),
      h(
        ".doing",
        h("span.place", icon("folder"), folderName(workspace)),
        error && h("span", told({ text: error, cause: error_cause })),
      ),
    ),
    h(".when", clock("ago", created_at)),
  );
}

function list(runs, limit) {
  if (!runs.length) {
    const help = t("A workflow runs several jobs as one piece of work. To see those on offer:");
    return h(".card", empty("next", t("No workflow has run yet"), help, command("depute flow list")));
  }
  const more = runs.length === limit && limit < MOST;
  return [
    h(".card.list", runs.map(runRow)),
    more && h(".row.end", h("a.button", { href: `/flows?limit=${Math.min(limit * 4, MOST)}` }, t("Older"))),
  ];
}

export async function page({ signal }) {
  const limit = Number(parameters().limit) || PAGE;
  const runs = region(".stack", list);
  const load = () => get("/runs", { limit }, signal);
  const show = (found) => runs.show(found, limit);
  show(await load());
  watchLoaded(load, show, signal);
  return [h("h1", t("Workflows")), runs];
}
