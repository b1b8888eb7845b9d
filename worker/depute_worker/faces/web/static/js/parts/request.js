// What an agent waits to hear: an approval, or the answers to its questions.

import { post } from "../api.js";
import { h } from "../dom.js";
import { clock } from "../format.js";
import { revealed, wholePatch } from "../review/lines.js";
import { t } from "../words.js";
import { form } from "./form.js";
import { icon } from "./icons.js";
import { button, segments } from "./widgets.js";

/** A request takes no reply until it has been shown this long, so a click meant for another does nothing. */
const READING_MS = 1000;

const ownWords = (name, required) =>
  h("input.grow", {
    name,
    required,
    autocomplete: "off",
    "aria-label": t("Your answer"),
    placeholder: t("Your answer"),
  });

const approval = ({ text, diff, arguments: rest }, reply) => [
  h("pre", revealed(text)),
  rest && h("pre", revealed(rest)),
  diff && wholePatch(diff),
  h(
    ".row",
    button(t("Approve"), () => reply("approve"), "primary"),
    button(t("Deny"), () => reply("deny")),
  ),
];

const ending = (reply) => [h("button.primary", t("Answer")), button(t("Skip"), () => reply("deny"))];

const oneQuestion = ({ text, options }, reply, draft) => [
  h("p.prose", text),
  form(
    ".row",
    { draft, send: (values) => reply("answer", values.text) },
    options.map((option) => button(option, () => reply("answer", option))),
    ownWords("text", true),
    ending(reply),
  ),
];

function severalQuestions({ parts }, reply, draft) {
  function part({ text, options }, index) {
    const choices = options.map((label) => [label, label]);
    return h(
      ".part",
      h("p.prose", text),
      h(".row", choices.length > 0 && segments(`choice${index}`, text, choices), ownWords(`text${index}`)),
    );
  }
  function send(values) {
    const answers = parts.map((_, index) => values[`text${index}`].trim() || values[`choice${index}`]);
    const open = parts.find((_, index) => !answers[index]);
    if (open) throw new Error(t("This has no answer yet: {question}", { question: open.text }));
    const places = parts.map(({ options }, index) => options.indexOf(answers[index]));
    // Other words reach the agent as they are, so each goes with its question.
    if (places.includes(-1))
      return reply("answer", parts.map(({ text }, index) => `${text} ${answers[index]}`).join("\n"));
    // ";" parts the answers, so an option that holds one goes by its number.
    return reply(
      "answer",
      answers.map((label, index) => (label.includes(";") ? places[index] + 1 : label)).join("; "),
    );
  }
  return form(".stack", { draft, send }, parts.map(part), h(".row", ending(reply)));
}

/** Those of a job's questions that have no reply yet, each with the job's id. */
export const openRequests = ({ id, questions, messages }) =>
  questions
    .filter((question) => !messages.some((message) => message.reply?.question === question.id))
    .map((question) => ({ ...question, job: id }));

export function request(asked) {
  const { job, id, kind, parts, expires_at } = asked;
  const permission = kind === "permission";
  const reply = (decision, text = "") => post(`/jobs/${job}/respond`, { decision, text, question: id });
  const draw = permission ? approval : parts.length ? severalQuestions : oneQuestion;
  const body = h("fieldset", { disabled: true }, draw(asked, reply, `reply ${job} ${id}`));
  // A hidden tab draws no frames, so the time counts from when it is seen.
  requestAnimationFrame(() => setTimeout(() => (body.disabled = false), READING_MS));
  return h(
    "section.card.request",
    h(
      ".row",
      icon("asking"),
      h("h2.grow", permission ? t("The agent asks for permission") : t("The agent has a question")),
      expires_at && h("small", clock("left", expires_at)),
    ),
    body,
  );
}
