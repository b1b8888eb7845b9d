// One run of a workflow: its phases in order, each with its jobs.

import { get } from "../api.js";
import { h, region } from "../dom.js";
import { dollars, total } from "../format.js";
import { freshened, watchLoaded } from "../live.js";
import { jobRow } from "../parts/summary.js";
import { empty, paged } from "../parts/widgets.js";
import { t } from "../words.js";

const PAGE = 1000;
const ROWS_A_PAGE = 200;

async function load(flow, signal) {
  const jobs = [];
  for (let page; !page || page.length === PAGE; jobs.push(...page)) {
    page = await get("/jobs", { flow, limit: PAGE, before: jobs.at(-1)?.number }, signal);
  }
  return jobs.reverse();
}

function progress(jobs) {
  const cost = total(jobs, (job) => job.usage.cost_usd);
  const done = t("{done} of {count} succeeded", {
    done: jobs.filter((job) => job.state === "succeeded").length,
    count: jobs.length,
  });
  return cost == null ? done : `${done} · ${dollars(cost)}`;
}

function phase([name, jobs]) {
  const state = ["running", "queued", "failed", "cancelled", "succeeded"].find((each) =>
    jobs.some((job) => job.state === each),
  );
  return h(
    `li.phase.group.${state}`,
    h(".row.spread", h("h2", name ?? t("Jobs")), h("small", progress(jobs))),
    h(".card.list", paged("div", jobs, jobRow, ROWS_A_PAGE)),
  );
}

function run(jobs) {
  if (!jobs.length)
    return empty("note", t("This workflow run has no jobs"), t("They appear here as it submits them."));
  return [
    h("div", h("h1", jobs[0].flow_name), h("p.muted", `${t("Workflow")} · ${progress(jobs)}`)),
    h("ol.phases", [...Map.groupBy(jobs, (job) => job.phase)].map(phase)),
  ];
}

export async function page({ id, signal }) {
  const content = region(".stack", run);
  await new Promise((shown) => {
    const show = (jobs, status) => shown(content.show(jobs.map((job) => freshened(job, status))));
    watchLoaded(() => load(decodeURIComponent(id), signal), show, signal);
  });
  return content;
}
