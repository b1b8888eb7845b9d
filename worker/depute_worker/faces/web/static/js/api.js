// Talking to the server. The token is in localStorage: a cookie would go to every other port of localhost too.

import { kept } from "./kept.js";
import { explained, t } from "./words.js";

/** Several of the server's keep-alive comments. */
const SILENCE_MS = 10_000;

export class ApiError extends Error {
  constructor(status, message, problem) {
    super(message);
    /** 0 if the server did not answer. */
    this.status = status;
    /** The server's own account, if it gave one. */
    this.problem = problem;
  }

  get offline() {
    return this.status === 0 || this.status === 503;
  }
}

export const signedIn = () => Boolean(localStorage.getItem("token"));

function cutOff() {
  throw new ApiError(0, t("The server does not answer."));
}

async function send(method, path, { query = {}, body, signal, token = localStorage.getItem("token") } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const reply = await fetch(`${path}?${given}`, {
    method,
    headers,
    signal,
    body: JSON.stringify(body),
  }).catch(cutOff);
  if (reply.ok) return reply;
  const problem = (await reply.json().catch(() => null))?.error;
  throw new ApiError(reply.status, explained(problem ?? { message: reply.statusText }), problem);
}

const json = async (...request) => (await send(...request)).json().catch(cutOff);

export const get = (path, query, signal) => json("GET", `/api${path}`, { query, signal });
export const post = (path, body) => json("POST", `/api${path}`, { body });
export const patch = (path, body) => json("PATCH", `/api${path}`, { body });
export const remove = (path) => json("DELETE", `/api${path}`);

/** A post that must not be done twice. Until one is answered, the same request goes with the same key. */
export async function postOnce(path, body = {}) {
  const request = JSON.stringify([path, body]);
  if (!kept.has(request)) kept.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const reply = await post(path, { ...body, key: kept.get(request) });
  kept.delete(request);
  return reply;
}

export async function signInWithTicket(ticket) {
  localStorage.setItem("token", (await json("POST", "/sign-in", { body: { ticket } })).token);
}

export async function signInWithToken(token) {
  await send("GET", "/api/status", { token });
  localStorage.setItem("token", token);
}

export const signOut = () => localStorage.removeItem("token");

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Each status as it is pushed, until the connection is lost. EventSource cannot send the token. */
export async function* statuses(leaving) {
  const dropping = new AbortController();
  const drop = () => dropping.abort();
  let watchdog = setTimeout(drop, SILENCE_MS);
  try {
    const reply = await send("GET", "/api/status/events", {
      signal: AbortSignal.any([leaving, dropping.signal]),
    });
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read().catch(cutOff)).done;) {
      clearTimeout(watchdog);
      watchdog = setTimeout(drop, SILENCE_MS);
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      const last = lines.findLast((line) => line.startsWith("data:"));
      if (last) yield JSON.parse(last.slice("data:".length));
    }
  } finally {
    clearTimeout(watchdog);
    drop();
  }
}
