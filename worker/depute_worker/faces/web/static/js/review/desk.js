// What awaits a decision, by project and batch, under a count of what became of the latest work.

import { h, region } from "../dom.js";
import { dollars, folderName } from "../format.js";
import { bind, keysButton, step } from "../keys.js";
import { watchLoaded } from "../live.js";
import { isAnswer, jobRow } from "../parts/summary.js";
import { button } from "../parts/widgets.js";
import { t } from "../words.js";
import { MOST_RESULTS, awaiting } from "./awaiting.js";
import { decide, decisionButton, decisions, dock } from "./decisions.js";

const FIRST_ROWS = 10;
const ROWS = ".desk a.job";

const isPending = (job) => job.review === "pending";
const isSelectable = (job) => isPending(job) || isAnswer(job);
/** Which jobs each decision is for. */
const SUBJECTS = { discard: isPending, dismiss: isAnswer, apply: isPending, pr: isPending, land: isPending };

// These outlast a visit to a job's page.
const selected = new Set();
const unfolded = new Set();
let limit;

const counted = (count) => ({
  pending: t("{count} pending", { count }),
  failed: t("{count} failed", { count }),
  answered: t("{count} answered", { count }),
  landed: t("{count} landed", { count }),
  parked: t("{count} parked", { count }),
});

function tally({ standings, cost_usd }) {
  const address = (name) => (name === "pending" ? "/?pending=true" : `/?standing=${name}`);
  const link = (name) => h("a", { href: address(name) }, counted(standings[name].length)[name]);
  const listed = Object.keys(counted(0)).filter((name) => standings[name]);
  return [
    listed.map(link),
    cost_usd != null && h("span", dollars(cost_usd)),
  ];
}

/** A box for those of the jobs that can be selected. `show()` makes it agree with the selection. */
function checkbox(jobs, label) {
  const ids = jobs.filter(isSelectable).map((job) => job.id);
  const onchange = () => ids.forEach((id) => (box.checked ? selected.add(id) : selected.delete(id)));
  const box = h("input", { type: "checkbox", "aria-label": t("Select {name}", { name: label }), onchange });
  box.show = () => {
    box.checked = ids.every((id) => selected.has(id));
    box.indeterminate = !box.checked && ids.some((id) => selected.has(id));
  };
  return h("label.pick", ids.length > 0 && box);
}

function pile({ name, batch, jobs }, isUnfolded) {
  const { workspace } = jobs[0];
  const rows = isUnfolded ? jobs : jobs.slice(0, FIRST_ROWS);
  const place = [workspace, batch].filter(Boolean).map(folderName);
  return h(
    ".card.list.pile",
    h(
      ".row",
      checkbox(jobs, place.join(" / ")),
      h("h3", { title: workspace }, place[0]),
      batch && h("small", { title: batch }, place[1]),
    ),
    rows.map((job) => h(".choice", { "data-job": job.id }, checkbox([job], job.title), jobRow(job))),
    rows.length < jobs.length &&
      button(
        t("Show more ({count} left)", { count: jobs.length - rows.length }),
        () => unfolded.add(name),
        "more",
      ),
  );
}

function shortfall(count, all) {
  const showMore = () => (limit = MOST_RESULTS);
  return (
    count < all && [
      h("small", t("These are the newest {count} of {all} pending results.", { count, all })),
      !limit && button(t("Show older ones"), showMore, "small"),
    ]
  );
}

export function desk(signal) {
  let jobs = [];
  const chosen = () => jobs.filter((job) => selected.has(job.id));
  const focused = () => document.activeElement.closest(".choice");

  function offers(chosen) {
    const offer = ([name, isFor]) =>
      chosen.some(isFor) &&
      decisionButton(name, chosen.filter(isFor), signal, name === "land" ? "primary" : "plain");
    const clear = () => {
      selected.clear();
      showSelection();
    };
    return (
      chosen.length > 0 && [
        h(
          ".row.grow",
          h("strong", t("{count} selected", { count: chosen.length })),
          button(t("Clear"), clear, "quiet"),
        ),
        h(".row", Object.entries(SUBJECTS).map(offer)),
      ]
    );
  }
  const bar = region(".toolbar", offers);
  const counts = region(".row.tally", tally);
  const piles = region(".stack", (all, open) => all.map((each) => pile(each, open.includes(each.name))));
  const older = region(".row", shortfall);
  const title = h("h2");
  const heading = h(".row.spread", title, h(".row", counts, keysButton()));
  const element = h(
    "section.group.desk",
    { hidden: true, onchange: showSelection },
    heading,
    piles,
    older,
    dock(bar),
  );

  function showSelection() {
    element.querySelectorAll(".pick input").forEach((box) => box.show());
    bar.show(chosen());
  }

  function show({ night, piles: all }) {
    const rows = () => [...element.querySelectorAll(".choice")];
    const place = rows().indexOf(focused());
    jobs = all.flatMap((each) => each.jobs);
    const listed = new Set(jobs.map((job) => job.id));
    selected.forEach((id) => listed.has(id) || selected.delete(id));
    // Once it is shown it stays, since it may hold the report of the last decision.
    element.hidden &&= !jobs.length && !night.standings.landed;
    title.textContent = jobs.length ? t("Awaiting your decision") : t("Nothing awaits your decision");
    counts.show({ standings: night.standings, cost_usd: night.cost_usd });
    piles.show(all, [...unfolded]);
    older.show(jobs.filter(isPending).length, night.standings.pending?.length ?? 0);
    showSelection();
    if (place >= 0 && !focused()) (rows()[place] ?? rows().at(-1))?.querySelector("a").focus();
  }

  /** With nothing selected, a decision's key is for the row that has the focus. */
  function decideOnRow(key) {
    const job = !selected.size && jobs.find((each) => each.id === focused()?.dataset.job);
    const name =
      job && Object.keys(SUBJECTS).find((each) => decisions()[each].key === key && SUBJECTS[each](job));
    if (name) decide(name, [job], signal);
  }
  const tick = (scope) => document.activeElement.closest(scope)?.querySelector(".pick input")?.click();
  bind(
    signal,
    ["j", t("Next row, which Enter opens"), () => step(ROWS, 1)],
    ["k", t("Previous row"), () => step(ROWS, -1)],
    ["x", t("Select this row"), () => tick(".choice")],
    ["X", t("Select its whole project or batch"), () => tick(".pile")],
    ...Object.keys(SUBJECTS).map((name) => {
      const { key, label } = decisions()[name];
      return [key, label, () => decideOnRow(key)];
    }),
  );
  watchLoaded(() => awaiting(signal, limit), show, signal);
  return element;
}
