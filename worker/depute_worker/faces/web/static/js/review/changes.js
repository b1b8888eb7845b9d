// The changes on a job's page: the whole result, or one turn of it, and live while the job runs.

import { get, pause } from "../api.js";
import { h, region } from "../dom.js";
import { bind } from "../keys.js";
import { acting } from "../parts/widgets.js";
import { noted, t } from "../words.js";
import { bindDiffKeys, diff } from "./diff.js";

/** The least time between two readings of a running job's changes, each of which looks at all of its files. */
const REMEASURE_MS = 3000;

/** `element.show(job)` draws it, unless it is hidden. `element.picker.show(turns)` offers the turns. */
export function changesOf(first, signal) {
  let job = first;
  let soFar, measuring, measuredAs;
  /** The turn that is shown alone, with its changes. */
  let alone;
  const files = region(".diff", diff);

  function draw() {
    // Drawing again would take the box away from under a comment that is being typed.
    if (element.hidden || files.querySelector(".comment:focus-within")) return;
    const { changes, changes_note, changes_note_cause } = alone ?? ((!job.finished_at && soFar) || job);
    const source = { job: alone?.id ?? job.id, turn: Boolean(alone), conversation: job.conversation };
    // A later attempt can change a file's lines and not their count.
    const version = job.attempts.filter((each) => each.judged).length;
    files.show(source, changes, noted(job, changes_note, changes_note_cause), version);
  }

  async function measureWhileItRuns() {
    measuring = true;
    // Nothing announces that a command has written a file. A queued job writes none.
    const mayDiffer = () => job.state === "running" || job.state !== measuredAs;
    while (!job.finished_at && mayDiffer() && !element.hidden && !signal.aborted) {
      measuredAs = job.state;
      soFar = await get(`/jobs/${job.id}/diff`, { stat: true }, signal).catch(() => null);
      draw();
      await pause(REMEASURE_MS);
    }
    measuring = false;
  }

  async function choose({ target }) {
    const id = target.value;
    try {
      alone = id ? { id, ...(await get(`/jobs/${id}/diff`, { turn: true, stat: true }, signal)) } : null;
    } finally {
      target.value = alone?.id ?? "";
    }
    draw();
  }

  function picker(turns) {
    const option = ({ id, title }, index) =>
      h(
        "option",
        { value: id, selected: id === alone?.id },
        t("Turn {number}: {title}", { number: index + 1, title }),
      );
    return (
      turns.length > 1 &&
      h(
        "select",
        { "aria-label": t("Which changes"), onchange: acting(choose) },
        h("option", { value: "" }, t("All turns")),
        turns.map(option),
      )
    );
  }

  function nextTurn() {
    const select = element.picker.querySelector("select");
    if (!select || element.hidden) return;
    select.selectedIndex = (select.selectedIndex + 1) % select.length;
    select.dispatchEvent(new Event("change"));
  }

  const element = h("div", { onfocusout: () => setTimeout(draw) }, files);
  element.picker = region(".turns", picker);
  element.show = (latest) => {
    job = latest;
    element.picker.hidden = element.hidden;
    draw();
    if (!measuring) measureWhileItRuns();
  };
  bindDiffKeys(signal);
  bind(signal, ["t", t("Show the next turn's changes alone"), nextTurn]);
  return element;
}
