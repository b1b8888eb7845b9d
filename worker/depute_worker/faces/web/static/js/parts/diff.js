// A job's changes by file. A file's lines are fetched when it is opened.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { number, total } from "../format.js";
import { fromServer, t } from "../words.js";
import { icon } from "./icons.js";
import { empty, paged } from "./widgets.js";

const FILES_A_PAGE = 100;
const LINES_A_PAGE = 1000;
const LINE_LENGTH = 2000;
/** Up to this many files are all open from the start. */
const FEW_FILES = 8;

const size = (added, removed) =>
  h("span.size", h("span.good", `+${number(added)}`), h("span.bad", `−${number(removed)}`));

function numberedLines(patch) {
  const lines = [];
  let before, after;
  for (const line of patch.split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(0, LINE_LENGTH) + (line.length > LINE_LENGTH ? "…" : "");
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      lines.push({ kind: "hunk", text });
    } else if (line.startsWith("diff ")) before = undefined;
    else if (/^(old|new) mode /.test(line)) lines.push({ kind: "hunk", text });
    else if (before === undefined) continue;
    else if (line[0] === "+") lines.push({ kind: "added", text, after: after++ });
    else if (line[0] === "-") lines.push({ kind: "removed", text, before: before++ });
    else if (line[0] === " ") lines.push({ kind: "kept", text, before: before++, after: after++ });
    else if (line) lines.push({ kind: "hunk", text });
  }
  return lines;
}

const lineRow = ({ kind, text, before, after }) =>
  h(`.line.${kind}`, h("span", before), h("span", after), h("code", text));

/** Every line of a patch, uncut and with its headers. */
export function patchLines(patch) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const row = (text) => h(`.line.${kinds[text[0]] ?? "kept"}`, h("code", text));
  return h(".patch", patch.replace(/\n$/, "").split("\n").map(row));
}

async function content(jobId, change) {
  if (change.ignored) return h("p.muted", t("Git ignores this, so it is not in the patch."));
  if (!change.in_patch) return h("p.muted", t("The content of this file was not measured."));
  if (change.added == null) return h("p.muted", t("A binary file."));
  const lines = numberedLines((await get(`/jobs/${jobId}/diff`, { path: change.path })).patch);
  return lines.length ? paged(".lines", lines, lineRow, LINES_A_PAGE) : h("p.muted", t("No lines changed."));
}

function file(jobId, change, open) {
  const operations = {
    added: t("Added"),
    modified: t("Modified"),
    deleted: t("Deleted"),
    renamed: t("Renamed"),
  };
  const body = h(".content");
  const ontoggle = async ({ target }) => {
    if (target.open)
      fill(body, await content(jobId, change).catch((error) => h("p.bad", fromServer(error.message))));
  };
  return h(
    "details.file",
    { open, ontoggle },
    h(
      "summary",
      icon("down"),
      h(`span.operation.${change.operation}`, operations[change.operation]),
      h("code", change.old_path ? `${change.old_path} → ${change.path}` : change.path),
      !change.by_agent &&
        h("small", { title: t("A command may have changed it, or a person.") }, t("named by no tool")),
      change.added != null && size(change.added, change.removed),
    ),
    body,
  );
}

export function diff(jobId, changes, note) {
  if (!changes)
    return empty("edit", t("Not measured"), note ?? t("Changes are measured when an attempt ends."));
  if (!changes.length)
    return empty("edit", t("No changes"), note ?? t("The workspace is as it was when the job started."));
  const files = h("div");
  const show = (text) => {
    const matching = changes.filter((change) => change.path.toLowerCase().includes(text.toLowerCase()));
    fill(
      files,
      paged(".files", matching, (change) => file(jobId, change, matching.length <= FEW_FILES), FILES_A_PAGE),
    );
  };
  show("");
  const label = t("Find a file");
  return [
    h(
      ".row.changed",
      h("strong", t("{count} file|{count} files", { count: changes.length })),
      size(total(changes, (change) => change.added) ?? 0, total(changes, (change) => change.removed) ?? 0),
      changes.length > FEW_FILES &&
        h("input", {
          type: "search",
          placeholder: label,
          "aria-label": label,
          oninput: (event) => show(event.target.value),
        }),
    ),
    note && h("p.changed.warn", note),
    files,
  ];
}
