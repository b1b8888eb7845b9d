// A conversation as one thread: what was asked, and what was answered, turn by turn.

import { get } from "../api.js";
import { h, region } from "../dom.js";
import { clock, dollars, folderName, total } from "../format.js";
import { freshened, watchLoaded } from "../live.js";
import { composer } from "../parts/actions.js";
import { markdown } from "../parts/rendered.js";
import { openRequests, request } from "../parts/request.js";
import { badge, elapsed, situation, targetOf } from "../parts/summary.js";
import { longText } from "../parts/widgets.js";
import { t } from "../words.js";

function turn(job) {
  const said = [job.task, ...job.messages.map((message) => message.text)].filter(Boolean);
  const files = job.changes?.length && t("{count} file|{count} files", { count: job.changes.length });
  return [
    said.map((text) => h(".asked", longText(text))),
    h(
      "article.card.answered",
      h(".row", badge(job), h("code.grow", targetOf(job)), h("small", clock("ago", job.created_at))),
      job.answer && markdown(job.answer),
      h(".doing", situation(job)),
      h(
        ".row.footnote",
        h("a", { href: `/jobs/${job.id}?tab=timeline` }, t("Timeline")),
        files ? h("a", { href: `/jobs/${job.id}?tab=changes` }, files) : null,
        h("small", elapsed(job)),
        job.usage.cost_usd != null && h("small", dollars(job.usage.cost_usd)),
      ),
    ),
  ];
}

function summary(count, workspace, cost) {
  return [t("{count} turn|{count} turns", { count }), folderName(workspace), cost != null && dollars(cost)]
    .filter(Boolean)
    .join(" · ");
}

export async function page({ id, signal }) {
  const load = () => get(`/conversations/${id}`, {}, signal);
  const first = await load();
  const subtitle = region("p.muted", summary);
  const thread = region(".stack", (turns) => turns.map(turn));
  const requests = region(".stack", (asked) => asked.map(request));
  const writing = composer(first[0].conversation);

  function show(turns) {
    subtitle.show(
      turns.length,
      turns[0].workspace,
      total(turns, (job) => job.usage.cost_usd),
    );
    thread.show(turns);
    requests.show(turns.flatMap(openRequests));
    writing.show(turns.at(-1));
  }

  show(first);
  watchLoaded(load, (turns, status) => show(turns.map((job) => freshened(job, status))), signal);
  return h(
    ".stack.narrow",
    h("div", h("h1", first.at(-1).label ?? t("Conversation")), subtitle),
    thread,
    requests,
    writing,
  );
}
