// Moving between pages without loading the document again.

const LOADING_MS = 5000;

const keepPlace = () => history.replaceState({ scrollY }, "");

export function go(address) {
  keepPlace();
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** After Back or a reload, scroll to where the reader was. A page grows as its parts load, so this waits for room. */
export function returnToPlace(place, signal) {
  if (!place) return scrollTo(0, 0);
  const growth = new ResizeObserver(() => scrollTo(0, place));
  growth.observe(document.body);
  const stop = () => growth.disconnect();
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stop, { signal });
  signal.addEventListener("abort", stop);
  setTimeout(stop, LOADING_MS);
}

export function followLinks() {
  history.scrollRestoration = "manual";
  addEventListener("scrollend", keepPlace);
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="/"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
}

export const parameters = () => Object.fromEntries(new URLSearchParams(location.search));

/** This page's address with some parameters changed. Empty ones are dropped. */
export function addressWith(changes) {
  const kept = Object.entries({ ...parameters(), ...changes }).filter(([, value]) => value);
  return location.pathname + (kept.length ? `?${new URLSearchParams(kept)}` : "");
}

/** Keep a filter or a tab in the address, so that it survives a reload. */
export const remember = (changes) => history.replaceState(history.state, "", addressWith(changes));
