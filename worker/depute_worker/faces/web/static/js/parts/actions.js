// What a person can do to a job: the buttons, and the box to write to it.

import { post, postOnce } from "../api.js";
import { h } from "../dom.js";
import { modeNames } from "../format.js";
import { go } from "../navigation.js";
import { t } from "../words.js";
import { form } from "./form.js";
import { button, confirmed, toast } from "./widgets.js";

const SHOWN_NAMES = 10;
const some = (names) => names.slice(0, SHOWN_NAMES).join(", ") + (names.length > SHOWN_NAMES ? ", …" : "");

/** The few facts that the buttons depend on, so that they are not drawn again under a finger. */
export const standing = ({ id, state, finished_at, review, changes }) => ({
  id,
  state,
  review,
  ended: Boolean(finished_at),
  changed: Boolean(changes?.some((change) => change.in_patch)),
});

export function jobButtons({ id, state, review, ended, changed }) {
  const act = (verb, body) => post(`/jobs/${id}/${verb}`, body);
  const inWorkspace = !review || review === "applied";
  const landed = review === "landed";

  async function transfer(verb, body) {
    const result = await act(verb, body);
    const left = [...result.kept, ...result.ignored, ...result.unmeasured, ...result.elsewhere];
    const done = t("{count} file changed.|{count} files changed.", { count: result.changed.length });
    if (left.length) toast(`${done} ${t("Left alone: {names}", { names: some(left) })}`, "warn");
    else toast(done);
  }
  async function cancel() {
    const detail = t("The agent is stopped. The edits that it has made stay.");
    if (state === "queued" || (await confirmed(t("Cancel this job?"), detail, t("Cancel job"))))
      await act("cancel");
  }
  async function revert() {
    const detail = t("Its changes are taken out of your files, after a backup. Your later edits are kept.");
    if (await confirmed(t("Revert this job?"), detail, t("Revert"))) await transfer("revert").catch(askAgain);
  }
  async function askAgain(error) {
    if (error.problem?.kind !== "needs_consent") throw error;
    const { paths, patch } = error.problem;
    const detail = t("These changes may be yours, or cannot be taken back: {names}", { names: some(paths) });
    const evidence = patch && h("pre", { tabindex: 0 }, patch);
    if (await confirmed(t("Revert all the same?"), detail, t("Revert all"), evidence))
      await transfer("revert", { everything: true });
  }

  return [
    state === "queued" && button(t("Move to front"), () => act("move")),
    !ended && button(t("Cancel job"), cancel),
    ended && button(t("Retry"), async () => go(`/jobs/${(await postOnce(`/jobs/${id}/retry`)).id}`)),
    review === "pending" && button(t("Discard"), () => act("discard")),
    // The files may have been thrown away since, as by `git checkout .`.
    ended && changed && inWorkspace && button(t("Apply again"), () => transfer("apply")),
    ended &&
      changed &&
      !landed &&
      (inWorkspace ? button(t("Revert"), revert) : button(t("Apply"), () => transfer("apply"), "primary")),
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
