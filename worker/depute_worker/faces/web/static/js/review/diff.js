// A job's changes by file. All files are open, and one's lines are fetched when it comes near the window.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { total } from "../format.js";
import { bind, step } from "../keys.js";
import { icon } from "../parts/icons.js";
import { size } from "../parts/summary.js";
import { button, empty, paged } from "../parts/widgets.js";
import { t } from "../words.js";
import { fileLines, revealed } from "./lines.js";

const FILES_A_PAGE = 100;
/** With more files than this, there is a box to find one. */
const FEW_FILES = 8;
/** The most lines for which room is kept before they have come. */
const ROOM = 60;
const LINES = ".file .line:not(.hunk)";

/** `source` has the `job` whose diff it is, its `conversation`, and whether it is only that one `turn`. */
async function content({ job, turn, conversation }, change) {
  if (change.ignored) return h("p.muted", t("Git ignores this, so it is not in the patch."));
  if (!change.in_patch) return h("p.muted", t("The content of this file was not measured."));
  if (change.added == null) return h("p.muted", t("A binary file."));
  const { patch } = await get(`/jobs/${job}/diff`, { path: change.path, turn });
  return fileLines(patch, change, conversation);
}

/** `schedule(body)` sees to it that `body.load()` is called in time. */
function file(source, change, schedule) {
  const operations = {
    added: t("Added"),
    modified: t("Modified"),
    deleted: t("Deleted"),
    renamed: t("Renamed"),
  };
  const body = h(".content");
  body.style.setProperty("--lines", Math.min(change.added + change.removed, ROOM));
  const failure = (error) =>
    h("p.row", h("span.bad", error.message), button(t("Try again"), body.load, "small"));
  body.load = async () => fill(body, await content(source, change).catch(failure));
  schedule(body);
  return h(
    "details.file",
    { open: true },
    h(
      "summary",
      icon("down"),
      h(`span.operation.${change.operation}`, operations[change.operation]),
      h("code", revealed(change.old_path ? `${change.old_path} → ${change.path}` : change.path)),
      !change.by_agent &&
        h("small", { title: t("A command may have changed it, or a person.") }, t("named by no tool")),
      change.added != null && size(change),
    ),
    body,
  );
}

function loadNearFiles(entries, observer) {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    target.load();
  }
}

export function diff(source, changes, note) {
  if (!changes)
    return empty("edit", t("Not measured"), note ?? t("Changes are measured when an attempt ends."));
  if (!changes.length)
    return empty("edit", t("No changes"), note ?? t("The workspace is as it was when the job started."));
  const nearing = new IntersectionObserver(loadNearFiles, { rootMargin: "100% 0px" });
  const files = h("div");
  function show(text) {
    const matching = changes.filter((change) => change.path.toLowerCase().includes(text.toLowerCase()));
    nearing.disconnect();
    // The first is sure to be wanted, so it does not wait for the page to be laid out.
    const draw = (change) =>
      file(source, change, (body) => (change === matching[0] ? body.load() : nearing.observe(body)));
    fill(files, paged(".files", matching, draw, FILES_A_PAGE));
  }
  function foldOrUnfold() {
    const open = !files.querySelector(".file[open]");
    files.querySelectorAll(".file").forEach((each) => (each.open = open));
  }
  show("");
  const label = t("Find a file");
  const sum = (name) => total(changes, (change) => change[name]) ?? 0;
  return [
    h(
      ".row.changed",
      h("strong", t("{count} file|{count} files", { count: changes.length })),
      size({ added: sum("added"), removed: sum("removed") }),
      h("small.grow", t("Press a line's number to comment on it.")),
      changes.length > 1 && h("button.quiet.small", { onclick: foldOrUnfold }, t("Fold or unfold all")),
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

export function bindDiffKeys(signal) {
  const toFile = (by) => step(".file summary", by)?.parentElement.scrollIntoView();
  const comment = () =>
    (document.activeElement.closest(LINES) ?? step(LINES, 1))?.querySelector(".number").click();
  bind(
    signal,
    ["j", t("Next line"), () => step(LINES, 1)],
    ["k", t("Previous line"), () => step(LINES, -1)],
    ["n", t("Next file"), () => toFile(1)],
    ["p", t("Previous file"), () => toFile(-1)],
    ["c", t("Comment on this line"), comment],
  );
}
