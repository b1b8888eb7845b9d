// An ordered picker of targets.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { iconButton } from "./widgets.js";

/** `element.chain()` gives the targets. `whenEmpty` says what having none means. */
export function chainPicker(initial, whenEmpty, tiers, signal) {
  const targets = [...initial];
  const list = h("ol.chain", { "data-empty": whenEmpty });
  const suggestions = h("datalist", { id: "targets" });
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    add();
  };
  const input = h("input.grow", {
    "data-draft": "target",
    list: "targets",
    autocomplete: "off",
    "aria-label": t("Target"),
    placeholder: t("backend or backend:model"),
    onkeydown,
  });

  // The form keeps its draft of the chain through this.
  const mirror = h("input", { type: "hidden", "data-draft": "chain", onchange: restore });

  function restore() {
    targets.splice(0, Infinity, ...JSON.parse(mirror.value));
    draw();
  }

  function changed() {
    mirror.value = JSON.stringify(targets);
    for (const control of [mirror, input]) control.dispatchEvent(new Event("input", { bubbles: true }));
    draw();
  }

  function add() {
    const target = input.value.trim();
    if (!target) return;
    if (!targets.includes(target)) targets.push(target);
    input.value = "";
    changed();
  }

  function move(from, by) {
    const to = Math.max(0, Math.min(targets.length - 1, from + by));
    targets.splice(to, 0, ...targets.splice(from, 1));
    changed();
    list.children[to].querySelectorAll("button")[by < 0 ? 0 : 1].focus();
  }

  function drop(index) {
    targets.splice(index, 1);
    changed();
    input.focus();
  }

  function draw() {
    const item = (target, index) =>
      h(
        "li",
        h("code.grow", target),
        iconButton("up", t("Move {target} up", { target }), () => move(index, -1)),
        iconButton("down", t("Move {target} down", { target }), () => move(index, 1)),
        iconButton("close", t("Remove {target}", { target }), () => drop(index)),
      );
    fill(list, targets.map(item));
  }

  // The CLIs can take seconds to list their models, and any target can be typed meanwhile.
  get("/models", {}, signal).then(
    (models) => {
      const known = Object.entries(models).flatMap(([name, ids]) => [
        name,
        ...(ids ?? []).map((id) => `${name}:${id}`),
      ]);
      fill(
        suggestions,
        [...Object.keys(tiers), ...known].map((value) => h("option", { value })),
      );
    },
    () => {},
  );
  draw();
  const element = h(
    ".picker",
    list,
    h(".row", input, h("button", { type: "button", onclick: add }, t("Add"))),
    suggestions,
    mirror,
  );
  element.chain = () => {
    add(); // A target that is typed but not yet added is meant too.
    return [...targets];
  };
  return element;
}
