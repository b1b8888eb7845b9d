// The English text is its own key.

import { CHINESE_PATTERNS } from "./chinese-patterns.js";
import { CHINESE } from "./chinese.js";

const wanted = navigator.languages.find((tag) => /^(en|zh)\b/.test(tag)) ?? "en";

export let language = localStorage.getItem("language") ?? wanted.slice(0, 2);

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

/** `t("Attempt {number}", { number: 2 })`. Where the text has "one|many", `count` chooses. */
export function t(english, values = {}) {
  const forms = ((language === "zh" && CHINESE[english]) || english).split("|");
  return forms
    .at(values.count === 1 ? 0 : -1)
    .replace(/\{(\w+)\}/g, (_, name) =>
      typeof values[name] === "number" ? grouped(values[name]) : values[name],
    );
}

/** The server speaks English. Its commonest sentences are translated, and the rest shown as they are. */
export function fromServer(text) {
  const known = language === "zh" && CHINESE_PATTERNS.find(([pattern]) => pattern.test(text));
  return known ? text.replace(...known) : text;
}
