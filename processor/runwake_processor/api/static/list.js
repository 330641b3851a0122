// The live list of runs, with counts and findings. It holds one page, however many runs there are.

import { restoreScroll } from "./address.js";
import { get } from "./api.js";
import { el, show } from "./dom.js";
import { FILTERS, filterForm } from "./filters.js";
import { watchFreshness } from "./freshness.js";
import { ListFindings } from "./list_findings.js";
import { clearFilters, nothing, noteTheWayBack, pager, stateChips } from "./list_parts.js";
import { paced } from "./pacing.js";
import { loading, problemNotice } from "./parts.js";
import { runTable } from "./run_table.js";
import { follow } from "./stream.js";
import { TIMES, readTimes } from "./times.js";

const PAGE_SIZE = 50;
// What the search box is tried as, until one finds a run.
const SEARCHES = ["search", "uid_prefix", "engine_run_id"];

/** Returns the function that shows the list for an address. */
export function openList(main, signal) {
  const places = {
    counts: el("nav.chips", { "aria-label": "Runs by state" }),
    findings: el("div"),
    runs: el("div.card.flush", loading("runs")),
  };
  // Where the focus was when the reader asked for the first row, until the rows have come.
  let steppingFrom = null;
  function stepToFirstRow() {
    steppingFrom = document.activeElement;
    if (places.runs.ariaBusy !== "true") onRows();
  }
  function onRows() {
    if (steppingFrom === document.activeElement) places.runs.querySelector("a")?.focus();
    steppingFrom = null;
  }
  const form = filterForm(signal, stepToFirstRow);
  const heading = el("h1.unseen", { tabindex: -1 }, "Runs");
  places.runs.addEventListener("click", noteTheWayBack);
  main.replaceChildren(heading, form.element, ...Object.values(places));
  document.title = "Runs · runwake";
  const list = { places, form, onRows, counted: { counts: {} } };
  let showing;
  return (parameters) => {
    showing?.abort();
    showing = new AbortController();
    form.fill(parameters);
    keepCurrent(parameters, list, AbortSignal.any([signal, showing.signal]));
    if (document.activeElement.closest("[aria-label='Pages of runs']")) {
      heading.focus();
      scrollTo(0, 0);
    }
  };
}

function keepCurrent(parameters, list, signal) {
  const { places, form } = list;
  const given = FILTERS.filter((name) => parameters[name]);
  const { search, ...filter } = Object.fromEntries(given.map((name) => [name, parameters[name]]));
  const place = { cluster: filter.cluster, namespace: filter.namespace };
  const findings = new ListFindings(places.findings, signal, () => refreshFindings());
  // What the rows were last asked for. Counts and findings ask the same, so that all three agree.
  let asked = null;
  let page = null;
  let status = null;
  let kinds = {};
  let hasFindings = false;

  function draw() {
    if (!page) return;
    show(
      places.runs,
      page.items.length
        ? runTable(page.items, kinds, page.observations.length > 1)
        : nothing(place, given.length > 0 || parameters.cursor, status),
      pager(parameters.cursor, page.next),
    );
  }

  async function loadRuns() {
    const times = await readTimes(parameters, form.element, signal);
    const query = await firstToFind(queriesFor(search, { ...filter, ...times }), signal);
    const before = page;
    page = await get("runs", { ...query, cursor: parameters.cursor, limit: PAGE_SIZE }, signal);
    asked = query;
    // Runs leave a period such as "2h" without any change.
    if (gist(before) !== gist(page) || TIMES.some((name) => filter[name])) refreshFigures();
    form.suggest(page.items);
    draw();
    places.runs.ariaBusy = "false";
    if (!before) restoreScroll();
    list.onRows();
  }

  async function loadCounts() {
    if (!asked) return;
    list.counted = await get("counts", { ...asked, state: null }, signal);
    show(places.counts, stateChips(filter.state, list.counted));
  }

  async function loadFindings() {
    if (!asked) return;
    const runs = page.items.map((run) => run.uid).join(",");
    const marking = get("findings/kinds", { ...place, runs }, signal);
    [{ kinds }] = await Promise.all([marking, findings.load(asked)]);
    draw();
    // They stand above the rows, and move them.
    if (!hasFindings) restoreScroll();
    hasFindings = true;
  }

  function onProblem(problem) {
    if (page && problem.passing) return;
    const title =
      problem.status === 400 ? "A filter can't be understood" : "The runs can't be shown";
    [asked, page] = [null, null];
    show(places.runs, problemNotice(title, problem, problem.status === 400 && clearFilters()));
    show(places.counts);
    show(places.findings);
    places.runs.ariaBusy = "false";
  }

  function onFindingsProblem(problem) {
    if (!problem.passing) show(places.findings, problemNotice("Findings can't be shown", problem));
  }

  // Task changes are too many to follow for a whole cluster, so their counts come by the timer.
  const refreshRuns = paced(loadRuns, { signal, rest: 700, every: 5000, onProblem });
  const refreshCounts = paced(loadCounts, { signal, rest: 1000, every: 60_000 });
  const refreshFindings = paced(loadFindings, {
    signal,
    rest: 1000,
    every: 10_000,
    onProblem: onFindingsProblem,
  });
  function refreshFigures() {
    refreshCounts();
    refreshFindings();
  }
  function refresh() {
    refreshRuns();
    if (page) refreshCounts();
  }
  places.runs.ariaBusy = "true";
  // The links must fit the new address at once. Their numbers follow.
  show(places.counts, stateChips(filter.state, list.counted));
  watchFreshness(place, signal, (answer) => {
    status = answer;
    if (page?.items.length === 0) draw();
  });
  follow({ ...place, subject: "run" }, { signal, onLoad: refresh, onChange: refresh });
}

const gist = (page) => page?.items.map(({ uid, state }) => `${uid} ${state}`).join();

/** Child runs are folded into their parents, unless they are what was asked for. */
function queriesFor(search, filter) {
  if (filter.owner) return [{ search, ...filter }];
  const anyRun = SEARCHES.map((name) => ({ [name]: search, ...filter }));
  return [{ search, ...filter, top: true }, ...(search ? anyRun : filter.name ? [filter] : [])];
}

/** The state plays no part, as choosing one must not change what the search means. */
async function firstToFind(queries, signal) {
  for (const query of queries.length > 1 ? queries : []) {
    const { items } = await get("runs", { ...query, state: null, limit: 1 }, signal);
    if (items.length) return query;
  }
  return queries[0];
}
