// The live list of runs, with counts and findings. It holds one page, however many runs there are.

import { linkTo, linkWith, restoreScroll } from "./address.js";
import { get } from "./api.js";
import { el, show } from "./dom.js";
import { FILTERS, filterForm } from "./filters.js";
import { findingsPanel } from "./findings.js";
import { paced } from "./pacing.js";
import { SIGNS, chip, loading, notice, problemNotice } from "./parts.js";
import { runTable } from "./run_table.js";
import { reportObservations } from "./status.js";
import { follow } from "./stream.js";

const PAGE_SIZE = 50;
const RUN_STATES = Object.keys(SIGNS).filter((state) => state !== "skipped");
// What the search box is tried as, until one finds a run.
const SEARCHES = ["search", "uid", "engine_run_id"];

let lastCounted;

/** Returns the function that shows the list for an address. */
export function openList(main, signal) {
  const form = filterForm(signal);
  const places = {
    counts: el("nav.chips", { "aria-label": "Runs by state" }),
    findings: el("div"),
    runs: el("div.card.flush", loading("runs")),
  };
  const heading = el("h1.unseen", { tabindex: -1 }, "Runs");
  main.replaceChildren(heading, form.element, ...Object.values(places));
  document.title = "Runs · runwake";
  lastCounted = { counts: {} };
  let showing;
  return (parameters) => {
    showing?.abort();
    showing = new AbortController();
    form.fill(parameters);
    keepCurrent(parameters, places, form, AbortSignal.any([signal, showing.signal]));
  };
}

function keepCurrent(parameters, places, form, signal) {
  const given = FILTERS.filter((name) => parameters[name]);
  const { search, ...filter } = Object.fromEntries(given.map((name) => [name, parameters[name]]));
  const scope = { cluster: filter.cluster, namespace: filter.namespace };
  const narrowed = given.some((name) => !(name in scope));
  const tries = queriesFor(search, filter);
  let asked = tries[0];
  let page = null;
  let findings = { items: [] };

  function draw() {
    if (!page) return;
    const listed = new Set(page.items.map((run) => run.uid));
    const relevant = findings.items.filter(
      ({ run_uid: uid, top_run_uid: top }) =>
        !narrowed || !uid || listed.has(uid) || listed.has(top),
    );
    show(places.findings, findingsPanel(relevant, { more: findings.next && !narrowed }));
    show(
      places.runs,
      page.items.length
        ? runTable(page.items, findings.items, page.observations.length > 1)
        : nothing(given.length > 0 || parameters.cursor, page.observations),
      pager(parameters.cursor, page.next),
    );
    places.runs.ariaBusy = "false";
  }

  async function firstToFind() {
    let found;
    for (const query of tries) {
      found = await get("runs", { ...query, cursor: parameters.cursor, limit: PAGE_SIZE }, signal);
      if (found.items.length) return [query, found];
    }
    return [tries[0], found];
  }

  async function loadRuns() {
    const [first, before] = [!page, asked];
    [asked, page] = await firstToFind();
    if (first || asked !== before) refreshCounts();
    reportObservations(
      page.observations.filter(({ cluster }) => cluster === (scope.cluster ?? cluster)),
    );
    form.suggest(page.items);
    draw();
    if (first) restoreScroll();
  }

  async function loadCounts() {
    lastCounted = await get("counts", { ...asked, state: null }, signal);
    show(places.counts, stateChips(filter.state, lastCounted));
  }

  async function loadFindings() {
    findings = await get("findings", scope, signal);
    draw();
  }

  function onProblem(problem) {
    if (page && problem.passing) return;
    const title =
      problem.status === 400 ? "A filter can't be understood" : "The runs can't be shown";
    show(places.runs, problemNotice(title, problem, problem.status === 400 && clearFilters()));
    show(places.counts);
    show(places.findings);
    places.runs.ariaBusy = "false";
  }

  // Task changes are too many to follow for a whole cluster, so their counts come by the timer.
  const refreshRuns = paced(loadRuns, { signal, rest: 700, every: 5000, onProblem });
  const refreshCounts = paced(loadCounts, { signal, rest: 3000, every: 60_000 });
  const refreshFindings = paced(loadFindings, { signal, rest: 3000, every: 10_000 });
  function refresh() {
    refreshRuns();
    refreshFindings();
    if (page) refreshCounts();
  }
  places.runs.ariaBusy = "true";
  // The links must fit the new address at once. Their numbers follow.
  show(places.counts, stateChips(filter.state, lastCounted));
  follow({ ...scope, subject: "run" }, { signal, onLoad: refresh, onChange: refresh });
}

/** Child runs are folded into their parents, unless they are what was asked for. */
function queriesFor(search, filter) {
  if (filter.owner) return [{ search, ...filter }];
  const anyRun = SEARCHES.map((name) => ({ [name]: search, ...filter }));
  return [{ search, ...filter, top: true }, ...(search ? anyRun : filter.name ? [filter] : [])];
}

function stateChips(states, { counts, total }) {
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

const clearFilters = () => el("a", { href: linkTo({}) }, "Clear the filters");

function nothing(filtered, observations) {
  if (filtered)
    return notice("No run matches", "Try a part of its name, or fewer filters. ", clearFilters());
  if (observations.length)
    return notice("No runs yet", "Runs that you may see appear here as they are created.");
  return notice(
    "No cluster has reported yet",
    "Start ",
    el("code", "runwake watcher"),
    ", and its runs appear here.",
  );
}

function pager(cursor, next) {
  if (!cursor && !next) return null;
  return el(
    "nav.pager",
    { "aria-label": "Pages of runs" },
    cursor && el("a", { href: linkWith({ cursor: null }), "data-key": "newest" }, "Newest runs"),
    next && el("a", { href: linkWith({ cursor: next }), "data-key": "older" }, "Older runs"),
  );
}
