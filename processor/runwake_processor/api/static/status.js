// Says when the page can't be trusted to be current: a lost processor, or a stale cluster.

import { el, show } from "./dom.js";
import { ago, clock } from "./format.js";

const CONNECTION = { connecting: "○ Connecting", live: "● Live", reconnecting: "○ Reconnecting" };

const troubles = new Map();
let staleClusters = [];

export function showConnection(state) {
  const indicator = document.getElementById("connection");
  indicator.className = state ?? "";
  show(indicator, CONNECTION[state]);
}

/** A null problem ends the trouble that `source` had. */
export function reportTrouble(source, problem) {
  if (problem) troubles.set(source, problem);
  else if (!troubles.delete(source)) return;
  showBanners();
}

export function reportObservations(observations) {
  staleClusters = observations.filter((observation) => observation.stale);
  showBanners();
}

export function clearStatus() {
  troubles.clear();
  showConnection(null);
  reportObservations([]);
}

function showBanners() {
  const [trouble] = troubles.values();
  show(
    document.getElementById("banners"),
    trouble && outage(trouble),
    staleClusters.map(staleness),
  );
}

function outage({ message }) {
  const advice = `: ${message}. What you see may be out of date. The page keeps trying.`;
  return el("p.banner.outage", el("strong", "Not up to date"), advice);
}

function staleness({ cluster, problem, observed_at: seen }) {
  return el(
    "p.banner.stale",
    el("strong", `Cluster ${cluster} is stale`),
    `: ${problem}. `,
    // The age is hidden from screen readers, which would announce it anew at each update.
    seen && [
      `Last seen at ${clock(seen)}`,
      el("span", { "aria-hidden": "true" }, ` (${ago(seen)})`),
      ". ",
    ],
    "Its runs may have changed since.",
  );
}
