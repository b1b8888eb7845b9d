// A job's events: the last page at first, new ones as they come, and earlier ones on request.

import { get } from "../api.js";
import { h } from "../dom.js";
import { timeOfDay } from "../format.js";
import { watch } from "../live.js";
import { t } from "../words.js";
import { describe } from "./events.js";
import { icon } from "./icons.js";
import { button } from "./widgets.js";

const PAGE = 150;
/** While the reader follows the end, older rows than these are dropped. They can be loaded again. */
const MAX_ROWS = 600;
const START = "0-0";
const NEAR_END_PIXELS = 40;

function row(event) {
  const [picture, tone, content] = describe(event) || [];
  if (!tone) return [];
  return h(
    `li.event.${tone}`,
    { "data-cursor": event.cursor },
    h("time", picture && timeOfDay(event.at)),
    h("span", picture && icon(picture)),
    h("div", content),
  );
}

/** `changed` is called whenever something has happened to the job. */
export async function timeline(jobId, changed, signal) {
  const load = (before) => get(`/jobs/${jobId}/timeline`, { before, limit: PAGE }, signal);
  const first = await load();
  let oldest = first[0]?.cursor;
  let atEnd = true;

  const list = h(
    "ol.events",
    { "data-empty": t("Nothing has happened yet. Events appear here as they come.") },
    first.flatMap(row),
  );
  const earlier = button(t("Show earlier events"), showEarlier, "more");
  function toEnd() {
    pane.scrollTop = pane.scrollHeight;
    [top, atEnd, latest.hidden] = [pane.scrollTop, true, true];
  }
  const latest = h("button.more.latest", { hidden: true, onclick: toEnd }, t("Go to the latest"));
  let top = 0;
  // Only moving up leaves the end. Rows may have come between a scroll to the end and the news of it.
  function onscroll() {
    if (!pane.clientHeight) return;
    const near = pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_END_PIXELS;
    atEnd = near || (atEnd && pane.scrollTop >= top);
    [top, latest.hidden] = [pane.scrollTop, atEnd];
  }
  const pane = h(
    ".timeline",
    { tabindex: 0, role: "log", "aria-label": t("Timeline"), onscroll },
    earlier,
    list,
    latest,
  );
  earlier.hidden = first.length < PAGE;

  async function showEarlier() {
    const page = await load(oldest);
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    oldest = page[0]?.cursor ?? oldest;
    earlier.hidden = page.length < PAGE;
    list.prepend(...page.flatMap(row));
    pane.scrollTop = pane.scrollHeight - fromEnd;
  }

  function add(events) {
    list.append(...events.flatMap(row));
    // A reader who has scrolled up keeps their place, but not at any cost in memory.
    while (list.childElementCount > (atEnd ? MAX_ROWS : 10 * MAX_ROWS)) {
      list.firstChild.remove();
      [oldest, earlier.hidden] = [list.firstChild.dataset.cursor, false];
    }
    if (atEnd) toEnd();
    changed();
  }

  const sizes = new ResizeObserver(() => atEnd && toEnd());
  sizes.observe(list);
  signal.addEventListener("abort", () => sizes.disconnect());
  let newest = first.at(-1);
  watch(async () => {
    for (let more = true; more && newest?.type !== "finished";) {
      const wanted = { after: newest?.cursor ?? START, limit: MAX_ROWS };
      const events = await get(`/jobs/${jobId}/timeline`, wanted, signal);
      [newest, more] = [events.at(-1) ?? newest, events.length === MAX_ROWS];
      if (events.length) add(events);
    }
  }, signal);
  return pane;
}
