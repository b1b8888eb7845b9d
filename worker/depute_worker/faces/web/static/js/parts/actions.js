// What a person can do to a job: the buttons, and the box to write to it.

import { post, postOnce } from "../api.js";
import { h } from "../dom.js";
import { modeNames } from "../format.js";
import { go } from "../navigation.js";
import { t } from "../words.js";
import { form } from "./form.js";
import { button, confirmed, toast } from "./widgets.js";

export function jobButtons(id, state, ended) {
  async function cancel() {
    const detail = t("The agent is stopped. The edits that it has made stay.");
    if (state === "queued" || (await confirmed(t("Cancel this job?"), detail, t("Cancel job"))))
      await post(`/jobs/${id}/cancel`);
  }
  const retry = async () => go(`/jobs/${(await postOnce(`/jobs/${id}/retry`)).id}`);
  return [
    state === "queued" && button(t("Move to front"), () => post(`/jobs/${id}/move`)),
    ended ? button(t("Retry"), retry) : button(t("Cancel job"), cancel),
  ];
}

/** Steers a job that has not ended, and follows up one that has. A draft outlives the change. */
export function composer(conversation) {
  const box = h("textarea", { name: "text", rows: 2, required: true });
  const hint = h("small.grow");
  const modes = Object.entries(modeNames()).map(([value, name]) => h("option", { value }, name));
  const same = h("option", { value: "" });
  const mode = h("select", { name: "mode", "aria-label": t("Mode") }, same, modes);
  const later = h("button", { name: "later", value: "yes" }, t("After this turn"));
  const now = h("button.primary");
  let job;

  async function send(values) {
    const chosen = values.mode ? { mode: values.mode } : {};
    if (job.finished_at) {
      await postOnce("/jobs", { task: values.text, from: job.id, approvals: job.approvals, ...chosen });
      if (!location.pathname.startsWith("/conversations/")) go(`/conversations/${job.conversation}`);
    } else {
      await postOnce(`/jobs/${job.id}/steer`, { text: values.text, later: Boolean(values.later), ...chosen });
      toast(t("Sent"));
    }
    if (box.value === values.text) element.reset();
  }

  const draft = `message ${conversation}`;
  const element = form(".card.composer", { draft, send }, box, h(".row", hint, mode, later, now));
  element.show = (latest) => {
    job = latest;
    same.textContent = t("Same mode: {mode}", { mode: modeNames()[job.mode] });
    later.hidden = Boolean(job.finished_at);
    now.textContent = job.finished_at ? t("Follow up") : t("Steer now");
    hint.textContent = job.finished_at
      ? t("A new job, in the same conversation.")
      : t("Steering interrupts the agent, which keeps what it knows.");
    box.placeholder = box.ariaLabel = job.finished_at ? t("Ask for more…") : t("Tell the agent something…");
  };
  return element;
}
