// One run of a workflow: how it stands, its result, and its phases in the order in which it entered them.

import { get, pause, post } from "../api.js";
import { h, region } from "../dom.js";
import { clock, dollars, folderName, total } from "../format.js";
import { freshened, moment, watch } from "../live.js";
import { jobRow, stateBadge } from "../parts/summary.js";
import { button, card, confirmed, jobLink, paged } from "../parts/widgets.js";
import { t } from "../words.js";

const PAGE = 1000;
const ROWS_A_PAGE = 200;
/** The least time between two readings of a run, which come with its whole journal. */
const REREAD_MS = 1000;

async function loadJobs(flow, signal) {
  const jobs = [];
  for (let page; !page || page.length === PAGE; jobs.push(...page)) {
    page = await get("/jobs", { flow, limit: PAGE, before: jobs.at(-1)?.number }, signal);
  }
  return jobs.reverse();
}

async function load(id, signal) {
  const run = await get(`/runs/${id}`, {}, signal).catch((error) => error);
  const jobs = await loadJobs(run.id ?? decodeURIComponent(id), signal);
  if (!(run instanceof Error)) return { run, jobs };
  if (run.status !== 404 || !jobs.length) throw run;
  // Its record is on another machine, or has been removed.
  return { run: { name: jobs[0].flow_name, workspace: jobs[0].workspace, events: [] }, jobs };
}

/** A phase that is entered again after another, as in rounds of reviewing and fixing, is listed again. */
function inPhases(events, jobs) {
  const phases = [];
  const unplaced = new Map(jobs.map((job) => [job.id, job]));
  function place(job) {
    if (!phases.some(({ name }) => name === job.phase)) phases.push({ name: job.phase, jobs: [] });
    phases.findLast(({ name }) => name === job.phase).jobs.push(job);
    unplaced.delete(job.id);
  }
  for (const { type, text, job } of events) {
    if (type === "phase" && phases.at(-1)?.name !== text) phases.push({ name: text, jobs: [] });
    if (unplaced.has(job)) place(unplaced.get(job));
  }
  unplaced.forEach(place);
  return phases;
}

function phase({ name, jobs }) {
  const state = ["running", "queued", "failed", "cancelled", "succeeded"].find((each) =>
    jobs.some((job) => job.state === each),
  );
  const done = jobs.filter((job) => job.state === "succeeded").length;
  const progress = t("{done} of {count} job succeeded|{done} of {count} jobs succeeded", {
    done,
    count: jobs.length,
  });
  return h(
    `li.phase.group.${state ?? "queued"}`,
    h(".row.spread", h("h2", name ?? t("Jobs")), state && h("small", progress)),
    state && h(".card.list", paged("div", jobs, jobRow, ROWS_A_PAGE)),
  );
}

function headline({ name, state, workspace, created_at }, cost) {
  return [
    h("h1", name),
    h(
      ".row.standing",
      state && stateBadge(state),
      h(
        ".doing",
        !state && h("span", t("This machine has no record of how the run stands.")),
        h("span", { title: workspace }, folderName(workspace)),
        created_at && clock("ago", created_at),
        cost != null && h("span", dollars(cost)),
      ),
    ),
  ];
}

function controls(id, state, anyFailed) {
  async function cancel() {
    const detail = t("Its unfinished jobs are stopped. It can be resumed later.");
    if (await confirmed(t("Cancel this run?"), detail, t("Cancel run"))) await post(`/runs/${id}/cancel`);
  }
  async function resume(retry_failed) {
    const detail = retry_failed
      ? t("What failed is run again. What succeeded is not repeated.")
      : t("It goes on from where it stopped. What has ended is not repeated.");
    if (await confirmed(t("Resume this run?"), detail, t("Resume run"), { safe: true }))
      await post(`/runs/${id}/resume`, { retry_failed });
  }
  const stopped = ["interrupted", "cancelled", "failed"].includes(state);
  return [
    ["running", "interrupted"].includes(state) && button(t("Cancel run"), cancel),
    stopped && button(t("Resume run"), () => resume(false)),
    stopped && anyFailed && button(t("Retry what failed"), () => resume(true)),
  ];
}

function outcome(error, result, log, jobIds) {
  // A result often names jobs, as `best-of` does its winner.
  const linked = (text) => text.split(/\b/).map((word) => (jobIds.includes(word) ? jobLink(word) : word));
  const value = (any) =>
    typeof any === "string" ? h("p.prose", linked(any)) : h("pre", linked(JSON.stringify(any, null, 2)));
  const entry = ([name, any]) => [h("h3.muted", name), value(any)];
  return [
    error && h("section.card.report.bad", h("h2", t("Why it stopped")), value(error)),
    result != null &&
      card(t("Result"), result.constructor === Object ? Object.entries(result).map(entry) : value(result)),
    log.length > 0 && card(t("Log"), h("pre", { tabindex: 0 }, log.join("\n"))),
  ];
}

export async function page({ id, signal }) {
  const head = region(".grow", headline);
  const buttons = region(".row", controls);
  const ending = region(".stack.outcome", outcome);
  const phases = region("ol.phases", (all) => all.map(phase));
  let loaded = await load(id, signal);
  let readAt;

  function show({ run: { events, ...run }, jobs }, status) {
    const log = events.filter((entry) => entry.type === "log").map((entry) => entry.text);
    const failed = (entry) => entry.type === "shell" && entry.value.exit_code !== 0;
    head.show(
      run,
      total(jobs, (job) => job.usage.cost_usd),
    );
    buttons.show(run.id, run.state, jobs.some((job) => job.failure) || events.some(failed));
    ending.show(
      run.error,
      run.result,
      log,
      jobs.map((job) => job.id),
    );
    phases.show(inPhases(events, status ? jobs.map((job) => freshened(job, status)) : jobs));
  }

  show(loaded);
  watch(async (status) => {
    const now = moment(status);
    if (loaded.run.state !== "running" && now === readAt) return;
    [loaded, readAt] = [await load(id, signal), now];
    show(loaded, status);
    await pause(REREAD_MS);
  }, signal);
  return [h(".heading", head, buttons), ending, phases];
}
