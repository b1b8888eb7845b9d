// One job: what was asked, what is happening, what came of it, and all that can be done about it.

import { get, pause } from "../api.js";
import { drawn, h, region } from "../dom.js";
import { number, reviewNames } from "../format.js";
import { moment, watch, watchLoaded } from "../live.js";
import { parameters, remember } from "../navigation.js";
import { composer, jobButtons } from "../parts/actions.js";
import { attemptStrip } from "../parts/attempts.js";
import { answerCard, cautionCard, checkCard, details, notLandedCard, taskCard } from "../parts/cards.js";
import { openRequests, request } from "../parts/request.js";
import { badge, lastCheck, situation } from "../parts/summary.js";
import { timeline } from "../parts/timeline.js";
import { segments } from "../parts/widgets.js";
import { decisionBar } from "../review/bar.js";
import { changesOf } from "../review/changes.js";
import { whereItLanded } from "../review/landing.js";
import { t } from "../words.js";

/** The least time between two readings of the record, however fast events come. */
const REREAD_MS = 200;

function headline(job) {
  const isDecided = job.review && job.review !== "pending";
  const fate = job.review === "landed" ? whereItLanded(job) : reviewNames()[job.review];
  return [
    h("h1", job.title),
    h(
      ".row.standing",
      badge(job),
      h(".doing", isDecided ? h("span", fate) : !job.questions.length && situation(job)),
    ),
  ];
}

const laterTurn = (turn) =>
  turn &&
  h(
    "section.card.notice.warn",
    h(
      "p",
      t("This conversation has gone on. Its latest turn is:"),
      " ",
      h("a", { href: `/jobs/${turn.id}` }, turn.title),
    ),
  );

export async function page({ id, signal }) {
  let reread, readAt;
  const [first, events, destination] = await Promise.all([
    get(`/jobs/${id}`, {}, signal),
    timeline(id, () => reread?.(), signal),
    get(`/jobs/${id}/destination`, {}, signal),
  ]);
  const head = region(".grow", headline);
  const buttons = region(".row", jobButtons);
  const later = region("div", laterTurn);
  const notLanded = region("div", notLandedCard);
  const requests = region(".stack", (asked) => asked.map(request));
  const strip = region("div", attemptStrip);
  const answer = region(".answer.stack", answerCard);
  const cautions = region("div", cautionCard);
  const check = region("div", checkCard);
  const changes = changesOf(first, signal);
  const aside = region("aside.stack", details);
  const writing = composer(first.conversation);
  const bar = decisionBar(first, destination, writing.begin, signal);
  const fileCount = h("small");
  let job = first;

  function show() {
    const brief = { ...job, task: null, answer: null, earlier_answers: null, output: null, changes: null };
    head.show({ ...brief, alerts: null });
    buttons.show(job.id, job.state, Boolean(job.finished_at));
    notLanded.show(job.review === "landed" ? null : job.not_landed);
    requests.show(openRequests(job));
    strip.show(job.attempts, job.chain, job.state);
    answer.show(job.answer, job.output, job.earlier_answers);
    cautions.show(job.cautions);
    check.show(job.check, lastCheck(job));
    aside.show({ ...brief, alerts: null, last_action: null, last_action_cause: null, last_output_at: null });
    fileCount.textContent = job.changes?.length ? number(job.changes.length) : "";
    for (const part of [writing, changes, bar]) part.show(job);
  }

  function showTurns(turns) {
    const [latest, place] = [turns.at(-1), turns.findIndex((turn) => turn.id === job.id)];
    const named = ({ id, title }) => ({ id, title });
    later.show(latest.id !== job.id && named(latest));
    changes.picker.show(turns.slice(0, place + 1).map(named));
  }

  function openTab(tab) {
    remember({ tab: tab !== usualTab && tab });
    [events.hidden, changes.hidden] = [tab === "changes", tab !== "changes"];
    show();
  }

  // A result is read from its evidence down, across the whole page. Any other job is read from its task.
  const isResult = Boolean(first.review && first.changes?.length);
  const usualTab = isResult ? "changes" : "timeline";
  const tab = ["changes", "timeline"].find((name) => name === parameters().tab) ?? usualTab;
  openTab(tab);
  async function readAgain(status) {
    const now = moment(status);
    if (job.finished_at && now === readAt) return;
    [job, readAt] = [await get(`/jobs/${first.id}`, {}, signal), now];
    show();
    await pause(REREAD_MS);
  }
  drawn().then(() => {
    reread = watch(readAgain, signal);
    watchLoaded(() => get(`/conversations/${first.id}`, {}, signal), showTurns, signal);
  });

  const tabs = segments(
    "tab",
    t("View"),
    { timeline: t("Timeline"), changes: [t("Changes"), fileCount] },
    tab,
    openTab,
  );
  const saysMore =
    first.task.trim() !== first.title || first.acceptance.length > 0 || first.context.length > 0;
  const task = saysMore && taskCard(first.task, first.acceptance, first.context);
  const evidence = h("section.card.tabbed", h(".tabs", tabs, changes.picker), events, changes);
  const [above, beside] = isResult
    ? [
        [cautions, notLanded, check, evidence],
        [answer, task, strip],
      ]
    : [strip, [cautions, notLanded, task, answer, evidence, check]];
  return [
    h(".heading", head, buttons),
    later,
    requests,
    above,
    h(".columns", h(".stack", beside, writing), aside),
    bar,
  ];
}
