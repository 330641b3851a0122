// Asks for a token. The field has no name and the form no action, so it can't end up in a URL.

import { token } from "./api.js";
import { el } from "./dom.js";

export function openSignIn(main, refusal, onToken) {
  const field = el("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: String.raw`\s*[!-~]+\s*`,
    title: "A token has only ASCII letters, digits and punctuation.",
  });
  const lasting = el("input", { type: "checkbox" });
  const form = el(
    "form.card.sign-in",
    el("h1", "Sign in"),
    el(
      "p.faint",
      "Use the processor's API token or, where Kubernetes decides access, one from ",
      el("code", "kubectl create token"),
      ".",
    ),
    refusal && el("p.banner.outage", { role: "alert" }, `Not signed in: ${refusal}.`),
    el("label", "Token", field),
    el("label.check", lasting, "Stay signed in on this browser"),
    el("button.primary", "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    token.keep(field.value.trim(), lasting.checked);
    onToken();
  });
  main.replaceChildren(form);
  document.title = "Sign in · runwake";
  field.focus();
}
