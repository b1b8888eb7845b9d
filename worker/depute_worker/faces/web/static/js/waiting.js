// Why a job waits, from the reason and the facts that the server gives.

import { formatter, t } from "./words.js";

const moment = formatter(Intl.DateTimeFormat, { weekday: "short", hour: "numeric", minute: "2-digit" });

export function whyItWaits({ reason, subject, jobs, until, ahead }) {
  const job = jobs.join(", ");
  const sentences = {
    paused: () => t("Waiting: the queue is paused"),
    parked: () => t("Waiting for a usage limit to reset, at {time}", { time: moment(new Date(until)) }),
    scheduled: () => t("Waiting for its start time, {time}", { time: moment(new Date(until)) }),
    provider: () =>
      t("Waiting for {subject} to serve again. One job will try it at {time}", {
        subject,
        time: moment(new Date(until)),
      }),
    sign_in: () => t("Waiting for a sign-in to {subject}. Then choose “Try again now”", { subject }),
    probe: () => t("Waiting for job {job} to find out whether {subject} serves again", { subject, job }),
    dependencies: () => t("Waiting for job {job} to end", { job }),
    no_worker: () =>
      t("Waiting for a worker. Start one with {command}", {
        command: subject ? `depute worker --queue ${subject}` : "depute up",
      }),
    worker_gone: () => t("Waiting for worker {subject}, which is gone or cut off", { subject }),
    archive: () => t("Waiting for machine {subject}, which has an earlier job's result", { subject }),
    workspace: () => t("Waiting for the workspace, where job {job} goes first", { job }),
    backend: () => t("Waiting for its CLI, which runs one job at a time. Job {job} goes first", { job }),
    branch: () => t("Waiting for the branch {subject} to be checked out again", { subject }),
    review: () => t("Waiting for an apply or a revert to end"),
    landing: () => t("Waiting for its turn to land, where job {job} goes first", { job }),
    turn: () =>
      ahead
        ? t("Waiting for its turn: {ahead} queued ahead", { ahead })
        : t("Waiting for a free worker: it is next"),
    reply: () => subject,
    check: () => t("Waiting for the check: {subject}", { subject }),
    setup: () => t("Waiting for the worktree's set-up command"),
  };
  return sentences[reason]();
}
