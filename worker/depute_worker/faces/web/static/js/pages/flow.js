// One run of a workflow: how it stands, its result, and its phases in the order in which it entered them.

import { get, post } from "../api.js";
import { h, region } from "../dom.js";
import { UNKNOWN, clock, dollars, folderName, total } from "../format.js";
import { freshened, watchLoaded } from "../live.js";
import { markdown, terminal } from "../parts/rendered.js";
import { jobRow, stateBadge } from "../parts/summary.js";
import { button, card, confirmed, jobLink, paged } from "../parts/widgets.js";
import { namedBy, t, told } from "../words.js";
import { runTitle } from "./flows.js";

const PAGE = 1000;
const ROWS_A_PAGE = 200;
/** Of the end of what a failed command printed. */
const OUTPUT_LENGTH = 4000;
/** Such a sign of how it ended comes before a command in the journal. */
const MARK = "✓ ";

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
  const enter = (name) => phases.push({ name, jobs: [], commands: [] });
  function place(job) {
    if (!phases.some(({ name }) => name === job.phase)) enter(job.phase);
    phases.findLast(({ name }) => name === job.phase).jobs.push(job);
    unplaced.delete(job.id);
  }
  for (const { type, key, text, job, value } of events) {
    if (type === "phase" && phases.at(-1)?.name !== text) enter(text);
    if (type === "shell" && !phases.length) enter(null);
    if (type === "shell") phases.at(-1).commands.push({ ...value, key, text: text.slice(MARK.length) });
    if (type === "withdrawn")
      for (const each of phases) each.commands = each.commands.filter((command) => command.key !== key);
    if (unplaced.has(job)) place(unplaced.get(job));
  }
  unplaced.forEach(place);
  return phases;
}

function commandRow({ text, exit_code, output }) {
  return h(
    ".shell",
    h(".row", stateBadge(exit_code === 0 ? "succeeded" : "failed"), h("code.grow", text)),
    exit_code !== 0 && output && h("pre", { tabindex: 0 }, terminal(output.slice(-OUTPUT_LENGTH))),
  );
}

function phase(workflow, { name, jobs, commands }) {
  const states = [
    ...jobs.map((job) => job.state),
    ...commands.map((each) => (each.exit_code === 0 ? "succeeded" : "failed")),
  ];
  const state = ["running", "queued", "failed", "cancelled", "succeeded"].find((each) =>
    states.includes(each),
  );
  const done = jobs.filter((job) => job.state === "succeeded").length;
  const progress = t("{done} of {count} job succeeded|{done} of {count} jobs succeeded", {
    done,
    count: jobs.length,
  });
  return h(
    `li.phase.group.${state ?? "queued"}`,
    h(".row.spread", h("h2", namedBy(workflow, name) ?? t("Jobs")), jobs.length > 0 && h("small", progress)),
    state &&
      h(
        ".card.list",
        paged("div", jobs, jobRow, ROWS_A_PAGE),
        paged("div", commands, commandRow, ROWS_A_PAGE),
      ),
  );
}

function headline({ state, workspace, created_at, ...run }, cost) {
  return [
    h("h1", runTitle(run)),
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

/** An outcome often names jobs, as `best-of` does its winner. */
const linked = (text, jobIds) => text.split(/\b/).map((word) => (jobIds.has(word) ? jobLink(word) : word));

/** Any JSON, to be read. One line may be a file's name, which Markdown would garble. */
function readable(workflow, value, jobIds) {
  const inner = (each) => readable(workflow, each, jobIds);
  const entry = ([name, each]) => h("div", h("dt", namedBy(workflow, name)), h("dd", inner(each)));
  if (typeof value === "string")
    return value.includes("\n") ? markdown(value) : h("p", linked(value, jobIds));
  if (value === null || typeof value !== "object") return h("code", String(value));
  if (!Object.keys(value).length) return UNKNOWN;
  if (Array.isArray(value)) return paged("ul.items", value, (each) => h("li", inner(each)), ROWS_A_PAGE);
  return paged("dl.entries", Object.entries(value), entry, ROWS_A_PAGE);
}

function outcome(workflow, error, result, log, ids) {
  const jobIds = new Set(ids);
  return [
    error && h("section.card.report.bad", h("h2", t("Why it stopped")), h("p.prose", linked(error, jobIds))),
    result != null && card(t("Result"), readable(workflow, result, jobIds)),
    log.length > 0 && card(t("Log"), h("pre", { tabindex: 0 }, terminal(log.join("\n")))),
  ];
}

export async function page({ id, signal }) {
  const head = region(".grow", headline);
  const buttons = region(".row", controls);
  const ending = region(".stack.outcome", outcome);
  const phases = region("ol.phases", (workflow, all) => all.map((each) => phase(workflow, each)));
  const first = await load(id, signal);

  function show({ run: { events, ...run }, jobs }, status) {
    const log = events.filter((entry) => entry.type === "log").map((entry) => entry.text);
    const failed = (entry) => entry.type === "shell" && entry.value.exit_code !== 0;
    head.show(
      { ...run, result: null },
      total(jobs, (job) => job.usage.cost_usd),
    );
    buttons.show(run.id, run.state, jobs.some((job) => job.failure) || events.some(failed));
    ending.show(
      run.name,
      told({ text: run.error, cause: run.error_cause }),
      run.result,
      log,
      jobs.map((job) => job.id),
    );
    const current = (job) => (status ? freshened(job, status) : job);
    const rows = jobs.map((job) => ({ ...current(job), isWinner: job.id === run.result?.winner }));
    phases.show(run.name, inPhases(events, rows));
  }

  show(first);
  watchLoaded(() => load(id, signal), show, signal);
  return [h(".heading", head, buttons), ending, phases];
}
