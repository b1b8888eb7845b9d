// Moving between pages without loading the document again.

export function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
  scrollTo(0, 0);
}

export function followLinks() {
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
export const remember = (changes) => history.replaceState(null, "", addressWith(changes));
