// Says whether the page can be trusted. It is "Live" only while everything is known to be current.

import { el, show } from "./dom.js";
import { ago, clock } from "./format.js";

const INDICATORS = {
  connecting: "○ Connecting",
  live: "● Live",
  reconnecting: "○ Reconnecting",
  behind: "▲ Not up to date",
};

const troubles = new Map();
let stream = null;
let record = null;
let mistake = null;

export function reportStream(state) {
  stream = state;
  draw();
}

/** A null problem ends the trouble that `source` had. */
export function reportTrouble(source, problem) {
  if (problem) troubles.set(source, problem);
  else if (!troubles.delete(source)) return;
  draw();
}

/** Takes the API's status, or null while it is not known. */
export function reportRecord(status) {
  record = status;
  draw();
}

export function reportMistake(sentence) {
  mistake = sentence;
  draw();
}

export function clearStatus() {
  troubles.clear();
  [stream, record, mistake] = [null, null, null];
  draw();
}

function draw() {
  const [trouble] = troubles.values();
  const cause = trouble?.message ?? record?.problem;
  // What holds up every cluster is said once.
  const stale = record?.problem ? [] : (record?.observations.filter((seen) => seen.stale) ?? []);
  show(
    document.getElementById("banners"),
    cause && outage(cause),
    stale.map(staleness),
    mistake && el("p.banner.stale", mistake),
  );
  const state = cause || stale.length ? "behind" : stream === "live" ? ofRecord() : stream;
  const indicator = document.getElementById("connection");
  indicator.className = state ?? "";
  show(indicator, INDICATORS[state]);
}

/** With no cluster in sight, there is nothing to be live with. */
function ofRecord() {
  if (!record) return "connecting";
  return record.observations.some((seen) => !seen.retired) ? "live" : null;
}

function outage(cause) {
  const advice = `: ${cause}. What you see may be out of date. The page keeps trying.`;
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
