// What ran in a period, what it cost and what was wasted. Each panel loads by itself.

import { go, linkTo, linkWith } from "./address.js";
import { get } from "./api.js";
import { el, show } from "./dom.js";
import { instant, number, span } from "./format.js";
import { watchFreshness } from "./freshness.js";
import { loading, notice, problemNotice } from "./parts.js";
import { durationChart, outcomeChart } from "./report_charts.js";
import { failingNodes, groups, slowerSteps, waste } from "./report_tables.js";
import { TIMES, readTimes, understood } from "./times.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const HOURLY_UP_TO = 3 * DAY;
// Steps and nodes are read attempt by attempt, which for more runs takes longer than anyone waits.
const MOST_RUNS_IN_DETAIL = 10_000;
const MOST_ITEMS = 10_000;
const FIELDS = {
  since: ["Since", "7d"],
  until: ["Until", "now"],
  by: ["Group by", "namespace"],
  namespace: ["Namespace", "any"],
  pipeline: ["Pipeline", "any"],
  label: ["Labels", "team=ml"],
};
const GROUPINGS = ["namespace", "pipeline", "cluster", "cause", "label:team", "task", "node"];
const FILTERS = ["cluster", "namespace", "pipeline", "label", "engine"];
export const REPORT_PARAMETERS = [...Object.keys(FIELDS), ...FILTERS];
const PANELS = {
  outcomes: "Outcomes",
  durations: "Durations",
  groups: "Cost",
  waste: "Waste by cause",
  steps: "Steps that got slower",
  nodes: "Nodes that fail more than their peers",
};

/** Returns the function that shows the report for an address. */
export function openReport(main, signal) {
  const form = reportForm();
  const doubts = el("div");
  const places = Object.fromEntries(Object.keys(PANELS).map((name) => [name, el("div")]));
  const cards = Object.entries(PANELS).map(([name, heading]) =>
    el(`section.card.${name}`, { "aria-label": heading }, el("h2", heading), places[name]),
  );
  const heading = el("h1.unseen", { tabindex: -1 }, "Report");
  main.replaceChildren(heading, form, doubts, el("div.report", cards));
  document.title = "Report · runwake";
  let showing;
  return (parameters) => {
    showing?.abort();
    showing = new AbortController();
    for (const input of form.elements) input.value = parameters[input.name] ?? "";
    const shown = AbortSignal.any([signal, showing.signal]);
    watchFreshness({ cluster: parameters.cluster, namespace: parameters.namespace }, shown);
    load(parameters, form, places, doubts, shown);
  };
}

function reportForm() {
  const fields = Object.entries(FIELDS).map(([name, [label, placeholder]]) =>
    el(
      "div.field",
      el("label", label, el("input", { name, placeholder, list: name === "by" && "groupings" })),
      TIMES.includes(name) && understood(name),
    ),
  );
  const choices = GROUPINGS.map((value) => el("option", { value }));
  const form = el(
    "form.filters",
    el("div.fields", fields),
    el("datalist", { id: "groupings" }, choices),
  );
  form.addEventListener("change", ({ target }) =>
    go(linkWith({ [target.name]: target.value.trim() })),
  );
  return form;
}

async function load(parameters, form, places, doubts, signal) {
  const filter = Object.fromEntries(FILTERS.map((name) => [name, parameters[name]]));
  let period = null;
  show(doubts);
  for (const place of Object.values(places)) show(place, loading("the report"));

  /** The address of the runs that were active in the period, and match this as well. */
  const runs = (more) => {
    const label = [filter.label, more.label].filter(Boolean).join(",");
    return linkTo({
      ...filter,
      active_since: period.since,
      active_until: period.until,
      ...more,
      label,
    });
  };

  /** `query` has the grouping, and `note` goes below the drawings. */
  async function fill(query, drawings, note) {
    try {
      period ??= await readTimes(
        { since: parameters.since, until: parameters.until },
        form,
        signal,
      );
      const asked = { ...filter, ...period, ...query, limit: MOST_ITEMS };
      const report = await get("report", asked, signal);
      // Later panels cover exactly the same time.
      period = { since: report.since, until: report.until };
      for (const [name, draw] of Object.entries(drawings)) {
        const drawn = report.items.length ? draw(report, runs, parameters) : nothingRan();
        show(places[name], drawn, note && el("p.faint", note));
      }
      return report;
    } catch (problem) {
      if (signal.aborted) return null;
      if (problem.status === undefined) throw problem;
      const failure = () => problemNotice("No answer", { message: problem.message });
      for (const name of Object.keys(drawings)) show(places[name], failure());
      return null;
    }
  }

  const first = await fill({ by: parameters.by || "namespace" }, { groups });
  if (!first) {
    for (const [name, place] of Object.entries(places))
      if (name !== "groups" && !signal.aborted) show(place);
    return;
  }
  show(doubts, incomplete(first.incomplete));
  const hourly = instant(first.until) - instant(first.since) <= HOURLY_UP_TO;
  // One at a time, the quickest first, so that one page never takes the whole database.
  const charts = { outcomes: outcomeChart, durations: durationChart };
  const byTime = await fill({ by: hourly ? "hour" : "day", hours: "false" }, charts);
  await fill({ by: "cause" }, { waste });
  const since = byTime && startOfNewestRuns(byTime, hourly ? HOUR : DAY);
  const detail = { hours: "false", ...(since && { since: new Date(since).toISOString() }) };
  const note =
    since &&
    `Only the last ${span(instant(first.until) - since)}, with the newest ` +
      `${number(MOST_RUNS_IN_DETAIL)} runs or so. Choose a namespace or pipeline to look further back.`;
  await fill({ by: "node", ...detail }, { nodes: failingNodes }, note);
  await fill({ by: "step", ...detail }, { steps: slowerSteps }, note);
}

/** From a report by hour or day, which are `length` long. Null if the period has few enough. */
function startOfNewestRuns({ items, since, until }, length) {
  let left = MOST_RUNS_IN_DETAIL;
  for (const { key, runs } of [...items].reverse()) {
    const [start, end] = [instant(key), Math.min(instant(key) + length, instant(until))];
    if (runs > left) {
      const found = end - ((end - start) * left) / runs;
      return found > instant(since) && found < instant(until) ? found : null;
    }
    left -= runs;
  }
  return null;
}

const nothingRan = () => notice("Nothing ran", "Try a longer period, or fewer filters.");

function incomplete(reasons) {
  if (!reasons.length) return null;
  const items = reasons.map((reason) => el("li", reason));
  return el("section.card.doubts", el("h2", "This report is incomplete"), el("ul", items));
}
