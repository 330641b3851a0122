// Outcomes and durations over time, by when each run was created. Every bar is a link to its runs.

import { el } from "./dom.js";
import { instant, number, span } from "./format.js";
import { badge } from "./parts.js";

const STATES = {
  succeeded: "succeeded",
  failed: "failed",
  terminated: "terminated",
  open: "pending,running,suspended,untracked",
};
const LENGTHS = { hour: 3_600_000, day: 86_400_000 };

/** Every hour or day of the period, with its item if anything was created then. */
function slotsOf({ by, since, until, items }) {
  const length = LENGTHS[by];
  const byStart = new Map(items.map((item) => [instant(item.key), item]));
  const slots = [];
  for (let at = instant(since) - (instant(since) % length); at < instant(until); at += length) {
    const [start, end] = [at, at + length].map((time) => new Date(time).toISOString());
    const name = by === "day" ? start.slice(0, 10) : `${start.slice(0, 10)} ${start.slice(11, 16)}`;
    slots.push({ name, item: byStart.get(at), created: { since: start, until: end } });
  }
  return slots;
}

function chart(slots, top, legend, barsOf) {
  const columns = slots.map((slot) => el("div.slot", slot.item && barsOf(slot)));
  return [
    el("div.legend", el("span.faint", `up to ${top}`), legend),
    el("div.chart", columns),
    el("div.legend.faint", el("span", slots[0].name), el("span", `${slots.at(-1).name} UTC`)),
  ];
}

const bar = (href, title, share, state) =>
  el("a", {
    href,
    title,
    "aria-label": title,
    "data-state": state,
    style: `height:${100 * share}%`,
  });

export function outcomeChart(report, runs) {
  const slots = slotsOf(report);
  const most = Math.max(1, ...slots.map(({ item }) => item?.runs ?? 0));
  const legend = el("span", ["succeeded", "failed", "terminated", "running"].map(badge));
  return chart(slots, `${number(most)} runs`, legend, ({ name, item, created }) =>
    Object.entries(STATES).map(([outcome, state]) => {
      const count = item.outcomes[outcome];
      const title = `${name}: ${number(count)} ${outcome}`;
      const tone = outcome === "open" ? "running" : outcome;
      return count > 0 && bar(runs({ ...created, state }), title, count / most, tone);
    }),
  );
}

export function durationChart(report, runs) {
  const slots = slotsOf(report);
  const longest = Math.max(1, ...slots.map(({ item }) => item?.duration_seconds.p95 ?? 0));
  const legend = el("span.faint", "dark: median · light: 95th percentile");
  return chart(slots, span(longest * 1000), legend, ({ name, item, created }) => {
    const { p50, p95 } = item.duration_seconds;
    if (p95 === null) return null;
    const title = `${name}: median ${span(p50 * 1000)}, 95th percentile ${span(p95 * 1000)}`;
    const link = bar(runs(created), title, p95 / longest, "running");
    link.classList.add("spread");
    link.append(el("i", { style: `height:${p95 ? (100 * p50) / p95 : 100}%` }));
    return link;
  });
}
