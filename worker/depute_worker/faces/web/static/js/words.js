// The English text is its own key.

import { CHINESE } from "./chinese.js";
import { CAUSES, KINDS, VALUES } from "./chinese/errors.js";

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

/** An error of the server's, in the reader's language. */
export function explained({ kind, message, cause }) {
  if (language !== "zh") return message;
  const known = CAUSES[cause?.code] ?? VALUES[cause?.code];
  return known ? filled(known, cause.facts) : `${KINDS[kind] ?? KINDS.failed}（${message}）`;
}
