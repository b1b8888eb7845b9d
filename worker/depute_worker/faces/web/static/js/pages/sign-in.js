// What a browser sees until it has the token.

import { signInWithToken } from "../api.js";
import { h } from "../dom.js";
import { form } from "../parts/form.js";
import { command, empty } from "../parts/widgets.js";
import { t } from "../words.js";

async function signIn({ token }) {
  await signInWithToken(token.trim()).catch((error) => {
    throw error.status === 401
      ? new Error(t("That is not the token. Copy it again from: depute token"))
      : error;
  });
  location.reload();
}

const codeInTurn = (text, index) => (index % 2 ? h("code", text) : text);

export function page({ ticketProblem }) {
  const input = h("input.grow", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    placeholder: t("Token"),
    "aria-label": t("Token"),
  });
  return h(
    ".card.sign-in",
    empty(
      "key",
      t("Sign in"),
      ticketProblem && h("p.bad", ticketProblem.split("`").map(codeInTurn)),
      t("Open the link that the server printed, or paste what this command prints:"),
      command("depute token"),
      form(".row", { send: signIn }, input, h("button.primary", t("Sign in"))),
    ),
  );
}
