// The default chain, the limits, and each backend with its own defaults. One save covers them all.

import { get, patch } from "../api.js";
import { fill, h, region } from "../dom.js";
import { chainPicker } from "../parts/chain.js";
import { form } from "../parts/form.js";
import { icon } from "../parts/icons.js";
import { button, card, command, field, toast } from "../parts/widgets.js";
import { t } from "../words.js";

/** As the config takes it: 1800 is "30m". */
function written(seconds) {
  const [unit, length] = [
    ["h", 3600],
    ["m", 60],
  ].find(([, length]) => seconds > 0 && seconds % length === 0) ?? ["s", 1];
  return seconds == null ? null : `${seconds / length}${unit}`;
}

const limitMeanings = () => ({
  first_output: [t("First output"), t("With none by then, try the next target.")],
  chain_wait: [t("Whole chain's wait"), t("All waiting for first output, added up.")],
  stall: [t("Stall alert"), t("Silence that raises an alert. It stops nothing.")],
  idle: [t("Idle limit"), t("Silence, with no tool running, that ends an attempt.")],
  time_limit: [t("Time limit"), t("One attempt's running time.")],
  park: [t("Parking"), t("How long to wait out a limit, an outage or a sign-in.")],
  approval: [t("Approval"), t("How long a request waits for you.")],
});

const sourceNames = () => ({
  default: t("the default"),
  limits: t("set here"),
  driver: t("the default for this CLI"),
  backend: t("this backend's own setting"),
  first_output: t("follows First output"),
});

/** The value that holds for a limit and its source, and the backends for which another does. */
function inForce(key, { limits, default_limits, limits_in_force }) {
  const said = ({ value, source }) => `${value ? written(value) : t("No limit")} (${sourceNames()[source]})`;
  const usual =
    key in limits
      ? { value: limits[key], source: "limits" }
      : { value: default_limits[key], source: "default" };
  const others = Object.entries(limits_in_force).filter(
    ([, own]) => own[key].value !== usual.value || own[key].source === "backend",
  );
  return [
    h("div", t("In force: {value}", { value: said(usual) })),
    [...Map.groupBy(others, ([, own]) => said(own[key]))].map(([value, backends]) =>
      h(
        "p.warn",
        t("For {backends}: {value}", { backends: backends.map(([name]) => name).join(", "), value }),
      ),
    ),
  ];
}

const chainInForce = ({ chain, chain_in_force }) =>
  chain_in_force.length > 0 &&
  t("In force: {value}", {
    value: `${chain_in_force.join(" → ")} (${chain.length ? t("set here") : t("the first CLI that is installed")})`,
  });

/** `note(draw)` makes a place that shows `draw(settings)`, and again after each save. */
function limitFields({ limits, default_limits, daily_cost }, note) {
  const limit = ([key, [label, help]]) =>
    field(
      label,
      h("input", {
        name: `limits.${key}`,
        value: written(limits[key]),
        placeholder: written(default_limits[key]),
      }),
      [help, note((settings) => inForce(key, settings))],
    );
  const budget = h("input", {
    name: "daily_cost",
    type: "number",
    min: 0,
    step: "any",
    value: daily_cost || null,
    placeholder: t("No limit"),
  });
  return h(
    ".fields",
    Object.entries(limitMeanings()).map(limit),
    field(t("Daily cost"), budget, t("Dollars a day, over all jobs.")),
  );
}

const fixAdvice = ({ name, path, fix_command }) =>
  fix_command
    ? command(fix_command)
    : !path && h("p.muted", t("Check {key} in the config.", { key: `backends.${name}.command` }));

