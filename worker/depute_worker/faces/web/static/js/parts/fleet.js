// Workers, the queue and cooling targets, at a glance.

import { post, remove } from "../api.js";
import { h } from "../dom.js";
import { cause, clock, number } from "../format.js";
import { t, told } from "../words.js";
import { button, command } from "./widgets.js";

const tile = (title, action, ...content) =>
  h("section.card.tile", h(".row.spread", h("h2", title), action), content);

function workerLine({ name, host, job, title }) {
  const doing = job ? h("a", { href: `/jobs/${job}` }, title ?? job) : h("span.muted", t("Idle"));
  return h("li", h(`span.dot.${job ? "running" : "succeeded"}`), h("code", { title: host }, name), doing);
}

function coolingLine({ target, until, failure }) {
  return h(
    "li",
    { title: told(failure) },
    h("span.dot.warn"),
    h("span.name", h("code", target), h("small", cause(failure))),
    h("span.muted", clock("left", until)),
  );
}

export function fleet({ workers, paused, counts, cooldowns }) {
  const figure = (amount, name) => h(".figure", h("strong", number(amount)), name);
  return [
    tile(
      paused ? h("span.warn", t("The queue is paused")) : t("Queue"),
      paused
        ? button(t("Resume"), () => post("/queue/resume"), "small")
        : button(t("Pause"), () => post("/queue/pause"), "small"),
      h(".row.figures", figure(counts.running, t("running")), figure(counts.queued, t("queued"))),
    ),
    tile(
      t("Workers"),
      null,
      workers.length
        ? h("ul", workers.map(workerLine))
        : [h("p.muted", t("None is running. One starts with the next job, or with:")), command("depute up")],
    ),
    tile(
      t("Cooling targets"),
      cooldowns.length > 0 && button(t("Try again now"), () => remove("/cooldowns"), "small"),
      cooldowns.length
        ? h("ul", cooldowns.map(coolingLine))
        : h("p.muted", t("None. A target that hits a limit rests here.")),
    ),
  ];
}
