// Signs in, draws the frame, and shows the page that the address names.

import { signInWithTicket, signOut, signedIn } from "./api.js";
import { fill, h } from "./dom.js";
import { listen } from "./live.js";
import { followLinks, returnToPlace } from "./navigation.js";
import { page as conversationPage } from "./pages/conversation.js";
import { page as flowPage } from "./pages/flow.js";
import { page as flowsPage } from "./pages/flows.js";
import { page as jobPage } from "./pages/job.js";
import { page as jobsPage } from "./pages/jobs.js";
import { page as settingsPage } from "./pages/settings.js";
import { page as signInPage } from "./pages/sign-in.js";
import { page as submitPage } from "./pages/submit.js";
import { page as usagePage } from "./pages/usage.js";
import { drawFrame, showConnection } from "./parts/frame.js";
import { empty } from "./parts/widgets.js";
import { t } from "./words.js";

const main = document.querySelector("main");
/** By the address, where `*` is an id. */
const PAGES = {
  "/": jobsPage,
  "/jobs": jobsPage,
  "/jobs/*": jobPage,
  "/conversations/*": conversationPage,
  "/flows": flowsPage,
  "/flows/*": flowPage,
  "/new": submitPage,
  "/usage": usagePage,
  "/settings": settingsPage,
};

let leaving = new AbortController();
let ticketProblem = null;
/** Whether the page could not be loaded for want of a server, and so is tried again. */
let stranded = false;

async function render() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, section, id] = location.pathname.split("/");
  const page = signedIn() ? PAGES[id ? `/${section}/*` : `/${section}`] : signInPage;
  const place = history.state?.scrollY;
  stranded = false;
  drawFrame(render);
  let content;
  try {
    if (!page) throw new Error(t("There is no page at this address."));
    content = await page({ id, signal, ticketProblem });
  } catch (error) {
    stranded = error.offline;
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
