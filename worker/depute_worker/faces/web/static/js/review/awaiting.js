// The jobs that await a decision, in the order in which they are read.

import { get } from "../api.js";
import { drawn } from "../dom.js";
import { isAnswer } from "../parts/summary.js";

const FIRST_RESULTS = 100;
export const MOST_RESULTS = 1000;
const EXAMPLES = 40;

let lastRead = [];

const lastNight = (query, signal) => get("/night", { ...query, whole_queue: "false" }, signal);

/** The jobs behind one of the front page's counts. */
export const standingSo = async (only, signal) =>
  (await lastNight({ examples: MOST_RESULTS, only }, signal)).examples;

/** A pile is the jobs of one project and batch, with their follow-ups. */
export async function awaiting(signal, limit = FIRST_RESULTS) {
  const [night, results] = await Promise.all([
    lastNight({ examples: EXAMPLES }, signal),
    get("/jobs", { pending: true, limit }, signal),
  ]);
  function having(standing, jobs) {
    const ids = new Set(night.standings[standing]);
    return jobs.filter((job) => ids.has(job.id));
  }
  // An answer may be a question, which must not be buried under results. A result whose follow-up is
  // under way is about to change, so it has another standing.
  const jobs = [
    ...having("answered", night.examples),
    ...having("pending", results.reverse()),
    ...having("failed", night.examples),
  ];
  const batchOf = (job) => job.batch ?? night.batches[job.id];
  const piles = Map.groupBy(jobs, (job) => JSON.stringify([job.workspace, batchOf(job)]));
  lastRead = [...piles.values()].flat();
  return { night, piles: [...piles].map(([name, jobs]) => ({ name, batch: batchOf(jobs[0]), jobs })) };
}

/** As they were last read, if that had this job. So each keeps its place while one goes through them. */
export async function awaitingWith(job, signal) {
  const mayAwait = job.review === "pending" || job.state === "failed" || isAnswer(job);
  if (mayAwait && !lastRead.some((each) => each.id === job.id)) {
    await drawn(); // The job's own page comes first.
    await awaiting(signal);
  }
  return lastRead;
}
