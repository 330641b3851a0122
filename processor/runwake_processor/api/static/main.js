// Shows the view that the address names. Leaving a view ends all of its requests and timers.

import { current, followAddress } from "./address.js";
import { token } from "./api.js";
import { FILTERS } from "./filters.js";
import { onKey } from "./keys.js";
import { openList } from "./list.js";
import { renewSession } from "./proxy_session.js";
import { REPORT_PARAMETERS, openReport } from "./report.js";
import { openRun } from "./run.js";
import { openSignIn } from "./sign_in.js";
import { clearStatus, reportMistake } from "./status.js";
import { offerThemes } from "./theme.js";

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let view = null;
let isFirstView = true;

function leave() {
  view?.life.abort();
  view = null;
  clearStatus();
  signOut.hidden = !token.read();
}

/** A link may leave out the cluster, and naming it later does not make it another run. */
function isOpen({ run, cluster, view: name }) {
  if (!view || view.openedFor.run !== run || view.openedFor.view !== name) return false;
  const known = view.openedFor.cluster;
  return !run || !known || cluster === known;
}

/** A misspelt filter would otherwise pass for one that everything matches. */
function mistakeIn(parameters) {
  const { run, view: name } = parameters;
  if (name && name !== "report") return `There is no view “${name}”.`;
  const ofList = [...FILTERS, "cursor"];
  const known = run ? ["cluster", "task", "show", "find"] : name ? REPORT_PARAMETERS : ofList;
  const unknown = Object.keys(parameters).find((key) => !["run", "view", ...known].includes(key));
  return unknown && `The address holds “${unknown}”, which means nothing here and is ignored.`;
}

function route() {
  const parameters = current();
  if (!isOpen(parameters)) {
    leave();
    const life = new AbortController();
    const open = parameters.run ? openRun : parameters.view === "report" ? openReport : openList;
    view = { openedFor: parameters, life, show: open(main, life.signal, parameters) };
    if (!isFirstView) main.querySelector("h1").focus();
    isFirstView = false;
    scrollTo(0, 0);
  }
  reportMistake(mistakeIn(parameters));
  view.show(parameters);
}

function askForToken(refusal) {
  token.forget();
  leave();
  openSignIn(main, refusal, route);
}

addEventListener("unauthorized", (event) => askForToken(event.detail));
addEventListener("session-ended", (event) => {
  leave();
  renewSession(main, event.detail);
});
addEventListener("keydown", onKey);
signOut.addEventListener("click", () => askForToken(null));
offerThemes(document.getElementById("theme"));
followAddress(route);
