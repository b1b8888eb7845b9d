// Comments on a diff's lines. They are kept in the browser as they are typed, until one message takes them all.

import { h, region } from "../dom.js";
import { iconButton } from "../parts/widgets.js";
import { t } from "../words.js";

const QUOTE_LENGTH = 200;

/** Where a comment belongs. With the line's text in it, it never shows at a line that has since changed. */
export const anchorOf = (path, { before, after, text }) => ({
  path,
  number: after ?? before,
  removed: after == null,
  quote: text.slice(0, QUOTE_LENGTH),
});

export const idOf = ({ path, number, removed, quote }) => JSON.stringify([path, number, removed, quote]);

const storageKey = (conversation) => `comments ${conversation}`;

export const commentsOn = (conversation) => JSON.parse(localStorage.getItem(storageKey(conversation))) ?? [];

const showComments = () => document.querySelectorAll(".of-comments").forEach((part) => part.update());
addEventListener("storage", showComments); // Another tab has written.

/** A blank text removes the comment. */
function write(conversation, anchor, text) {
  const others = commentsOn(conversation).filter((each) => idOf(each) !== idOf(anchor));
  const all = text.trim() ? [...others, { ...anchor, text }] : others;
  all.sort((a, b) => a.path.localeCompare(b.path) || a.number - b.number);
  if (all.length) localStorage.setItem(storageKey(conversation), JSON.stringify(all));
  else localStorage.removeItem(storageKey(conversation));
  showComments();
}

function remove(conversation, anchor) {
  write(conversation, anchor, "");
  for (const box of document.querySelectorAll(".comment")) if (box.dataset.id === idOf(anchor)) box.remove();
}

/** All but those that have been edited since they were sent. */
export function removeSent(conversation, sent) {
  const isSent = (now) => sent.some((then) => idOf(then) === idOf(now) && then.text === now.text);
  commentsOn(conversation)
    .filter(isSent)
    .forEach((each) => remove(conversation, each));
}

/** A part of a page that shows `draw(comments)`, and keeps up with them. */
export function ofComments(selector, conversation, draw) {
  const part = region(`${selector}.of-comments`, draw);
  part.update = () => part.show(commentsOn(conversation));
  part.update();
  return part;
}

const placeOf = ({ path, number, removed }) =>
  removed
    ? t("{path}, removed line {number}", { path, number: `${number}` })
    : t("{path}, line {number}", { path, number: `${number}` });

const removeButton = (conversation, anchor) =>
  iconButton("close", t("Remove this comment"), () => remove(conversation, anchor));

/** It goes inside its line. Esc and Ctrl-Enter lead back to that, and take an empty box away. */
export function commentBox(conversation, anchor, text) {
  function onkeydown(event) {
    const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
    if (!isDone || event.isComposing) return;
    box.parentElement.focus();
    if (!input.value.trim()) box.remove();
  }
  const input = h(
    "textarea",
    {
      "aria-label": t("Comment on {place}", { place: placeOf(anchor) }),
      placeholder: t("What should change here?"),
      oninput: () => write(conversation, anchor, input.value),
      onkeydown,
    },
    text,
  );
  const box = h(".comment", { "data-id": idOf(anchor) }, input, removeButton(conversation, anchor));
  return box;
}

/** As they wait to be sent. */
export const commentList = (conversation) =>
  ofComments("ul.comments", conversation, (comments) =>
    comments.map((comment) =>
      h(
        "li",
        h(".grow", h("small", placeOf(comment)), h("code", comment.quote.trim()), h("p.prose", comment.text)),
        removeButton(conversation, comment),
      ),
    ),
  );

/** What the agent is told. Its first line becomes the follow-up's title. */
export const asMessage = (title, remarks, comments) =>
  [
    t("Review of: {title}", { title }),
    remarks.trim(),
    t("Address each of these comments. Under its place, each quotes the line that it is about."),
    ...comments.map((comment) => `${placeOf(comment)}\n> ${comment.quote}\n${comment.text.trim()}`),
  ]
    .filter(Boolean)
    .join("\n\n");
