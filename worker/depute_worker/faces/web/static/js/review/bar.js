// The foot of a job's page: the way through all that awaits a decision, and the decisions on this job.

import { h, region } from "../dom.js";
import { keyed, keysButton } from "../keys.js";
import { icon } from "../parts/icons.js";
import { t } from "../words.js";
import { awaitingWith } from "./awaiting.js";
import { ofComments } from "./comments.js";
import { decisionButton, dock, openTo } from "./decisions.js";

/** All that the buttons depend on. Nothing else has them drawn again under a finger. */
const FACTS = ["id", "number", "conversation", "title", "workspace", "land", "repairs", "pr", "review"];

function tour(jobs, id) {
  const place = jobs.findIndex((job) => job.id === id);
  const link = (key, job, label, picture) =>
    keyed(
      key,
      h(
        "a.button.square",
        { href: job ? `/jobs/${job.id}` : "/", "aria-label": label, title: label },
        icon(picture),
      ),
    );
  return (
    place >= 0 && [
      link("b", jobs[place - 1], t("Previous job to decide on"), "up"),
      link("s", jobs[place + 1], t("Next job to decide on"), "down"),
      h("small", t("{number} of {count}", { number: place + 1, count: jobs.length })),
    ]
  );
}

/** `write()` leads to the box in which one writes to the agent. */
export function decisionBar(first, destination, write, signal) {
  function buttons(names, job) {
    const preferred = job.review === "pending" ? [job.pr && "pr", "land", "apply"] : [];
    const usual = preferred.find((name) => names.includes(name));
    return names.map((name) => decisionButton(name, [job], signal, name === usual ? "primary" : "plain"));
  }
  const sendBack = ofComments(".row", first.conversation, ({ length: count }) => {
    const label = count ? t("Send {count} comment…|Send {count} comments…", { count }) : t("Write back…");
    return keyed("f", h(count ? "button.noted" : "button", { onclick: write }, label));
  });
  const way = region(".row", tour);
  const offered = region(".row.decisions", buttons);
  const element = dock(h(".toolbar", h(".row.grow", way, keysButton()), sendBack, offered));
  element.show = (job) => {
    const facts = Object.fromEntries(FACTS.map((name) => [name, job[name]]));
    const names = job.finished_at ? openTo(job, destination) : [];
    offered.show(names, facts);
    // With nothing to decide, it need not take room from the timeline.
    element.classList.toggle("at-rest", !job.finished_at);
  };
  awaitingWith(first, signal).then(
    (jobs) => way.show(jobs, first.id),
    () => {}, // The page is whole without it.
  );
  return element;
}
