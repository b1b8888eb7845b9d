// What surrounds every page: the header, and the sign that the connection is lost.

import { signedIn } from "../api.js";
import { fill, h, region } from "../dom.js";
import { currentLanguage, switchLanguage, t } from "../words.js";
import { icon } from "./icons.js";
import { iconButton } from "./widgets.js";

const root = document.documentElement;

const connection = region(
  ".banner",
  (problem) =>
    problem && [icon("alert"), h("strong", t("Connection lost. Trying again…")), h("span", problem)],
);
document.querySelector("#connection").append(connection);

export function showConnection(error) {
  root.classList.toggle("offline", Boolean(error));
  connection.show(error?.message, currentLanguage());
}

function applyTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Back at the system's own choice, follow the system again.
  if (next === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  applyTheme();
}

export function drawFrame(redraw) {
  const sections = {
    "/": t("Jobs"),
    "/flows": t("Workflows"),
    "/usage": t("Usage"),
    "/settings": t("Settings"),
  };
  const section = `/${location.pathname.split("/")[1]}`;
  const here = section in sections || section === "/new" ? section : "/";
  const link = ([href, name]) => h("a", { href, "aria-current": href === here && "page" }, name);
  const isChinese = currentLanguage() === "zh";
  const other = isChinese ? { lang: "en", name: "English" } : { lang: "zh-Hans", name: "中文" };
  const translate = () => {
    switchLanguage();
    redraw();
  };
  root.lang = isChinese ? "zh-Hans" : "en";
  applyTheme();
  fill(
    document.querySelector("body > header"),
    h("a.brand", { href: "/" }, h("img", { src: "/static/icon.svg", alt: "" }), "depute"),
    signedIn() && h("nav", Object.entries(sections).map(link)),
    h(
      ".tools",
      h("button.quiet", { lang: other.lang, onclick: translate }, other.name),
      iconButton("theme", t("Switch between light and dark"), switchTheme),
      signedIn() && h("a.button.primary", { href: "/new" }, icon("plus"), t("New job")),
    ),
  );
}
