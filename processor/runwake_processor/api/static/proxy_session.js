// Behind a sign-in proxy the page holds no token. Only a whole load of the page can follow the
// proxy to the identity provider and back, so that is how a session is renewed.

import { el } from "./dom.js";

const RENEWED = "runwake.renewed";
// A second end within this time means that loading again does not help.
const LOOPING = 60_000;

export const isOurs = (response) =>
  response.headers.get("Content-Type")?.startsWith("application/problem+json");

/** Whether a proxy turned the request away, or added a token that the processor refused. */
export function proxyWantsSignIn(response, sentToken) {
  if (!isOurs(response)) {
    return response.type === "opaqueredirect" || [401, 403].includes(response.status);
  }
  return !sentToken && response.headers.get("WWW-Authenticate")?.includes("invalid_token");
}

/** `refusal` is the processor's reason, where it was the one to refuse. */
export function renewSession(main, refusal) {
  const again = el("button.primary", "Sign in again");
  again.addEventListener("click", () => location.reload());
  const cause = refusal || "your session has ended";
  main.replaceChildren(
    el(
      "div.card.sign-in",
      el("h1", "Not signed in"),
      el("p.banner.outage", { role: "alert" }, `Your company's sign-in stopped working: ${cause}.`),
      again,
    ),
  );
  document.title = "Not signed in · runwake";
  again.focus();
  if (Date.now() - Number(sessionStorage.getItem(RENEWED)) < LOOPING) return;
  sessionStorage.setItem(RENEWED, Date.now());
  location.reload();
}
