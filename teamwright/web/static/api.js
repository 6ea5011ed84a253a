// Requests to the server, with the token. Tells the user when the server is gone or the token is wrong.
import { $, el, openSheet } from "./dom.js";
import { words } from "./words.js";

const RETRY_MILLISECONDS = 2000;

let wasGone = false;

/** The page already says so. */
export class Unreachable extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function request(method, path, body, { headers, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  headers = { ...headers, Authorization: `Bearer ${encodeURI(localStorage.token ?? "")}` };
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, signal, body: isJson ? JSON.stringify(body) : body }).catch(
    () => signal?.throwIfAborted(),
  );
  // A proxy answers for a server that is gone.
  if (!response || [502, 503, 504].includes(response.status)) {
    setGone(true);
    throw new Unreachable();
  }
  if (response.status === 401) {
    askForToken();
    throw new Unreachable();
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(words.refusals[refusal.code] ?? refusal.detail ?? refusal.message ?? `HTTP ${response.status}`);
}

export const json = async (...given) => (await request(...given)).json();

/** Calls `back` whenever a server that was gone answers again. */
export async function watchServer(back) {
  for (let beat = 1; ; beat++) {
    await pause(RETRY_MILLISECONDS);
    if (!wasGone && (beat % 3 || document.hidden)) continue;
    const answers = await fetch("/", { method: "HEAD" }).then((reply) => reply.ok, () => false);
    if (wasGone && answers) back();
    setGone(!answers);
  }
}

function setGone(isGone) {
  wasGone = isGone;
  $("offline").hidden = !isGone;
}

function askForToken() {
  if ($("sheet").open && $("token")) return;
  const field = el("input", { id: "token", type: "password", ariaLabel: words.token, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    localStorage.token = field.value.trim();
    location.reload();
  };
  const form = el("form.row", { onsubmit }, field, el("button.primary", {}, words.enter));
  openSheet(words.token, el("p.muted", {}, words.tokenHint), form);
  field.focus();
}
