// Places attempts and gaps on a run's time axis.

import { el } from "./dom.js";
import { blockage, clock, instant, isLive, joined, reasonOf, span } from "./format.js";

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const DAY = 86400;
const MOST_ATTEMPTS = 50;

/** From a run's creation to its last known moment, which is now while anything in it is live. */
export class Axis {
  constructor(run, tasks) {
    this.start = Math.min(
      instant(run.created_at),
      instant(run.started_at) ?? Infinity,
      tasks[0]?.began ?? Infinity,
    );
    this.end = instant(run.finished_at) ?? (isLive(run) ? Date.now() : instant(run.updated_at));
    for (const task of tasks) {
      const last = task.attempts.at(-1);
      for (const part of last ? [task, asDrawn(last, task)] : [task]) {
        this.end = Math.max(
          this.end,
          part.state === "running" ? Date.now() : instant(part.finished_at),
        );
      }
    }
    this.end = Math.max(this.end, this.start + 1000);
  }

  #percent(time) {
    return 100 * Math.min(1, Math.max(0, (time - this.start) / (this.end - this.start)));
  }

  stretch(selector, from, to, attributes) {
    const left = this.#percent(from);
    const style = `left:${left.toFixed(2)}%;width:${(this.#percent(to) - left).toFixed(2)}%`;
    return el(selector, { ...attributes, style });
  }

  ticks(most) {
    const least = (this.end - this.start) / 1000 / most;
    const step =
      1000 * (TICK_SECONDS.find((size) => size >= least) ?? DAY * Math.ceil(least / DAY));
    const ticks = [];
    for (let time = this.start; this.#percent(time) < 92; time += step) {
      const label = time === this.start ? "0" : `+${span(time - this.start)}`;
      ticks.push(el("span.tick", { style: `left:${this.#percent(time).toFixed(2)}%` }, label));
    }
    return ticks;
  }
}

/** A pod may outlive its task, as one that is being deleted does. Its work ended with the task. */
function asDrawn(pod, task) {
  if (!isLive(pod) || isLive(task) || pod.repeat || task.provisional) return pod;
  return { ...pod, state: task.state, finished_at: task.finished_at };
}

export function barsOf(task, axis) {
  const blocks = (task.past_blocks ?? []).map((block) =>
    axis.stretch("i.bar.blocked", instant(block.since), instant(block.until), {
      title: `blocked: ${blockage(block)}`,
    }),
  );
  return [workBars(task, axis), blocks];
}

function workBars(task, axis) {
  if (task.attempts.length)
    return task.attempts
      .slice(-MOST_ATTEMPTS)
      .map((pod) => attemptBars(asDrawn(pod, task), task, axis));
  const from = instant(task.started_at ?? task.finished_at);
  if (from === null) return null;
  return axis.stretch(
    task.cached ? "i.bar.cached" : "i.bar",
    from,
    instant(task.finished_at) ?? axis.end,
    {
      class: task.provisional && "provisional",
      "data-state": task.state,
    },
  );
}

function attemptBars(pod, task, axis) {
  const end = instant(pod.finished_at ?? pod.deleted_at) ?? axis.end;
  const started = instant(pod.started_at);
  // History lacks the block of a pod that had ended before runwake first looked.
  const block = pod.blocked ?? (!started && !task.past_blocks?.length && pod.last_block);
  const blocked = block && `blocked: ${blockage(block)}`;
  const title = joined(pod.name, pod.repeat && "repeat", pod.state, reasonOf(pod), blocked);
  const provisional = task.provisional && pod === task.attempts.at(-1);
  const look = {
    title,
    "data-state": pod.state,
    class: pod.repeat ? "repeat" : provisional && "provisional",
  };
  return [
    axis.stretch("i.wait", instant(pod.created_at), started ?? end, { title }),
    (started || !isLive(pod)) && axis.stretch("i.bar", started ?? end, end, look),
    blocked &&
      axis.stretch("i.bar.blocked", instant(block.since ?? pod.created_at), end, { title }),
  ];
}

/** The stretches that went unseen. Each resource reports its own, so overlapping ones are merged. */
export function blindSpots(run, axis) {
  const gaps = run.gaps.map(({ since, until, reason }) => ({
    from: instant(since),
    to: instant(until),
    reason,
  }));
  const seen = instant(run.observation.observed_at);
  if (run.observation.stale && seen && seen < axis.end) {
    gaps.push({ from: seen, to: axis.end, reason: "stale_cluster" });
  }
  const merged = [];
  for (const gap of gaps.sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last && gap.from <= last.to) last.to = Math.max(last.to, gap.to);
    else merged.push(gap);
  }
  return merged;
}

export const gapTimes = ({ from, to }) =>
  from ? `${clock(from)} to ${clock(to)}` : `until ${clock(to)}`;
