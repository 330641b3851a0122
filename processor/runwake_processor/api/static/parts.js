// The small pieces that several views share. A state is always a word and a sign, not only a colour.

import { runLink } from "./address.js";
import { el } from "./dom.js";
import { clock, number } from "./format.js";

export const SIGNS = {
  pending: "○",
  running: "►",
  suspended: "II",
  succeeded: "✓",
  failed: "✕",
  terminated: "■",
  skipped: "»",
  untracked: "?",
};

const sign = (state) => el("span.sign", { "aria-hidden": "true" }, SIGNS[state]);

export const badge = (state) => el("span.badge", { "data-state": state }, sign(state), state);

export const mark = (text, title) => el("span.mark", { title }, text);

export const warning = (text, title) => el("span.mark.warning", { title }, text);

/** A link that turns a filter on or off, with how many it would show. */
export function chip(label, count, href, chosen) {
  const state = label in SIGNS ? label : null;
  return el(
    count === 0 ? "a.chip.none" : "a.chip",
    { href, "data-key": label, "data-state": state, "aria-current": chosen && "true" },
    state && sign(state),
    `${label} `,
    el("b", count === undefined ? "…" : number(count)),
  );
}

export function moment(time, text) {
  if (!time) return null;
  const exact = new Date(time).toISOString();
  return el("time", { datetime: exact, title: exact }, text ?? clock(time));
}

/** A sentence of the processor's, which words its times in UTC. */
export function inLocalTime(sentence) {
  return sentence.split(/(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC)/).map((part, index) => {
    const time = index % 2 && Date.parse(part.replace(" UTC", "Z").replace(" ", "T"));
    return time ? moment(time) : part;
  });
}

export const runAnchor = (run) => el("a", { href: runLink(run.uid, run.cluster) }, run.name);

export const quoted = (message) => message && el("pre.message", message);

export const loading = (what) => el("p.notice.loading", { role: "status" }, `Loading ${what}…`);

export const notice = (title, ...advice) => el("div.notice", el("h2", title), el("p", advice));

export function problemNotice(title, problem, ...advice) {
  const sentence = `${problem.message[0].toUpperCase()}${problem.message.slice(1)}. `;
  return notice(title, sentence, problem.passing ? "The page keeps trying." : advice);
}

/** A description list of the entries that have a value. */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value);
  return el(
    "dl.facts",
    known.map(([name, value]) => [el("dt", name), el("dd", value)]),
  );
}

export function table(selector, headings, rows) {
  const head = el(
    "tr",
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  return el(selector, el("thead", head), el("tbody", rows));
}

export const lines = (texts) => texts.length > 0 && texts.map((text) => el("div", text));

/** The processor's link templates allow only http and https. */
export const outsideLinks = (links) =>
  lines(links.map(({ name, url }) => el("a", { href: url, rel: "noreferrer" }, `${name} ↗`)));

/** It stays focusable when it can't be used, so that the keyboard keeps its place. */
export const pageButton = (name, text, usable) =>
  el("button", { name, "aria-disabled": !usable && "true" }, text);
