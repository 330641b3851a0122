// Requests to the processor. The token travels only in the Authorization header.

import { linkTo } from "./address.js";
import { isOurs, proxyWantsSignIn } from "./proxy_session.js";

const TOKEN = "runwake.token";
const PATIENCE = 30_000;

export const token = {
  read: () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  keep: (value, lasting) => (lasting ? localStorage : sessionStorage).setItem(TOKEN, value),
  forget() {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  },
};

/** `status` is 0 where no answer came. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
    this.passing = status === 0 || status === 429 || status >= 500;
  }
}

export function noAnswer() {
  throw new Problem(0, "the processor does not answer");
}

/** A successful response, or a Problem. A 401 also raises `unauthorized` on the window. */
export async function request(path, parameters, signal, headers = {}) {
  const bearer = token.read();
  if (bearer) headers = { ...headers, Authorization: `Bearer ${bearer}` };
  const url = `api/v1/${path}${linkTo(parameters)}`;
  const response = await fetch(url, { headers, signal, redirect: "manual" }).catch(noAnswer);
  if (response.ok) return response;
  const ofProxy = proxyWantsSignIn(response, bearer);
  // A proxy's error page is not JSON.
  const { detail = `the answer was HTTP ${response.status}` } = await response
    .json()
    .catch(() => ({}));
  if (ofProxy && !signal.aborted) {
    dispatchEvent(new CustomEvent("session-ended", { detail: isOurs(response) && detail }));
  } else if (response.status === 401 && !signal.aborted) {
    dispatchEvent(new CustomEvent("unauthorized", { detail: bearer && detail }));
  }
  throw new Problem(response.status, detail);
}

export async function get(path, parameters, signal, patience = PATIENCE) {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(patience)]);
  const body = await (await request(path, parameters, limited)).json().catch(noAnswer);
  signal.throwIfAborted();
  return body;
}

export const runPath = (uid, part = "") => `runs/${encodeURIComponent(uid)}${part}`;
