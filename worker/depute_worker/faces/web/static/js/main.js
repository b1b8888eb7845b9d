// Signs in, draws the frame, and shows the page that the address names.

import { signInWithTicket, signOut, signedIn } from "./api.js";
import { fill, h } from "./dom.js";
import { listen } from "./live.js";
import { followLinks, returnToPlace } from "./navigation.js";
import { drawFrame, showConnection } from "./parts/frame.js";
import { empty } from "./parts/widgets.js";
import { t } from "./words.js";

const main = document.querySelector("main");
/** By the address, where `*` is an id. Each is a module of `pages/`, loaded when it is first needed. */
const PAGES = {
  "/": "jobs",
  "/jobs": "jobs",
  "/jobs/*": "job",
  "/conversations/*": "conversation",
  "/flows": "flows",
  "/flows/*": "flow",
  "/new": "submit",
  "/usage": "usage",
  "/settings": "settings",
};

let leaving = new AbortController();
let ticketProblem = null;
/** Whether the page could not be loaded for want of a server, and so is tried again. */
let stranded = false;

async function render() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, section, id] = location.pathname.split("/");
  const name = signedIn() ? PAGES[id ? `/${section}/*` : `/${section}`] : "sign-in";
  const place = history.state?.scrollY;
  stranded = false;
  drawFrame(render);
  let content;
  try {
    if (!name) throw new Error(t("There is no page at this address."));
    const { page } = await import(`./pages/${name}.js`);
    content = await page({ id, signal, ticketProblem });
  } catch (error) {
    stranded = error.offline;
    // A browser remembers a module that failed to load, so only a new document can try it again.
    if (error instanceof TypeError && error.message.includes("module")) return reloadWhenBack(signal);
    content = empty(
      "alert",
      t("This page cannot be shown"),
      error.message,
      h("a.button", { href: "/" }, t("All jobs")),
    );
  }
  if (signal.aborted) return;
  fill(main, content);
  returnToPlace(place, signal);
  document.title = `${main.querySelector("h1, h2").textContent} · depute`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function reloadWhenBack(signal) {
  const timer = setInterval(
    () =>
      fetch("/healthz").then(
        () => location.reload(),
        () => {},
      ),
    1000,
  );
  signal.addEventListener("abort", () => clearInterval(timer));
}

async function takeTicket() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", location.pathname + location.search);
  await signInWithTicket(ticket).catch((error) => (ticketProblem = error.message));
}

function report(status, error) {
  showConnection(error?.status === 401 ? null : error);
  if (error?.status === 401 && signedIn()) {
    signOut();
    render();
  } else if (status && stranded) render();
}

async function enter() {
  await takeTicket();
  if (signedIn()) listen(report);
  render();
}

followLinks();
addEventListener("popstate", () => (location.hash ? enter() : render()));
enter();
