// Small pieces that several pages use.

import { h } from "../dom.js";
import { refresh } from "../live.js";
import { t } from "../words.js";
import { icon } from "./icons.js";

const TOAST_MS = 4000;
const [LONG_TEXT, MANY_LINES] = [2000, 40];
const NAMES_A_PAGE = 50;

/** Good news goes by itself. An error stays until it is closed, or something else is done. */
export function toast(text, tone = "good") {
  const note = h(`.toast.${tone}`, icon(tone === "good" ? "succeeded" : "alert"), h("span", text));
  if (tone === "good") setTimeout(() => note.remove(), TOAST_MS);
  else note.append(iconButton("close", t("Close"), () => note.remove()));
  document.querySelector("#toasts").replaceChildren(note);
}

/** A handler for a button or a form: it runs once at a time, and shows what went wrong. */
export function acting(action) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    document.querySelector("#toasts").replaceChildren();
    try {
      await action(event);
    } catch (error) {
      toast(error.message, "bad");
    }
    control.ariaBusy = null;
    refresh();
  };
}

export const button = (label, action, style = "plain") =>
  h(`button.${style}`, { type: "button", onclick: acting(action) }, label);

export const iconButton = (name, label, onclick) =>
  h("button.quiet.square", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

/** Asks before an action. Unless that is `safe`, its button is red. */
export function confirmed(question, detail, verb, { evidence, safe } = {}) {
  // The second half of a double click may fall on a button that has only just appeared.
  const choose = (answer) => (event) => event.detail > 1 || dialog.close(answer);
  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) dialog.close("yes");
  }
  const dialog = h(
    "dialog",
    { "aria-label": question, onkeydown },
    h("h2", question),
    h("p", detail),
    evidence,
    h(
      ".row.end",
      h("button", { onclick: choose("") }, t("Go back")),
      h(safe ? "button.primary" : "button.danger", { onclick: choose("yes") }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("popstate", () => dialog.close(""), { once: true });
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

export const card = (title, ...children) => h("section.card", h("h2", title), children);

export const empty = (picture, title, ...help) =>
  h(
    ".empty",
    icon(picture),
    h("h2", title),
    help.map((part) => (typeof part === "string" ? h("p", part) : part)),
  );

export const field = (label, control, help) =>
  h("label.field", h("span", label), control, help && h("small", help));

/** Pairs of a name and a value. Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export function command(text) {
  const code = h("code", { title: text }, text);
  const copy = async () => {
    getSelection().selectAllChildren(code); // Where there is no clipboard, as without TLS, this still helps.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(text);
    toast(t("Copied"));
  };
  return h(".command", code, iconButton("copy", t("Copy"), copy));
}

/** One choice among a few, as radio buttons. `choices` has each value's text, as an object or as pairs. */
export function segments(name, label, choices, chosen, onchange) {
  const choice = ([value, text]) =>
    h("label", h("input", { type: "radio", name, value, checked: value === chosen }), h("span", text));
  return h(
    ".segments",
    { role: "radiogroup", "aria-label": label, onchange: (event) => onchange?.(event.target.value) },
    (Array.isArray(choices) ? choices : Object.entries(choices)).map(choice),
  );
}

export const table = (head, rows) =>
  h(
    ".scroller",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          head.map((name) => h("th", name)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

/** `items` a page at a time, so that thousands cost no more than the first few. */
export function paged(selector, items, draw, size) {
  const list = h(selector);
  const more = h("button.more", { onclick: () => grow() });
  function grow() {
    list.append(...items.slice(list.childElementCount, list.childElementCount + size).map(draw));
    const count = items.length - list.childElementCount;
    more.textContent = t("Show more ({count} left)", { count });
    more.hidden = !count;
  }
  grow();
  return [list, more];
}

export const names = (paths) =>
  h(
    ".names",
    { tabindex: 0 },
    paged("ul", paths, (path) => h("li", h("code", path)), NAMES_A_PAGE),
  );

export const jobLink = (id) => id && h("a", { href: `/jobs/${id}` }, h("code", id));

/** Anything but a web address stays text. */
export const webLink = (href) =>
  /^https?:\/\//.test(href) ? h("a", { href, target: "_blank", rel: "noreferrer" }, href) : href;

/** The starts of the texts that have been unfolded, so that they stay so when they are drawn again. */
const unfolded = new Set();

export function isFolded(text) {
  const isLong = text.length > LONG_TEXT || text.split("\n").length > MANY_LINES;
  return isLong && !unfolded.has(text.slice(0, LONG_TEXT));
}

export function showAll(text, unfold) {
  function onclick({ target }) {
    unfolded.add(text.slice(0, LONG_TEXT));
    unfold();
    target.remove();
  }
  return h("button.more", { onclick }, t("Show all"));
}

/** A task can be megabytes long, which would take seconds to lay out. */
export function longText(text) {
  if (!isFolded(text)) return h("p.prose", text);
  const paragraph = h("p.prose", text.slice(0, LONG_TEXT).split("\n", MANY_LINES).join("\n"));
  return [paragraph, showAll(text, () => (paragraph.textContent = text))];
}
