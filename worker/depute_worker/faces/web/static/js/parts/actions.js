// What a person can do to a job: the buttons, and the box to write to it.

import { get, post, postOnce } from "../api.js";
import { h } from "../dom.js";
import { modeNames } from "../format.js";
import { kept } from "../kept.js";
import { go } from "../navigation.js";
import { asMessage, commentList, commentsOn, removeSent } from "../review/comments.js";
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

function consequence({ finished_at, land, pr, mends }) {
  if (!finished_at) return t("Steering interrupts the agent, which keeps what it knows.");
  if (mends || !(land || pr)) return t("A new job, in the same conversation.");
  return pr
    ? t("A new job, in the same conversation. If it succeeds, it is pushed to a pull request.")
    : t("A new job, in the same conversation. If it succeeds, it lands on {branch}.", { branch: land });
}

/** Steers a job that has not ended, and follows up one that has, with any comments on its diff. */
export function composer(conversation) {
  const box = h("textarea", { name: "text", rows: 2 });
  const hint = h("small.grow");
  const modes = Object.entries(modeNames()).map(([value, name]) => h("option", { value }, name));
  const same = h("option", { value: "" });
  const mode = h("select", { name: "mode", "aria-label": t("Mode") }, same, modes);
  const later = h("button", { name: "later", value: "yes" }, t("After this turn"));
  const now = h("button.primary");
  const unanswered = `unanswered ${conversation}`;
  let job;

  /**
   * A message whose reply was lost goes again to where it first went, and so with the same key. By now the
   * job may have ended, or the follow-up that the message began may be the latest job.
   */
  function addressed(text, values) {
    const chosen = values.mode ? { mode: values.mode } : {};
    const [path, body] = job.finished_at
      ? ["/jobs", { task: text, from: job.id, approvals: job.approvals, ...chosen }]
      : [`/jobs/${job.id}/steer`, { text, later: Boolean(values.later), ...chosen }];
    const message = { text, to: `${job.id} ${path}`, path, body };
    const lost = kept.get(unanswered);
    return lost?.text === text && lost.to !== message.to ? lost : message;
  }

  async function send(values) {
    const comments = commentsOn(conversation);
    if (!comments.length && !values.text.trim()) throw new Error(t("There is nothing to send yet."));
    const text = comments.length
      ? asMessage((await get(`/jobs/${conversation}`)).title, values.text, comments)
      : values.text;
    const message = addressed(text, values);
    try {
      await postOnce(message.path, message.body);
      kept.delete(unanswered);
    } catch (error) {
      if (error.offline) kept.set(unanswered, message);
      else kept.delete(unanswered);
      throw error;
    }
    removeSent(conversation, comments);
    if (box.value === values.text) element.reset();
    if (message.path !== "/jobs") toast(t("Sent"));
    else if (!location.pathname.startsWith("/conversations/")) go(`/conversations/${conversation}`);
  }

  const draft = `message ${conversation}`;
  const controls = h(".row", hint, mode, later, now);
  const element = form(".card.composer", { draft, send }, commentList(conversation), box, controls);
  element.show = (latest) => {
    job = latest;
    same.textContent = t("Same mode: {mode}", { mode: modeNames()[job.mode] });
    later.hidden = Boolean(job.finished_at);
    now.textContent = job.finished_at ? t("Follow up") : t("Steer now");
    hint.textContent = consequence(job);
    box.placeholder = box.ariaLabel = job.finished_at ? t("Ask for more…") : t("Tell the agent something…");
  };
  element.begin = () => {
    box.focus({ preventScroll: true });
    element.scrollIntoView({ block: "center" });
  };
  return element;
}
