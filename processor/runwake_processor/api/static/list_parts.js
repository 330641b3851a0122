// What stands around the run list's table: its counts, its pager, and why it is empty.

import { current, linkTo, linkWith } from "./address.js";
import { el } from "./dom.js";
import { SIGNS, chip, loading, notice } from "./parts.js";

const RUN_STATES = Object.keys(SIGNS).filter((state) => state !== "skipped");

export function stateChips(states, { counts, total }) {
  const chosen = states?.split(",") ?? [];
  const link = (wanted) => linkWith({ state: wanted.join(","), cursor: null });
  return [
    chip("all", total, link([]), !chosen.length),
    RUN_STATES.map((state) => {
      const on = chosen.includes(state);
      const toggled = on ? chosen.filter((other) => other !== state) : [...chosen, state];
      return chip(state, counts[state], link(toggled), on);
    }),
  ];
}

export const clearFilters = () => el("a", { href: linkTo({}) }, "Clear the filters");

/** `status` is the API's for this place, or null until it has come. */
export function nothing({ cluster, namespace }, filtered, status) {
  if (!status) return loading("runs");
  const wayOut = filtered && clearFilters();
  // A cluster in trouble may be why nothing can be seen, and has its banner.
  if (!status.permitted && !status.observations.some((seen) => seen.stale)) {
    const title = namespace
      ? `You may not see the namespace ${namespace}`
      : `You may see no namespace${cluster ? ` of a cluster named ${cluster}` : ""}`;
    return notice(title, "You see the runs of a namespace if you may list its pods. ", wayOut);
  }
  if (!status.observations.length) {
    if (cluster) return notice(`No cluster named ${cluster} has reported`, wayOut);
    const advice = ["Start ", el("code", "runwake watcher"), ", and its runs appear here."];
    return notice("No cluster has reported yet", !status.problem && advice);
  }
  if (filtered)
    return notice("No run matches", "Try a part of its name, or fewer filters. ", wayOut);
  return notice("No runs yet", "Runs that you may see appear here as they are created.");
}

// The API pages in one direction, so the tab remembers from which page each was reached.
const wayBack = (cursor) => `runwake.before.${cursor}`;

export function noteTheWayBack({ target }) {
  const { older } = target.dataset;
  if (older) sessionStorage.setItem(wayBack(older), current().cursor ?? "");
}

export function pager(cursor, next) {
  if (!cursor && !next) return null;
  const newer = cursor && sessionStorage.getItem(wayBack(cursor));
  const link = (text, to, more) =>
    el("a", { href: linkWith({ cursor: to }), "data-key": text, ...more }, text);
  return el(
    "nav.pager",
    { "aria-label": "Pages of runs" },
    cursor && newer !== "" && link("Newest runs", null),
    cursor && newer !== null && link("Newer runs", newer),
    next && link("Older runs", next, { "data-older": next }),
  );
}
