// Shortcuts of one key. None of them decides anything: a decision's key only opens its plan.

import { h } from "./dom.js";
import { button } from "./parts/widgets.js";
import { t } from "./words.js";

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";

/** This page's keys, as `[key, label, action]`. */
const bindings = new Set();

export function bind(signal, ...added) {
  if (signal.aborted) return;
  added.forEach((binding) => bindings.add(binding));
  signal.addEventListener("abort", () => added.forEach((binding) => bindings.delete(binding)));
}

/** The key presses this control for as long as it is shown. */
export function keyed(key, control) {
  control.dataset.key = control.ariaKeyShortcuts = key;
  return control;
}

const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());

function keysInForce() {
  const pressing = (control) => [
    control.dataset.key,
    control.ariaLabel ?? control.textContent,
    () => control.click(),
  ];
  // A report may be of another job, so the page's own buttons go first, and then the latest report's.
  const [own, offered] = [shown("main [data-key]:not(.report *)"), shown(".report [data-key]").reverse()];
  return [...own.map(pressing), ...offered.map(pressing), ...bindings];
}

/** Focus the next match (`by` is 1) or the previous one (-1), from the focus if that is in view. */
export function step(selector, by) {
  const all = by > 0 ? shown(selector) : shown(selector).reverse();
  const inView = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };
  const here = document.activeElement;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const hasPlace = here.closest("main > *") && inView(here);
  const next = hasPlace
    ? all.find((each) => here.compareDocumentPosition(each) & side)
    : (all.find(inView) ?? all[0]);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
  return next;
}

function listKeys() {
  const labels = new Map(
    keysInForce()
      .reverse()
      .map(([key, label]) => [key, label]),
  );
  const rows = [...labels].reverse().map(([key, label]) => h("div", h("dt", h("kbd", key)), h("dd", label)));
  const dialog = h(
    "dialog",
    { "aria-label": t("Keys"), onclose: () => dialog.remove() },
    h("h2", t("Keys")),
    h("p", t("Ctrl-Enter agrees to a plan or sends a form. Esc leaves a plan or a text box.")),
    h("dl.keys", rows),
    h(".row.end", h("button", { onclick: () => dialog.close() }, t("Close"))),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export const keysButton = () => keyed("?", button(t("Keys"), listKeys, "quiet.small.for-keyboards"));

addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (isChord || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches(TYPING)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const [, , action] = keysInForce().find(([key]) => key === event.key) ?? [];
  if (!action) return;
  event.preventDefault();
  action();
});
