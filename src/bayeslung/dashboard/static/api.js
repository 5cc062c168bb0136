// Calls to the server. Whatever goes wrong becomes a `Refusal`, whose message is fit to be shown.

import { isHidden, state, update } from "./state.js";

const UNREACHABLE = "The server cannot be reached. Check the network, and try again.";
const BY_STATUS = { 401: "You are signed out. Sign in again.", 413: "That is larger than the server accepts." };
export const RETRY_MS = 1000;
const PATIENCE_MS = { GET: 90_000, other: 180_000 };

export class Refusal extends Error {
  // The status is 0 if no answer came.
  constructor(status, { detail, cause } = {}) {
    const said = status !== 401 && typeof detail === "string" && inUsersWords(detail);
    super(said || BY_STATUS[status] || (status && status < 502 ? "The server could not do that." : UNREACHABLE));
    Object.assign(this, { status, cause });
  }
}

function inUsersWords(message) {
  const titles = new Map(state.fields.map(({ name, title }) => [name, title.toLowerCase()]));
  const text = message.replace(/\b[a-z]+(_[a-z]+)+\b/g, (name) => titles.get(name) ?? name);
  return text.replace(/^[a-z]+ (?=is |must )/, (word) => word[0].toUpperCase() + word.slice(1));
}

// Without a token of our own, a proxy may be adding one.
export function headers() {
  const token = sessionStorage.getItem("token");
  return { "X-Identities": isHidden() ? "hidden" : "shown", ...(token && { Authorization: `Bearer ${token}` }) };
}

// A late refusal of an earlier token must not end the present one.
export function refusal(status, answer, sent) {
  if (status === 401 && sent.Authorization === headers().Authorization) dispatchEvent(new Event("signedout"));
  return new Refusal(status, answer ?? undefined);
}

// With the `version` of the case that the user saw, a change is refused if the case has moved on.
export async function call(path, { method = "GET", body, version, search, read = "json" } = {}) {
  const isForm = body instanceof FormData;
  const request = {
    method,
    body: isForm ? body : body && JSON.stringify(body),
    keepalive: method !== "GET" && !isForm && JSON.stringify(body ?? "").length < 8000,
    signal: AbortSignal.timeout(PATIENCE_MS[method] ?? PATIENCE_MS.other),
    headers: {
      ...headers(),
      ...(body && !isForm && { "Content-Type": "application/json" }),
      ...(version !== undefined && { "If-Match": `"${version}"` }),
      ...(search && { "X-Search": encodeURIComponent(search.toWellFormed()) }),
    },
  };
  let response;
  try {
    response = await fetch(`/api/${path}`, request);
    if (response.ok) {
      const content = response.status === 204 ? null : await response[read]();
      if (state.isOffline) update(state, { isOffline: false });
      return content;
    }
  } catch {
    update(state, { isOffline: true });
    throw new Refusal(0);
  }
  throw refusal(response.status, await response.json().catch(() => null), request.headers);
}

export function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: addressOf(blob), download: name });
  link.click();
}

export function addressOf(blob) {
  const address = URL.createObjectURL(blob);
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  return address;
}

export const pause = (ms) => new Promise((done) => setTimeout(done, ms));
