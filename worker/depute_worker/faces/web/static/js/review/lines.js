// The lines of one file's patch: numbered, coloured, paired for two columns, and open to comments.

import { fill, h } from "../dom.js";
import { highlighted } from "../parts/rendered.js";
import { paged } from "../parts/widgets.js";
import { t } from "../words.js";
import { anchorOf, commentBox, commentsOn, idOf } from "./comments.js";

const LINES_A_PAGE = 1000;
const LINE_LENGTH = 2000;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

/** Characters that draw nothing, or that reorder their neighbours, are spelled out. */
export const revealed = (text) =>
  text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0).toString(16).toUpperCase();
    return `⟨U+${code.padStart(4, "0")}⟩`;
  });

/** Every line of a patch, uncut and with its headers. */
export function wholePatch(patch) {
  const kinds = { ...KINDS, "@": "hunk" };
  let inHunk = false;
  function row(text) {
    inHunk = text.startsWith("@@") || (inHunk && !text.startsWith("diff "));
    return h(`.line.${inHunk ? (kinds[text[0]] ?? "kept") : "hunk"}`, h("code", text));
  }
  return h(
    ".patch",
    revealed(patch.replace(/\r?\n$/, "").replaceAll("\r\n", "␍\n"))
      .split("\n")
      .map(row),
  );
}

/** Lines of code know their `hunk`, which is a list of them. The rest are of the kind "hunk". */
function parse(patch) {
  const lines = [];
  let hunk, before, after;
  for (const line of patch.split("\n")) {
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const kind = hunk && KINDS[line[0]];
    if (start) [hunk, before, after] = [[], Number(start[1]), Number(start[2])];
    else if (line.startsWith("diff ")) hunk = null;
    if (kind) {
      const numbers = {
        before: kind === "added" ? null : before++,
        after: kind === "removed" ? null : after++,
      };
      hunk.push({ kind, hunk, text: line.slice(1), ...numbers });
      lines.push(hunk.at(-1));
    } else if (hunk && line[0] === "\\") hunk.at(-1).lacksNewline = true;
    else if (start || /^(old|new) mode /.test(line)) lines.push({ kind: "hunk", text: line });
  }
  // A carriage return is worth seeing only where some lines lack it.
  const allHaveReturns = lines.every((line) => !line.hunk || line.lacksNewline || line.text.endsWith("\r"));
  for (const line of lines) line.text = revealed(line.text.replace(/\r$/, allHaveReturns ? "" : "␍"));
  return lines;
}

/** Gives each line its `row` in two columns, and a changed one the `other` line that is beside it. */
function pair(lines) {
  const removed = new Map();
  let [left, right] = [0, 0];
  for (const line of lines) {
    if (line.kind === "removed") removed.set((line.row = ++left), line);
    else if (line.kind === "added") line.other = removed.get((line.row = ++right));
    else line.row = left = right = Math.max(left, right) + 1;
    if (line.other) line.other.other = line;
  }
}

/** Where a line differs from the other one, in whole words. Nothing, if they have little in common. */
function difference({ text, other }) {
  if (!other || text.length > LINE_LENGTH) return null;
  const [ours, theirs] = [text, other.text].map((each) => each.match(/\w+|./gsu) ?? []);
  let [start, end] = ["", ""];
  while (ours.length && ours[0] === theirs[0]) start += ours.shift() && theirs.shift();
  while (ours.length && ours.at(-1) === theirs.at(-1)) end = (ours.pop() && theirs.pop()) + end;
  const isAlike = (start + end).trim().length > Math.min(text.length, other.text.length) / 4;
  return isAlike && ours.length ? [start.length, text.length - end.length] : null;
}

/** Wraps the characters from `start` to `end` in marks, across whatever colours they have. */
function mark(code, [start, end]) {
  const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  let offset = 0;
  for (const node of texts) {
    const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, node.length)];
    offset += node.length;
    if (from >= to) continue;
    const range = new Range();
    range.setStart(node, from);
    range.setEnd(node, to);
    range.surroundContents(h("mark"));
  }
}

const startOf = (line) => line.text.slice(0, LINE_LENGTH);

/** Each side of a hunk is coloured as one text, so that a string of several lines is seen as one. */
async function colour(hunk, path) {
  const sides = ["added", "removed"].map((other) => hunk.filter((line) => line.kind !== other));
  const coloured = await Promise.all(sides.map((side) => highlighted(side.map(startOf).join("\n"), path)));
  sides.forEach((side, which) => side.forEach((line, index) => (line.nodes = coloured[which][index])));
}

/** A kept line has its code twice, once for each column. The style sheet shows what there is room for. */
function codeCells(line, path) {
  const note = { "data-note": line.lacksNewline && t("(no newline at the end)") };
  const cells = [h("code", note)];
  if (line.kind === "kept") cells.push(h("code.twin", { ...note, "aria-hidden": "true" }));
  const changed = difference(line);
  function show(nodes, isCut) {
    const rest = () => h("button.small", { onclick: () => show([line.text], false) }, t("Show all"));
    for (const cell of cells) {
      fill(
        cell,
        nodes.map((node) => node.cloneNode?.(true) ?? node),
        isCut && rest(),
      );
      if (changed) mark(cell, changed);
    }
  }
  const isLong = line.text.length > LINE_LENGTH;
  show([startOf(line)], isLong);
  line.hunk.coloured ??= colour(line.hunk, path);
  line.hunk.coloured.then(() => show(line.nodes, isLong));
  return cells;
}

export function fileLines(patch, { path, operation }, conversation) {
  const lines = parse(patch);
  if (!lines.length) return h("p.muted", t("No lines changed."));
  pair(lines);
  const written = new Map(commentsOn(conversation).map((comment) => [idOf(comment), comment.text]));

  function codeLine(line) {
    const anchor = anchorOf(path, line);
    function comment() {
      const box = row.querySelector(".comment") ?? row.appendChild(commentBox(conversation, anchor));
      box.querySelector("textarea").focus();
      box.scrollIntoView({ block: "nearest" });
    }
    const gutter = (side) =>
      h(`span.number.${side}`, { title: t("Comment on this line"), onclick: comment }, line[side]);
    const draft = written.get(idOf(anchor));
    const row = h(
      `.line.${line.kind}`,
      { tabindex: -1 },
      gutter("before"),
      gutter("after"),
      codeCells(line, path),
      draft && commentBox(conversation, anchor, draft),
    );
    return row;
  }
  function draw(line) {
    const row = line.hunk ? codeLine(line) : h(".line.hunk", h("code", startOf(line)));
    row.style.setProperty("--row", line.row);
    return row;
  }
  // Past one page, a removed line's partner might not be drawn yet.
  const hasTwoSides = !["added", "deleted"].includes(operation) && lines.length <= LINES_A_PAGE;
  return paged(hasTwoSides ? ".lines.paired" : ".lines", lines, draw, LINES_A_PAGE);
}
