// Markdown, terminal colours and highlighted code. The server parses, and elements are built from its data.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { isFolded, longText, showAll } from "./widgets.js";

/** The server takes no more. Longer text is shown as it was written. */
const [MAX_TEXTS, MAX_TEXT_LENGTH] = [50, 200_000];
/** Of one request, which stays under the size of a body however the text is escaped. */
const MAX_BATCH_LENGTH = 1_000_000;
const MAX_REMEMBERED = 500;
/** All that a node can be. None of these loads, runs or leads to anything. */
const TAGS = new Set(
  "blockquote br code div em h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul".split(
    " ",
  ),
);

function build(node) {
  if (typeof node === "string") return node;
  const [selector, ...children] = node;
  const tag = selector.split(".")[0];
  const attributes = tag === "ol" ? { start: Number(children.shift()) } : {};
  return h(TAGS.has(tag) ? selector : "span", attributes, children.map(build));
}

const waiting = [];
/** One request at a time, or texts that are slow to parse would take all of a browser's connections. */
let sending = false;
/** By source: the `reply` that was asked for, and its `nodes` once they have come. */
const remembered = new Map();

async function sendWaiting() {
  while (waiting.length) {
    let length = 0;
    const fits = ({ source }, index) =>
      index < MAX_TEXTS && (length += source.text.length) < MAX_BATCH_LENGTH;
    const batch = waiting.splice(0, waiting.filter(fits).length);
    const sources = batch.map(({ source }) => source);
    const rendered = await post("/render", sources).catch(() => []);
    batch.forEach(({ resolve }, index) => resolve(rendered[index]));
  }
  sending = false;
}

/** What is asked for at once goes in one request. The nodes are null where the text is to stay as it is. */
function parse(kind, text, name = "") {
  if (!text || text.length > MAX_TEXT_LENGTH) return {};
  const source = { kind, text: text.toWellFormed(), name };
  const key = JSON.stringify(source);
  if (remembered.has(key)) return remembered.get(key);
  if (remembered.size === MAX_REMEMBERED) remembered.clear();
  if (!sending) queueMicrotask(sendWaiting);
  sending = true;
  const parsed = {};
  parsed.reply = new Promise((resolve) => waiting.push({ source, resolve })).then((nodes) => {
    if (nodes === undefined) remembered.delete(key); // The server was away.
    return (parsed.nodes = nodes);
  });
  remembered.set(key, parsed);
  return parsed;
}

/** Plain at first. What is drawn again, as live pages do, is rendered at once and so does not flicker. */
function upgraded(element, { nodes, reply }, plain) {
  if (nodes) return fill(element, nodes.map(build));
  reply?.then((nodes) => nodes && fill(element, nodes.map(build)));
  return fill(element, plain);
}

export function markdown(text) {
  if (text.length > MAX_TEXT_LENGTH) return h("div", longText(text));
  const content = upgraded(h(".markdown"), parse("markdown", text), h("p.prose", text));
  if (!isFolded(text)) return content;
  content.classList.add("folded");
  return h(
    "div",
    content,
    showAll(text, () => content.classList.remove("folded")),
  );
}

/** For inside a `pre`. */
export function terminal(text = "") {
  if (!text.includes("\x1b")) return h("span", text);
  return upgraded(h("span"), parse("terminal", text), text.replace(/\x1b\[[0-9;?]*[a-zA-Z]/g, ""));
}

/** The children of each line. */
export async function highlighted(text, fileName) {
  const lines = await parse("code", text, fileName).reply;
  return lines?.map((line) => line.map(build)) ?? text.split("\n").map((line) => [line]);
}
