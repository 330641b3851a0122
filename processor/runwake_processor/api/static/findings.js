// What is wrong now, each with its remedy. The first few are in view and the rest fold away.

import { runLink } from "./address.js";
import { el } from "./dom.js";
import { ago, counted, number, words } from "./format.js";
import { moment, warning } from "./parts.js";

const IN_VIEW = 3;

/** `inRun` is the uid of the run on show: its name is left out, and remedies are open.
 * `more` says that the list was cut. */
export function findingsPanel(findings, { inRun = null, more = false } = {}) {
  if (!findings.length) return null;
  const items = findings.map((finding) => item(finding, inRun));
  const folded = items.splice(IN_VIEW);
  return el(
    "section.card.findings",
    { "aria-label": "Findings", "data-key": "findings" },
    el("h2", more ? `The first ${findings.length} findings` : counted(findings.length, "finding")),
    el("ul", items),
    folded.length > 0 &&
      el("details.rest", el("summary", `${number(folded.length)} more`), el("ul", folded)),
  );
}

function item(finding, inRun) {
  const { cluster, run_name: runName, task_id: taskId } = finding;
  const href = runLink(finding.run_uid, cluster, taskId);
  const maker = finding.evidence.made_by;
  const remedy = withCommands(finding.remedy);
  return el(
    "li",
    { "data-key": finding.id },
    el(
      "p.what",
      warning(words(finding.kind)),
      inRun !== finding.run_uid && runName && [el("a.subject", { href }, runName), ": "],
      `${finding.summary} `,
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
