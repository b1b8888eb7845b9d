// The queue's status, asked for every second while the page is in view. It is also the connection's pulse.

import { get } from "./api.js";

const PULSE_MS = 1000;
const PATIENCE_MS = 10_000;

const listeners = new Set();
let latest, timer, report;
let asked = 0;
let refreshes = 0;

/** Ask now, as after an action. */
export function refresh() {
  refreshes++;
  pulse();
}

/** Differs whenever some job has changed its state, or this page has done something. */
export const moment = (status) =>
  JSON.stringify([refreshes, status.counts, status.paused, status.running.map((job) => job.id)]);

async function pulse() {
  const turn = ++asked;
  clearTimeout(timer);
  const [status, error] = await get("/status", {}, AbortSignal.timeout(PATIENCE_MS)).then(
    (status) => [status, null],
    (error) => [null, error],
  );
  if (turn !== asked) return;
  if (!document.hidden && error?.status !== 401) timer = setTimeout(pulse, PULSE_MS);
  latest = status;
  report(status, error);
  if (status) listeners.forEach((listener) => listener(status));
}

/** `reporter` is told of each status, or of the error that came in its place. */
export function start(reporter) {
  report = reporter;
  document.addEventListener("visibilitychange", refresh);
}

/** Call `update` with each status until `signal` aborts. Calls never overlap, and the last is never lost. */
export function watch(update, signal) {
  let busy = false;
  let again = false;
  async function listener() {
    if ((again = busy) || !latest || signal.aborted) return;
    busy = true;
    try {
      await update(latest);
    } catch (error) {
      if (error.status === undefined) throw error; // A failed request is made again at the next pulse.
    } finally {
      busy = false;
    }
    if (again) listener();
  }
  if (!signal.aborted) listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
  listener();
  return listener;
}

/** Like `watch`, for a costly `load`: it is repeated only at a new `moment`. */
export function watchLoaded(load, show, signal) {
  let loadedAt, loaded;
  return watch(async (status) => {
    const now = moment(status);
    if (now !== loadedAt) [loaded, loadedAt] = [await load(), now];
    if (!signal.aborted) show(loaded, status);
  }, signal);
}

/** A job from an older list, with whatever the status knows better. */
export function freshened(job, status) {
  const newer = [...status.running, ...status.queued].find((each) => each.id === job.id);
  return newer && !job.finished_at ? { ...newer, task: job.task } : job;
}
