// A job's events: the last page at first, new ones as they come, and earlier ones on request.

import { follow, get } from "../api.js";
import { h } from "../dom.js";
import { cause, stateNames, timeOfDay } from "../format.js";
import { fromServer, t } from "../words.js";
import { icon } from "./icons.js";
import { button } from "./widgets.js";

const PAGE = 150;
/** While the reader follows the end, older rows than these are dropped. They can be loaded again. */
const MAX_ROWS = 600;
const NEAR_END_PIXELS = 40;

const said = (label, text) => [h("strong", label), " ", h("span", text)];
/** An alert ends with the commands that deal with it. Here there are buttons for that. */
const withoutAdvice = (text) => fromServer(text.replace(/ (— use|You can wait,) `depute [^—]*$/, ""));

/** Its icon, its tone and its content; or nothing, for an event that is not worth a row. */
function describe(event) {
  const { text, failure, ok } = event;
  switch (event.type) {
    case "started":
      return [
        "play",
        "start",
        [h("strong", t("Attempt {number}", { number: event.attempt })), " ", h("code", text)],
      ];
    case "thinking":
      return ["thinking", "thought", text || t("Thinking…")];
    case "text":
      return ["text", "prose", text];
    case "tool_start":
      return [event.tool_kind ?? "other", "tool", [h("strong", event.tool), " ", h("code", text)]];
    case "tool_end":
      if (event.denied) return ["cancelled", "warn", said(t("Denied"), text || event.tool)];
      if (ok === false) return ["failed", "bad", said(t("Tool failed"), text || event.tool)];
      return text && [null, "result", h("code", text)];
    case "error":
      return ["alert", "bad", said(failure ? cause(failure) : t("Error"), failure?.message ?? text)];
    case "check":
      return ok ? ["succeeded", "good", said(t("Check passed"))] : ["failed", "bad", said(t("Check failed"))];
    case "message":
      return ["person", "own", fromServer(text)];
    case "stalled":
      return ["alert", "bad", said(t("Stalled"), withoutAdvice(text))];
    case "failover":
      return ["next", "warn", said(t("Failover"), fromServer(text))];
    case "parked":
      return ["queued", "warn", said(t("Parked"), failure ? [cause(failure), ": ", failure.message] : text)];
    case "reattached":
      return ["note", "warn", said(t("Re-attached"), text)];
    case "needs_input":
      return ["asking", "warn", said(t("Needs you"), withoutAdvice(text))];
    case "finished": {
      const [state] = text.split(/[:\n]/); // Its cautions follow on further lines.
      return [
        state,
        { succeeded: "good", failed: "bad" }[state] ?? "note",
        said(stateNames()[state], state === "failed" && failure?.message),
      ];
    }
    case "usage":
      return null;
    default:
      return ["note", "note", text];
  }
}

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
  if (first.at(-1)?.type !== "finished") follow(jobId, first.at(-1)?.cursor, add, signal);
  return pane;
}
