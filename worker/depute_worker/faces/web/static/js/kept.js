// What this tab remembers across pages and reloads: drafts, and the keys of requests that got no reply.

export const kept = new Map(JSON.parse(sessionStorage.getItem("kept")));

function store() {
  sessionStorage.removeItem("kept");
  try {
    sessionStorage.setItem("kept", JSON.stringify([...kept]));
  } catch {
    // Megabytes do not fit. They still last until the tab is reloaded.
  }
}

addEventListener("pagehide", store);
document.addEventListener("visibilitychange", store);
