// What is wrong now, each with its remedy. The first few are in view and the rest fold away.

import { runLink } from "./address.js";
import { el } from "./dom.js";
import { ago, counted, number, words } from "./format.js";
import { moment, warning } from "./parts.js";

const IN_VIEW = 3;

/** `inRun` leaves out the run's name and opens the remedies. `more` says that the list was cut. */
export function findingsPanel(findings, { inRun = false, more = false } = {}) {
  if (!findings.length) return null;
  const items = findings.map((finding) => item(finding, inRun));
  const folded = items.splice(IN_VIEW);
  return el(
    "section.card.findings",
    { "aria-label": "Findings", "data-key": "findings" },
    el("h2", more ? `The first ${findings.length} findings` : counted(findings.length, "finding")),
    el("ul", items),
    folded.length > 0 && el("details.rest", el("summary", `${number(folded.length)} more`), el("ul", folded)),
  );
}

function item(finding, inRun) {
  const href = runLink(finding.run_uid, finding.cluster, finding.task_id);
  const subject = inRun ? finding.task_name : finding.run_name;
  const remedy = withCommands(finding.remedy);
  return el(
    "li",
    { "data-key": finding.id },
    el(
      "p",
      warning(words(finding.kind)),
      subject && el("a", { href }, subject),
      ` ${finding.summary} `,
      el("span.faint", moment(finding.since, ago(finding.since))),
    ),
    inRun
      ? el("p.remedy", el("strong", "Remedy: "), remedy)
      : el("details", el("summary", "Remedy"), el("p.remedy", remedy)),
  );
}

function withCommands(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}