function installedBackend(backend, models, own = {}) {
  const { name, path, version, signed_in, options } = backend;
  const input = (key, more) =>
    h("input", {
      name: `backends.${name}.${key}`,
      value: own[key],
      placeholder: t("The CLI's default"),
      ...more,
    });
  const signIn = {
    true: ["succeeded", t("Signed in")],
    false: ["failed", t("Not signed in")],
    null: ["queued", t("Sign-in unknown")],
  }[signed_in];
  return h(
    "li.backend",
    h(
      ".row",
      h("h3", { title: path }, name),
      h("small.grow", version),
      h(`span.badge.${signIn[0]}`, signIn[1]),
    ),
    fixAdvice(backend),
    h(
      ".fields",
      field(t("Model"), [
        input("model", { list: `models-${name}` }),
        h(
          "datalist",
          { id: `models-${name}` },
          models?.map((value) => h("option", { value })),
        ),
      ]),
      options.includes("effort") && field(t("Effort"), input("effort")),
      options.includes("context_window") &&
        field(t("Context size in tokens"), input("context_window", { type: "number", min: 1 })),
      Object.entries(limitMeanings())
        .filter(([key]) => key in own)
        .map(([key, [label]]) =>
          field(label, input(key, { value: written(own[key]), placeholder: t("As under Limits") })),
        ),
    ),
    models &&
      h(
        "details.options",
        h("summary", icon("down"), t("{count} model|{count} models", { count: models.length })),
        h(
          ".row.models",
          models.map((id) => h("code", id)),
        ),
      ),
  );
}

function backendList(backends, models, settings) {
  const missing = backends.filter((backend) => !backend.path);
  const installed = backends.filter((backend) => backend.path);
  return [
    h(
      "ul",
      installed.map((backend) =>
        installedBackend(backend, models[backend.name], settings.backends[backend.name]),
      ),
    ),
    missing.length > 0 &&
      h(
        "details.options",
        { open: !installed.length },
        h("summary", icon("down"), t("Not installed: {count}", { count: missing.length })),
        h(
          "ul.missing",
          missing.map((backend) => h("li", h("h3", backend.name), fixAdvice(backend))),
        ),
      ),
  ];
}

export async function page({ signal }) {
  let settings = await get("/settings", {}, signal);
  const picker = chainPicker(
    settings.chain,
    t("None is chosen, so jobs use the first CLI that is installed."),
    settings.tiers,
    signal,
  );
  const backends = h(".backends", h("p.muted", t("Asking the installed CLIs…")));

  const notes = [];
  function note(draw) {
    notes.push(region("small.in-force", draw));
    notes.at(-1).show(settings);
    return notes.at(-1);
  }

  async function inspect(refresh) {
    const [found, models] = await Promise.all([
      get("/backends", { refresh }, signal),
      get("/models", { refresh }, signal),
    ]);
    fill(backends, backendList(found, models, settings));
    whole.restore();
  }

  // Only what was edited is sent, so that a default stays a default, and another's edit is not undone.
  async function save() {
    const edited = [...whole.querySelectorAll("input[name]")].filter(
      (input) => input.value !== input.defaultValue,
    );
    const valueOf = ({ value, type }) =>
      value.trim() === "" ? null : type === "number" ? Number(value) : value.trim();
    const changes = Object.fromEntries(edited.map((input) => [input.name, valueOf(input)]));
    const chain = picker.chain();
    if (chain.join("\n") !== settings.chain.join("\n")) changes.chain = chain;
    settings = { ...(await patch("/settings", changes)), chain };
    notes.forEach((each) => each.show(settings));
    edited.forEach((input) => (input.defaultValue = input.value));
    toast(t("Saved. It applies from the next job."));
  }

  inspect(false).catch((error) => fill(backends, h("p.bad", error.message)));
  const whole = form(
    ".stack.narrow",
    { draft: "settings", send: save },
    h("h1", t("Settings")),
    card(
      t("Default chain"),
      h("p.muted", t("A job tries these in order, and moves on when one is limited, signed out or silent.")),
      picker,
      note(chainInForce),
    ),
    h(
      "section.card",
      h(
        ".row.spread",
        h("h2", t("Backends")),
        button(t("Check again"), () => inspect(true), "small"),
      ),
      backends,
    ),
    card(
      t("Limits"),
      h(
        "p.muted",
        t("Write 90s, 30m or 12h. 0 turns a limit off, and an empty field keeps the default."),
        " ",
        t("A job's own time limit and parking win over all of these."),
      ),
      limitFields(settings, note),
    ),
    h(
      ".row.save",
      h("small.grow", t("Commands, environments and trust are set only in the config file.")),
      h("button.primary", t("Save")),
    ),
  );
  return whole;
}
