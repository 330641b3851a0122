// What is wrong now, each with its remedy. The first few are in view and the rest fold away.

import { runLink } from "./address.js";
import { el } from "./dom.js";
import { ago, counted, number, words } from "./format.js";
import { inLocalTime, moment, warning } from "./parts.js";

const IN_VIEW = 3;

/**
 * `findings` are some of `total`, and `onward` is the way to the rest. `aside` follows the heading.
 * `inRun` is the uid of the run on show: its name is left out, and remedies are open.
 */
export function findingsPanel(findings, total, { inRun, severalClusters, aside, onward }) {
  if (!findings.length && !aside) return null;
  const items = findings.map((finding) => item(finding, inRun, severalClusters));
  const folded = items.splice(IN_VIEW);
  return el(
    "section.card.findings",
    { "aria-label": "Findings", "data-key": "findings" },
    el("header", el("h2", counted(total, "finding")), aside),
    items.length > 0 && el("ul", items),
    folded.length > 0 &&
      el("details.rest", el("summary", `${number(total - IN_VIEW)} more`), el("ul", folded)),
    onward,
  );
}

function item(finding, inRun, severalClusters) {
  const { cluster, run_name: runName, task_id: taskId } = finding;
  const href = runLink(finding.run_uid, cluster, taskId);
  const maker = finding.evidence.made_by;
  const place =
    !inRun && [severalClusters && cluster, finding.namespace].filter(Boolean).join(" / ");
  const remedy = withCommands(finding.remedy);
  return el(
    "li",
    { "data-key": finding.id },
    el(
      "p.what",
      warning(words(finding.kind)),
      place && el("span.faint", `${place} / `),
      inRun !== finding.run_uid && runName && [el("a.subject", { href }, runName), ": "],
      inLocalTime(finding.summary),
      " ",
      el("span.faint", moment(finding.since, ago(finding.since))),
      inRun && taskId && [" · ", el("a", { href }, "Show the task")],
      inRun &&
        maker && [
          " · ",
          el(
            "a",
            { href: runLink(maker.run_uid, cluster, maker.task_id) },
            "Show the run that made it",
          ),
        ],
    ),
    inRun
      ? el("p.remedy", el("strong", "Remedy: "), remedy)
      : el("details", el("summary", "Remedy"), el("p.remedy", remedy)),
  );
}

function withCommands(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}
