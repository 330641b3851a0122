// One task with its attempts, and the pods that belong to no task.

import { linkWith } from "./address.js";
import { el } from "./dom.js";
import { blockage, clock, duration, joined, reasonOf, triesOf, words } from "./format.js";
import {
  badge,
  facts,
  lines,
  mark,
  moment,
  notice,
  outsideLinks,
  quoted,
  table,
  warning,
} from "./parts.js";

const MOST_PODS = 100;

export function marksOf(task) {
  const tries = triesOf(task);
  return [
    task.blocked && warning("blocked", blockage(task.blocked)),
    task.repeats > 0 && warning("repeated", "It was run again after it had succeeded"),
    task.disagreement && warning("disputed", "The engine later contradicted this outcome"),
    tries > 1 && mark(`${tries} tries`),
    task.provisional && mark("provisional", "The engine may still retry or reject this outcome"),
    task.role === "tolerated" && mark("tolerated", "The run goes on although this task failed"),
    task.cached && mark("cached", "Its result came from the engine's cache"),
  ];
}

export function taskPanel(task) {
  const { blocked } = task;
  return el(
    "section.card.task",
    { "aria-label": "Chosen task", "data-key": "task" },
    el(
      "header",
      el("h2", task.name),
      badge(task.state),
      el("span", marksOf(task)),
      el("a.last", { href: linkWith({ task: null }) }, "Close"),
    ),
    quoted(blocked?.message ?? task.message),
    facts({
      Blocked:
        blocked && joined(blockage(blocked), blocked.since && `since ${clock(blocked.since)}`),
      Reason: reasonOf(task),
      Started: moment(task.started_at),
      Ended: moment(task.finished_at),
      "Was blocked": lines((task.past_blocks ?? []).map(pastBlock)),
      "Engine later said": task.disagreement,
      "Engine's phase": task.phase,
      "Compiled name": task.compiled_name,
      Group: task.group,
      "Made claims": task.made_claims?.join(", "),
    }),
    task.attempts.length
      ? podTable(task.attempts)
      : el("p.faint", "No pod was seen for this task."),
  );
}

const pastBlock = (block) => `${blockage(block)}, ${clock(block.since)} to ${clock(block.until)}`;

export function noSuchTask(id) {
  const back = el("a", { href: linkWith({ task: null }) }, "Show the whole run");
  return el(
    "section.card.task",
    { "aria-label": "Chosen task", "data-key": "task" },
    notice("No such task", `This run has no task with the id “${id}”. `, back),
  );
}

export function unclaimedPanel(pods) {
  if (!pods.length) return null;
  const summary = el("summary", `Pods that belong to no task (${pods.length})`);
  return el("details.card", { "data-key": "unclaimed" }, summary, podTable(pods));
}

function podTable(pods) {
  const headings = ["Pod", "State", "Why", "Started", "Ended", "Duration"];
  return el("div.wide-table", table("table.pods", headings, pods.slice(-MOST_PODS).map(podRow)));
}

const image = (name) => el("span", { title: name }, name.replace(/(@sha256:\w{12})\w+$/, "$1…"));

function podRow(pod) {
  const why = joined(
    pod.blocked ? `blocked: ${blockage(pod.blocked)}` : reasonOf(pod),
    pod.last_block && `had been blocked: ${blockage(pod.last_block)}`,
    pod.exit_code !== null && `exit code ${pod.exit_code}`,
    pod.container && `in ${pod.container}`,
    pod.restarts && `restarts: ${pod.restarts}`,
    pod.crash && `${pod.crash.container} crashed: ${words(pod.crash.reason)}`,
  );
  const place = joined(
    pod.attempt && `attempt ${pod.attempt}`,
    pod.node,
    ...pod.claims.map((claim) => `claim ${claim}`),
    pod.deleted_at && `pod removed at ${clock(pod.deleted_at)}`,
  );
  return el(
    "tr",
    { "data-key": pod.uid },
    el(
      "td",
      el("code", pod.name),
      el("div.faint", place),
      el("div.faint", lines((pod.images ?? []).map(image))),
      outsideLinks(pod.links),
    ),
    el("td", badge(pod.state)),
    el(
      "td",
      pod.repeat && warning("repeat"),
      pod.stand_in && mark("stand-in", "The guard kept this pod from running the task again"),
      pod.terminating_since && warning("terminating"),
      why,
      el("div.faint", pod.message),
      quoted(pod.termination_message ?? pod.crash?.termination_message),
    ),
    el("td", { "data-label": "Started" }, moment(pod.started_at)),
    el("td", { "data-label": "Ended" }, moment(pod.finished_at)),
    el("td.duration", { "data-label": "Duration" }, duration(pod)),
  );
}
