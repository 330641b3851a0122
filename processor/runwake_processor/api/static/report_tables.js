// The report's tables. `runs` gives the address of a row's runs.

import { linkWith } from "./address.js";
import { el } from "./dom.js";
import { hourLines, hoursOf, joined, number, span, words } from "./format.js";
import { lines, table } from "./parts.js";

const MOST_GROUPS = 50;
const MOST_ROWS = 8;
const ENOUGH_ATTEMPTS = 5;
const SLOWER = 1.2;
// A node stands out if this share of its pods fails, and that is this many times its peers' share.
const FAILING_SHARE = 0.2;
const TIMES_ITS_PEERS = 3;

const seconds = (value) => (value === null ? "" : span(value * 1000));
const percent = (share) => `${Math.round(100 * share)}%`;
const ended = ({ outcomes }) => outcomes.succeeded + outcomes.failed + outcomes.terminated;
const row = (...cells) =>
  el(
    "tr",
    cells.map((cell) => el("td", cell)),
  );
const none = (text) => el("p.faint", text);
const scrolling = (headings, rows) => el("div.wide-table", table("table.figures", headings, rows));

function change(now, before) {
  if (now === null || !before || now === before) return null;
  return el("span.faint", ` ${now > before ? "+" : ""}${percent(now / before - 1)}`);
}

function filterFor(by, key) {
  const [kind, label] = by.split(":");
  if (kind === "label") return { label: key === null ? `!${label}` : `${label}=${key}` };
  if (kind === "step") return { pipeline: key?.slice(0, key.lastIndexOf("/")) };
  return kind === "cause" && key === null ? { state: "succeeded" } : { [kind]: key };
}

export function groups({ by, items, more }, runs) {
  const rows = items.slice(0, MOST_GROUPS).map((item) => {
    const { key, previous, outcomes, duration_seconds: duration } = item;
    const filter = filterFor(by, key);
    return row(
      el("a", { href: runs(filter) }, key ?? "(none)"),
      [number(item.runs), change(item.runs, previous?.runs)],
      outcomes.failed > 0 &&
        el("a", { href: runs({ ...filter, state: "failed" }) }, number(outcomes.failed)),
      [seconds(duration.p50), change(duration.p50, previous?.duration_seconds.p50)],
      seconds(item.queue_seconds.p95),
      lines(hourLines(item.hours)) || (item.unknown_attempts > 0 && "unknown"),
      lines(hourLines(item.wasted_hours)),
      words(item.top_causes[0]?.reason),
    );
  });
  const headings = [by.split(":").at(-1), "Runs", "Failed", "Median", "Queue, p95", "Used", "Wasted", "Top cause"];
  const hidden = items.length - rows.length + more;
  return [
    scrolling(headings, rows),
    hidden > 0 && none(`${number(hidden)} more are in runwake report.`),
  ];
}

export function waste({ items }, runs, parameters) {
  const resources = [...new Set(items.flatMap((item) => Object.keys(item.wasted_hours)))].sort();
  if (!resources.length) return none("No work was lost.");
  const likeliest = resources.find((name) => name.endsWith("/gpu")) ?? resources[0];
  const resource = resources.includes(parameters.resource) ? parameters.resource : likeliest;
  const lost = (item) => item.wasted_hours[resource] ?? 0;
  const worst = items.filter(lost).sort((one, other) => lost(other) - lost(one));
  const choices = resources.map((name) =>
    el(
      "a.chip",
      { href: linkWith({ resource: name }), "aria-current": name === resource && "true" },
      name,
    ),
  );
  const bars = worst.slice(0, MOST_ROWS).map((item) => {
    const whys = Object.keys(item.waste).filter((why) => item.waste[why][resource]);
    return el(
      "a.waste-bar",
      { href: runs(filterFor("cause", item.key)) },
      el("span", words(item.key) ?? "in runs that did not fail"),
      el("span.faint", joined(hoursOf(resource, lost(item)), whys.join(", "))),
      el("i", { style: `width:${(100 * lost(item)) / lost(worst[0])}%` }),
    );
  });
  return [el("nav.chips", { "aria-label": "Resource" }, choices), bars];
}

export function slowerSteps({ items }, runs) {
  const median = (figures) => figures.duration_seconds.p50;
  const lost = (item) => median(item) - median(item.previous);
  const slower = items
    .filter(
      (item) =>
        item.key && item.previous && Math.min(ended(item), ended(item.previous)) >= ENOUGH_ATTEMPTS,
    )
    .filter((item) => median(item.previous) > 0 && median(item) >= SLOWER * median(item.previous))
    .sort((one, other) => lost(other) - lost(one));
  if (!slower.length) return none("No step takes a fifth longer than in the period before.");
  const rows = slower
    .slice(0, MOST_ROWS)
    .map((item) =>
      row(
        el("a", { href: runs(filterFor("step", item.key)) }, item.key),
        seconds(median(item.previous)),
        [seconds(median(item)), change(median(item), median(item.previous))],
      ),
    );
  return scrolling(["Step", "Median before", "Now"], rows);
}

export function failingNodes({ items }, runs) {
  const nodes = items.filter((item) => item.key !== null);
  const total = (count) => nodes.reduce((sum, node) => sum + count(node), 0);
  const [allFailed, allEnded] = [total((node) => node.outcomes.failed), total(ended)];
  const rows = nodes.flatMap((node) => {
    const { failed } = node.outcomes;
    const [share, peers] = [failed / ended(node), (allFailed - failed) / (allEnded - ended(node))];
    if (
      !(ended(node) >= ENOUGH_ATTEMPTS && share >= Math.max(FAILING_SHARE, TIMES_ITS_PEERS * peers))
    )
      return [];
    const link = el("a", { href: runs({ node: node.key }) }, node.key);
    return row(
      link,
      `${percent(share)} of ${number(ended(node))}`,
      percent(peers),
      words(node.top_causes[0]?.reason),
    );
  });
  if (!rows.length) return none("No node stands out.");
  return scrolling(
    ["Node", "Its pods that failed", "Its peers'", "Top cause"],
    rows.slice(0, MOST_ROWS),
  );
}
