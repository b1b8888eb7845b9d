// All jobs. Those that need a person come first, then what is under way, then the past.

import { get } from "../api.js";
import { fill, h, region } from "../dom.js";
import { compact, folderName, stateNames } from "../format.js";
import { freshened, watch, watchLoaded } from "../live.js";
import { addressWith, parameters, remember } from "../navigation.js";
import { standingSo } from "../review/awaiting.js";
import { desk } from "../review/desk.js";
import { fleet } from "../parts/fleet.js";
import { jobList, needsPerson } from "../parts/summary.js";
import { command, empty, segments, toast } from "../parts/widgets.js";
import { t } from "../words.js";

const PAGE = 30;
const NEXT_IN_LINE = 5;
const TYPING_MS = 200;
const ENDED = ["succeeded", "failed", "cancelled"];

const isFiltered = ({ state, search, workspace, pending, standing }) =>
  Boolean(state || search || workspace || pending || standing);

const group = (title, jobs, more) =>
  jobs.length > 0 && h("section.group", h(".row.spread", h("h2", title), more), jobList(jobs));

/** One more than a page, to know whether another follows. */
async function load(wanted, signal) {
  const { state, search, workspace, pending, standing, before } = wanted;
  // By state, the past is found without walking through a long queue.
  const states = isFiltered(wanted) ? [state] : ENDED;
  const list = (state) => get("/jobs", { state, search, workspace, pending, before, limit: PAGE + 1 }, signal);
  const found = await (standing ? standingSo(standing, signal) : Promise.all(states.map(list)));
  return found
    .flat()
    .filter((job) => !before || job.number < before)
    .sort((a, b) => b.number - a.number)
    .slice(0, PAGE + 1);
}

const needingYou = (jobs) =>
  group(
    t("Needs you"),
    jobs.toSorted((a, b) => b.questions.length - a.questions.length),
  );

function underWay({ running, queued, counts }) {
  const all =
    counts.queued > NEXT_IN_LINE &&
    h("a", { href: "/?state=queued" }, t("All {count} queued", { count: counts.queued }));
  return [
    group(
      t("Running"),
      running.filter((job) => !needsPerson(job)),
    ),
    group(t("Next in line"), queued.slice(0, NEXT_IN_LINE), all),
  ];
}

function results(jobs, wanted, anyJobs) {
  const [filtered, before] = [isFiltered(wanted), wanted.before];
  if (!anyJobs) {
    const start = h("a.button.primary", { href: "/new" }, t("New job"));
    return h(
      ".card",
      empty(
        "play",
        t("No jobs yet"),
        t("Hand a task to an agent from here, or from a terminal:"),
        command('depute run "Add CSV export"'),
        start,
      ),
    );
  }
  if (!jobs.length)
    return (
      (filtered || before) &&
      h(
        ".card",
        empty(
          "note",
          t("No job matches"),
          t("Each word must be somewhere in a job's task, id, workspace or label."),
        ),
      )
    );
  const page = jobs.slice(0, PAGE);
  return [
    group(filtered ? t("Matching jobs") : t("Past jobs"), page),
    h(
      ".row.end.pages",
      before && h("a.button", { href: addressWith({ before: null }) }, t("Newest")),
      jobs.length > PAGE && h("a.button", { href: addressWith({ before: page.at(-1).number }) }, t("Older")),
    ),
  ];
}

/** Says so, where a count on the front page has led here. */
function scopeNote(standing) {
  const notes = {
    pending: t("Only pending results"),
    failed: t("Only the latest work that failed"),
    answered: t("Only the latest jobs that just answered"),
    landed: t("Only the latest results that landed"),
    parked: t("Only parked jobs"),
  };
  return Object.hasOwn(notes, standing) && [notes[standing], h("a", { href: "/" }, t("All jobs"))];
}

/** A project is a folder, with those below it. The choices come after the list, which does not wait for them. */
function projectFilter(chosen, choose, signal) {
  const select = h("select", { "aria-label": t("Project"), onchange: () => choose(select.value) });
  function offer(folders) {
    const value = select.length ? select.value : chosen;
    const all = [...new Set([...folders, value].filter(Boolean))];
    const namesakes = Map.groupBy(all, folderName);
    const name = (folder) => (namesakes.get(folderName(folder)).length > 1 ? folder : folderName(folder));
    const option = (folder) =>
      h("option", { value: folder, title: folder, selected: folder === value }, name(folder));
    fill(select, h("option", { value: "" }, t("All projects")), all.map(option));
  }
  offer([]);
  let offered;
  const show = (folders) => offered === (offered = folders.join("\n")) || offer(folders);
  watchLoaded(() => get("/projects", {}, signal), show, signal);
  return select;
}

export function page({ signal }) {
  const glance = region(".glance", fleet);
  const active = region(".stack", underWay);
  const urgent = region("div", needingYou);
  const lead = h(".stack.lead", urgent);
  const scope = region(".row.scope", scopeNote);
  const found = region(".stack", results);
  const counters = Object.fromEntries(Object.keys(stateNames()).map((state) => [state, h("small")]));
  let searching, typing;

  function narrow(changes) {
    remember({ ...changes, before: null, standing: null });
    showWanted();
  }

  function showWanted() {
    searching?.abort();
    searching = new AbortController();
    const [wanted, current] = [parameters(), AbortSignal.any([signal, searching.signal])];
    scope.show(wanted.pending ? "pending" : wanted.standing);
    active.hidden = lead.hidden = glance.hidden = isFiltered(wanted) || Boolean(wanted.before);
    // Summing up reads many jobs, which would hold back a search that does not show it.
    if (!lead.hidden && lead.lastChild === urgent) lead.append(desk(signal));
    // They count every job, and not just the matches.
    for (const counter of Object.values(counters)) counter.hidden = isFiltered({ ...wanted, state: null });
    const show = (jobs, status) => {
      found.ariaBusy = null;
      found.show(
        jobs.map((job) => freshened(job, status)),
        wanted,
        Object.values(status.counts).some(Boolean),
      );
    };
    found.ariaBusy = "true";
    // A search that is refused, as for its length, has found nothing.
    const loadOrSay = () =>
      load(wanted, current).catch((error) => {
        if (error.status !== 400) throw error;
        toast(error.message, "bad");
        return [];
      });
    watchLoaded(loadOrSay, show, current);
  }

  function search({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || narrow({ search: target.value.trim() }), TYPING_MS);
  }

  showWanted();
  watch(({ workers, paused, counts, cooldowns, running, queued }) => {
    const titled = (worker) => ({ ...worker, title: running.find((job) => job.id === worker.job)?.title });
    glance.show({ workers: workers.map(titled), paused, counts, cooldowns });
    urgent.show(running.filter(needsPerson));
    active.show({ running, queued, counts });
    Object.entries(counters).forEach(
      ([state, counter]) => (counter.textContent = counts[state] ? compact(counts[state]) : ""),
    );
  }, signal);

  const states = Object.entries(stateNames()).map(([state, name]) => [state, [name, counters[state]]]);
  const { state = "", search: value, workspace } = parameters();
  return [
    h("h1.unseen", t("Jobs")),
    h(
      ".row.spread.filters",
      segments("state", t("State"), { "": t("All"), ...Object.fromEntries(states) }, state, (state) =>
        narrow({ state }),
      ),
      h("span.grow"),
      projectFilter(workspace, (workspace) => narrow({ workspace }), signal),
      h("input", {
        type: "search",
        value,
        placeholder: t("Search jobs"),
        "aria-label": t("Search jobs"),
        oninput: search,
      }),
    ),
    scope,
    lead,
    glance,
    active,
    found,
  ];
}
