// The English text is its own key.

import { CAUSES, CHINESE } from "./chinese.js";
import { KINDS, VALUES } from "./chinese/errors.js";
import { FLOW_NAMES } from "./chinese/flows.js";

const wanted = navigator.languages.find((tag) => /^(en|zh)\b/.test(tag)) ?? "en";

let language = localStorage.getItem("language") ?? wanted.slice(0, 2);

export const currentLanguage = () => language;

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
}

/** A function that formats in the current language. `toLocaleString` would build a formatter for each value. */
export function formatter(Kind, options) {
  const made = {};
  return (value) => (made[language] ??= new Kind(language, options)).format(value);
}

export const grouped = formatter(Intl.NumberFormat);

const filled = (text, values) =>
  text.replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? grouped(values[name]) : values[name],
  );

/** `t("Attempt {number}", { number: 2 })`. Where the text has "one|many", `count` chooses. */
export function t(english, values = {}) {
  const forms = ((language === "zh" && CHINESE[english]) || english).split("|");
  return filled(forms.at(values.count === 1 ? 0 : -1), values);
}

const andThen = (said, next) => said + (said.endsWith("。") ? "" : "；") + next;

/** In Chinese: a fact, a list of facts, or a cause. Nothing, if a code is one that this page does not know. */
function worded(fact) {
  if (typeof fact === "string") return fact;
  const parts = Object.entries(fact.facts ?? fact).map(([name, part]) => [name, worded(part)]);
  if (parts.some(([, words]) => words === undefined)) return undefined;
  if (Array.isArray(fact)) return parts.map(([, words]) => words).reduce(andThen);
  const sentence = CAUSES[fact.code] ?? VALUES[fact.code];
  return sentence && filled(sentence, Object.fromEntries(parts));
}

const translated = (cause) => language === "zh" && cause && worded(cause);

/** A failure, a caution or the like, in the reader's language. One with no cause is shown as it is stored. */
export const told = ({ text, message, cause }) => translated(cause) || (message ?? text);

/** The same for one of a job's notes, whose causes are stored apart. */
export const noted = (job, text, cause) => told({ text, cause: cause ?? job.note_causes?.[text] });

/** The name of a phase, or of a key of the result. Those of a user's own workflow stay as they are. */
export function namedBy(workflow, name) {
  const names = (language === "zh" && FLOW_NAMES[workflow]) || {};
  return Object.hasOwn(names, name) ? names[name] : name;
}

/** An error of the server's, in the reader's language. */
export function explained({ kind, message, cause }) {
  if (language !== "zh") return message;
  return translated(cause) || `${KINDS[kind] ?? KINDS.failed}（${message}）`;
}
