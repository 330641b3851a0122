// A page of runs as a table.

import { el } from "./dom.js";
import { ago, joined, number, reasonOf, runDuration, sum, words } from "./format.js";
import { badge, mark, moment, runAnchor, table, warning } from "./parts.js";

const HEADINGS = ["State", "Run", "Why", "Tasks", "Created", "Duration"];
const DONE_FIRST = "succeeded skipped failed terminated untracked running pending".split(" ");

/** `kinds` has the kinds of finding of each run that has any, by uid. */
export function runTable(runs, kinds, severalClusters) {
  const kindsOf = new Map(Object.entries(kinds));
  const rows = runs.map((run) => row(run, kindsOf.get(run.uid) ?? [], severalClusters));
  return table("table.runs", HEADINGS, rows);
}

function row(run, kinds, severalClusters) {
  const otherName = run.display_name !== run.name && run.display_name;
  const place = joined(severalClusters && run.cluster, run.namespace, run.engine, otherName);
  const why = joined(run.cause.reason ? run.cause.summary : reasonOf(run), run.message);
  return el(
    "tr",
    { "data-key": `${run.cluster}/${run.uid}` },
    el("td", badge(run.state)),
    el("td.name", runAnchor(run), el("div.faint", place)),
    el(
      "td.why",
      el(
        "div",
        { title: why },
        kinds.map((kind) => warning(words(kind))),
        run.deleted_at && run.reason !== "deleted" && mark("deleted", "Its object is gone"),
        why,
      ),
    ),
    el("td.tasks", progress(run.task_counts)),
    el("td.created", moment(run.created_at, ago(run.created_at))),
    el("td.duration", runDuration(run)),
  );
}

function progress(counts) {
  const states = DONE_FIRST.filter((state) => counts[state]);
  if (!states.length) return null;
  const title = states.map((state) => `${number(counts[state])} ${state}`).join(", ");
  const shares = states.map((state) =>
    el("i", { "data-state": state, style: `flex:${counts[state]}` }),
  );
  return [
    `${number(counts.succeeded ?? 0)} of ${number(sum(counts))}`,
    el("div.progress", { role: "img", title }, shares),
  ];
}
