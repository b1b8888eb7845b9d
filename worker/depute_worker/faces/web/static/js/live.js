// The queue's status, which the server sends whenever something has happened. It is also the connection's pulse.

import { pause, statuses } from "./api.js";

const RETRY_MS = 1000;

const listeners = new Set();
let latest;
let refreshes = 0;

const tell = () => listeners.forEach((listener) => listener());

/** Have every part load again, as after an action. */
export function refresh() {
  refreshes++;
  tell();
}

/** Differs whenever some job or run has changed, or this page has done something. */
export const moment = ({ revision, runs, counts, running }) =>
  JSON.stringify([refreshes, revision, runs, counts, running.map((job) => job.id)]);

let listening;

/**
 * `report` is told of each status, or of the error that came in its place. A browser has six connections to
 * a server, for all its tabs, so this is a tab's only stream and a hidden tab gives it back.
 */
export async function listen(report) {
  listening?.abort();
  const { signal } = (listening = new AbortController());
  document.addEventListener("visibilitychange", () => listen(report), { signal });
  while (!document.hidden && !signal.aborted) {
    refreshes++; // Anything may have happened meanwhile.
    try {
      for await (latest of statuses(signal)) {
        report(latest, null);
        tell();
      }
    } catch (error) {
      if (signal.aborted) return;
      latest = null;
      report(null, error);
      if (error.status === 401) return;
    }
    await pause(RETRY_MS);
  }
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
      if (error.status === undefined) throw error;
      if (error.offline) setTimeout(listener, RETRY_MS);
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

/** Like `watch`, for a costly `load`: it is repeated only at a new `moment`, and rests as long as it took. */
export function watchLoaded(load, show, signal) {
  let loadedAt, loaded;
  return watch(async (status) => {
    const [now, began] = [moment(status), performance.now()];
    if (now !== loadedAt) [loaded, loadedAt] = [await load(), now];
    if (!signal.aborted) show(loaded, status);
    await pause(performance.now() - began);
  }, signal);
}

/** A job from an older list, with whatever the status knows better. */
export function freshened(job, status) {
  const newer = [...status.running, ...status.queued].find((each) => each.id === job.id);
  return newer && !job.finished_at ? { ...newer, task: job.task } : job;
}
