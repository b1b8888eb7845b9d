// The form for a new job.

import { get, postOnce } from "../api.js";
import { h } from "../dom.js";
import { folderName, modeNames } from "../format.js";
import { go } from "../navigation.js";
import { chainPicker } from "../parts/chain.js";
import { form } from "../parts/form.js";
import { icon } from "../parts/icons.js";
import { command, empty, field, segments } from "../parts/widgets.js";
import { t } from "../words.js";

const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
const toggle = (name, label, help) =>
  h("label.toggle", h("input", { type: "checkbox", name }), h("span", label, h("small", help)));

function modeField() {
  const meanings = {
    agent: t("Edits files and runs commands, unattended."),
    edit: t("Edits files, and runs no commands."),
    plan: t("Only reads, and proposes a plan."),
    ask: t("Only reads, and answers."),
  };
  const meaning = h("small", meanings.agent);
  const choices = segments(
    "mode",
    t("Mode"),
    modeNames(),
    "agent",
    (mode) => (meaning.textContent = meanings[mode]),
  );
  return h(".field", h("span", t("Mode")), choices, meaning);
}

function moreOptions() {
  return h(
    "details.options",
    h("summary", icon("down"), t("More options")),
    h(
      ".stack",
      field(t("Acceptance criteria"), h("textarea", { name: "acceptance", rows: 2 }), t("One on each line.")),
      field(
        t("Context"),
        h("textarea", { name: "context", rows: 1 }),
        t("Files in the workspace, one on each line."),
      ),
      h(
        ".fields",
        field(t("Folder within the workspace"), h("input", { name: "folder" })),
        field(t("Label"), h("input", { name: "label" })),
        field(t("Effort"), h("input", { name: "effort", placeholder: "low, medium, high" })),
        field(t("Time limit"), h("input", { name: "time_limit", placeholder: "30m" })),
        field(
          t("Cost limit in dollars"),
          h("input", { name: "max_cost", type: "number", min: 0, step: "any" }),
        ),
        field(t("Priority"), h("input", { name: "priority", type: "number", placeholder: 0 })),
      ),
    ),
  );
}

export async function page({ signal }) {
  const [workspaces, settings] = await Promise.all([
    get("/workspaces", {}, signal),
    get("/settings", {}, signal),
  ]);
  if (!workspaces.length) {
    const why = t(
      "Agents edit files and run commands, so only you can trust a folder. In a terminal there, run:",
    );
    return h(".card.narrow", empty("folder", t("No workspace is trusted yet"), why, command("depute trust")));
  }
  const fallback = settings.chain.join(" → ") || t("the first CLI that is installed");
  const picker = chainPicker([], t("The default: {chain}", { chain: fallback }), settings.tiers, signal);

  async function submit({ workspace, folder, acceptance, context, ...rest }) {
    const all = { ...rest, chain: picker.chain(), acceptance: lines(acceptance), context: lines(context) };
    // What is left empty is left to the project's config.
    const given = Object.fromEntries(Object.entries(all).filter(([, value]) => value && value.length !== 0));
    const job = await postOnce("/jobs", { ...given, workspace: `${workspace}/${folder}` });
    localStorage.setItem("workspace", workspace);
    go(`/jobs/${job.id}`);
  }

  // A narrow box cuts a path's end off, which is what tells it from the others.
  const option = (path) =>
    h(
      "option",
      { value: path, selected: path === localStorage.getItem("workspace") },
      `${folderName(path)} (${path})`,
    );
  const hint = t(
    "Say what to do and how to tell that it is done. The agent knows only this and the workspace.",
  );
  return h(
    ".stack.narrow",
    h("h1", t("New job")),
    form(
      ".card.roomy",
      { draft: "new job", send: submit },
      field(
        t("Task"),
        h("textarea.growing", { name: "task", rows: 5, required: true, autofocus: true, placeholder: hint }),
      ),
      field(t("Workspace"), h("select", { name: "workspace" }, workspaces.map(option))),
      modeField(),
      h(".field", h("span", t("Targets, in the order to try them")), picker),
      field(
        t("Check"),
        h("input", { name: "check", placeholder: "pytest -q" }),
        t("A command that must pass afterwards. Only in agent mode."),
      ),
      h(
        ".fields.pair",
        toggle(
          "worktree",
          t("Work in a private checkout"),
          t("Your files change only when you apply the result."),
        ),
        toggle("approvals", t("Ask me for approval"), t("For backends that speak ACP.")),
      ),
      moreOptions(),
      h(".row.end", h("button.primary", t("Submit job"))),
    ),
  );
}
