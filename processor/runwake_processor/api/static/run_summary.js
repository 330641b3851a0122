// What a run's page says of the run itself: its cause, its facts and the runs it is linked to.

import { linkTo, runLink } from "./address.js";
import { el } from "./dom.js";
import { hourLines, joined, reasonOf, runDuration, span } from "./format.js";
import {
  badge,
  facts,
  inLocalTime,
  lines,
  mark,
  moment,
  outsideLinks,
  quoted,
  runAnchor,
} from "./parts.js";
import { runTable } from "./run_table.js";

const LINKS_IN_VIEW = 8;
const ACTS_IN_VIEW = 20;
const CHILDREN_IN_VIEW = 50;

export function title(run) {
  const { cluster, namespace } = run;
  return [
    badge(run.state),
    el(
      "span.faint",
      el("a", { href: linkTo({ cluster }) }, cluster),
      " / ",
      el("a", { href: linkTo({ cluster, namespace }) }, namespace),
      ` · ${joined(kindOf(run), run.display_name !== run.name && run.display_name)}`,
    ),
  ];
}

/** The engine is left out where the kind says it, as "Job" and "SparkApplication" do. */
const kindOf = ({ engine, kind }) =>
  kind.toLowerCase().startsWith(engine) ? kind : `${engine} ${kind}`;

export function causePanel({ cause, state, uid, cluster }) {
  const href = runLink(cause.run_uid, cluster, cause.task_id);
  const elsewhere = cause.run_uid && cause.run_uid !== uid;
  const link = cause.task_id ? `task ${cause.task_name}` : elsewhere && cause.run_name;
  return el(
    "section.card.cause",
    { "aria-label": "Cause", "data-state": cause.kind === "blocked" ? "blocked" : state },
    el("p.summary", { "aria-live": "polite" }, cause.summary),
    quoted(cause.message),
    cause.notes.map((note) => el("p.faint", inLocalTime(note))),
    link && el("p", el("a", { href }, `Show ${link}`)),
  );
}

export function sidebar(run) {
  const { cluster, namespace, engine_run_id, pipeline, usage } = run;
  const labels = Object.entries(run.labels).map(([key, value]) => {
    const label = `${key}=${value}`;
    return el("div", el("a", { href: linkTo({ label }) }, label));
  });
  const known = facts({
    Reason: reasonOf(run),
    "Engine's phase": run.phase,
    Attempt: run.attempt > 1 && run.attempt,
    Created: moment(run.created_at),
    Started: moment(run.started_at),
    Finished: run.seen_late ? lateEnd(run.finished_at) : moment(run.finished_at),
    Duration: runDuration(run),
    "Usually takes": run.usual_duration_seconds && span(run.usual_duration_seconds * 1000),
    "Queued for": run.queue_seconds && span(run.queue_seconds * 1000),
    Cost: lines([...hourLines(usage.hours), ...(usage.unknown_attempts ? ["partly unknown"] : [])]),
    Waste: lines(
      Object.entries(usage.waste).flatMap(([why, hours]) =>
        hourLines(hours).map((line) => `${line}, ${why}`),
      ),
    ),
    Pipeline:
      pipeline && el("a", { href: linkTo({ view: "report", namespace, pipeline }) }, pipeline),
    Links: outsideLinks(run.links),
    "Asked to go": !run.deleted_at && moment(run.deletion_requested_at),
    Deleted: moment(run.deleted_at),
    "Deleted by": run.deleted_by,
    ...owner(run),
    Name: el(
      "a",
      { href: linkTo({ cluster, namespace, name: run.name }) },
      "All runs of this name",
    ),
    "Engine's id": engine_run_id && el("code", engine_run_id),
    Uid: el("code", run.uid),
    Labels: labels.length > 0 && labels,
  });
  return [
    el("section.card", el("h2", "Details"), known),
    linked("Related runs", run.related, { cluster, namespace, engine_run_id }),
    actsPanel(run.acts),
  ];
}

function actsPanel(acts) {
  if (!acts.length) return null;
  const item = (act) => el("li", act.message, el("div.faint", moment(act.time), ` · ${act.actor}`));
  return el(
    "section.card.linked",
    { "aria-label": "Acts", "data-key": "acts" },
    el("h2", "Acts"),
    el("ul", acts.slice(-ACTS_IN_VIEW).map(item)),
  );
}

const lateEnd = (time) => (time ? ["seen late, at ", moment(time)] : "unknown");

export function childrenPanel({ children, children_findings: kinds, cluster, uid }) {
  if (!children.length) return null;
  return el(
    "section.card.children",
    { "aria-label": "Child runs", "data-key": "children" },
    el("h2", "Child runs"),
    runTable(children.slice(0, CHILDREN_IN_VIEW).reverse(), kinds, false),
    children.length > CHILDREN_IN_VIEW &&
      el("a", { href: linkTo({ cluster, owner: uid }) }, "List them all"),
  );
}

function owner({ owner: reference, schedule, parent, cluster }) {
  if (!reference) return {};
  if (parent) return { Parent: [runAnchor(parent), " ", badge(parent.state)] };
  const itsRuns = el("a", { href: linkTo({ cluster, owner: reference.uid }) }, reference.name);
  if (!schedule) return { [reference.kind]: itsRuns };
  const condition = schedule.deleted_at ? "deleted" : schedule.enabled === false && "switched off";
  return {
    Schedule: [itsRuns, " ", condition && mark(condition), el("div.faint", schedule.schedule)],
    "Next firing": moment(schedule.next_firing_at),
  };
}

function linked(heading, runs, filter) {
  if (!runs.length) return null;
  const items = runs
    .slice(0, LINKS_IN_VIEW)
    .map((run) => el("li", badge(run.state), " ", runAnchor(run)));
  return el(
    "section.card.linked",
    { "aria-label": heading, "data-key": heading },
    el("h2", heading),
    el("ul", items),
    runs.length > LINKS_IN_VIEW && el("a", { href: linkTo(filter) }, "List them all"),
  );
}
