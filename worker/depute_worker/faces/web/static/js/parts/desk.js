// What awaits a decision, by project and batch, under a count of what became of the latest work.

import { get } from "../api.js";
import { h, region } from "../dom.js";
import { dollars, folderName } from "../format.js";
import { watchLoaded } from "../live.js";
import { t } from "../words.js";
import { jobRow } from "./summary.js";
import { paged } from "./widgets.js";

const RESULTS = 100;
const EXAMPLES = 40;
const ROWS_A_PAGE = 10;

async function load(signal) {
  const [night, results] = await Promise.all([
    get("/night", { examples: EXAMPLES }, signal),
    get("/jobs", { pending: true, limit: RESULTS }, signal),
  ]);
  const some = (standing) => night.examples.filter((job) => night.standings[standing]?.includes(job.id));
  // An answer may be a question, which must not be buried under results.
  return { night, jobs: [...some("answered"), ...results.reverse(), ...some("failed")] };
}

function tally({ standings, cost_usd }) {
  const words = {
    pending: (count) => h("a", { href: "/?pending=true" }, t("{count} pending", { count })),
    failed: (count) => h("a", { href: "/?state=failed" }, t("{count} failed", { count })),
    answered: (count) => h("span", t("{count} answered", { count })),
    landed: (count) => h("span", t("{count} landed", { count })),
    parked: (count) => h("span", t("{count} parked", { count })),
  };
  return [
    Object.entries(words).map(([name, say]) => standings[name] && say(standings[name].length)),
    cost_usd != null && h("span", dollars(cost_usd)),
  ];
}

function pile(jobs) {
  const { workspace, batch } = jobs[0];
  return h(
    ".card.list.pile",
    h(
      ".row",
      h("h3", { title: workspace }, folderName(workspace)),
      batch && h("small", { title: batch }, folderName(batch)),
    ),
    paged("div", jobs, jobRow, ROWS_A_PAGE),
  );
}

export function desk(signal) {
  const counts = region(".row.tally", tally);
  const piles = region(".stack", (jobs) =>
    [...Map.groupBy(jobs, (job) => JSON.stringify([job.workspace, job.batch])).values()].map(pile),
  );
  const title = h("h2");
  const element = h("section.group.desk", { hidden: true }, h(".row.spread", title, counts), piles);
  function show({ night, jobs }) {
    element.hidden = !jobs.length && !night.standings.landed;
    title.textContent = jobs.length ? t("Awaiting your decision") : t("Nothing awaits your decision");
    counts.show({ standings: night.standings, cost_usd: night.cost_usd });
    piles.show(jobs);
  }
  watchLoaded(() => load(signal), show, signal);
  return element;
}
