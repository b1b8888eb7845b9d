// What a timeline says of each event. Alerts and messages are worded here, from their facts.

import { h } from "../dom.js";
import { cause, duration, stateNames } from "../format.js";
import { whyItWaits } from "../waiting.js";
import { t, told } from "../words.js";
import { markdown, terminal } from "./rendered.js";

const said = (label, ...words) => [h("strong", label), " ", h("span", words)];

function silence({ target, seconds, sign, clue: text, clue_cause }) {
  const clue = told({ text, cause: clue_cause });
  const signs = {
    error: t("Its last error: {clue}", { clue }),
    action: t("Its last action: {clue}", { clue }),
    printed: t("The model has not answered. The CLI printed: {clue}", { clue }),
    none: t("The model has not answered."),
  };
  return [t("{target} has been silent for {time}.", { target, time: duration(seconds) }), " ", signs[sign]];
}

const deedNames = () => ({
  steered: t("Steered"),
  "next turn": t("After this turn"),
  approve: t("Approve"),
  deny: t("Deny"),
  answer: t("Answer"),
});

/** Its icon, its tone and its content; or nothing, for an event that is not worth a row. */
export function describe(event) {
  const { text, failure, ok, facts } = event;
  // What an earlier release stored has no facts.
  const worded = (words) => (facts ? words(facts) : text);
  switch (event.type) {
    case "started":
      return ["play", "start", said(t("Attempt {number}", { number: event.attempt }), h("code", text))];
    case "thinking":
      return ["thinking", "thought", text || t("Thinking…")];
    case "text":
      return ["text", "prose", text && markdown(text)];
    case "tool_start":
      if (event.cause) return ["queued", "tool", told({ ...event, text: `${event.tool} ${text}` })];
      return [event.tool_kind ?? "other", "tool", said(event.tool, h("code", text))];
    case "tool_end":
      if (event.denied) return ["cancelled", "warn", said(t("Denied"), terminal(text || event.tool))];
      if (ok === false) return ["failed", "bad", said(t("Tool failed"), terminal(text || event.tool))];
      return text && [null, "result", h("code", terminal(text))];
    case "error":
      return [
        "alert",
        "bad",
        said(failure ? cause(failure) : t("Error"), terminal(told(failure ?? event))),
      ];
    case "check":
      return ok ? ["succeeded", "good", said(t("Check passed"))] : ["failed", "bad", said(t("Check failed"))];
    case "message":
      return ["person", "own", worded(({ deed, words }) => said(deedNames()[deed], words))];
    case "stalled":
      return ["alert", "bad", said(t("Stalled"), worded(silence))];
    case "failover": {
      const words = (facts) => t("{target}: {cause}. Trying {next}.", { ...facts, cause: cause(failure) });
      return ["next", "warn", said(t("Failover"), worded(words))];
    }
    case "parked": {
      const words = ({ waiting }) => [failure && `${cause(failure)} · `, whyItWaits(waiting)];
      return ["queued", "warn", said(t("Parked"), worded(words))];
    }
    case "reattached": {
      const words = (facts) => t("Worker {worker} took the job up again. Nothing was launched twice.", facts);
      return ["note", "warn", said(t("Re-attached"), worded(words))];
    }
    case "needs_input": {
      const words = ({ asked }) => asked;
      return ["asking", "warn", said(t("Needs you"), worded(words))];
    }
    case "finished":
      if (ok) return ["succeeded", "good", said(stateNames().succeeded)];
      if (failure?.kind === "cancelled") return ["cancelled", "note", said(stateNames().cancelled)];
      return [
        "failed",
        "bad",
        said(stateNames().failed, failure && [cause(failure), " · ", terminal(told(failure))]),
      ];
    case "usage":
      return null;
    default:
      return ["note", "note", terminal(told(event))];
  }
}
