// The changes of a run, or of its chosen task, a page at a time. The last page is live.

import { linkWith } from "./address.js";
import { get, runPath } from "./api.js";
import { el, show } from "./dom.js";
import { blockage, joined, reasonOf, zone } from "./format.js";
import { paced } from "./pacing.js";
import { badge, loading, mark, moment, table } from "./parts.js";

const PAGE_SIZE = 100;
const TRIGGERS = {
  unblocked: "no longer blocked",
  attempt: "new attempt",
  repeat: "run again after its success",
  restart: "a container restarted",
  deleting: "asked to be deleted",
  deleted: "deleted",
  reopened: "reopened",
  disagreement: "the engine disagrees",
};

const linkToTask = (task) => linkWith({ task, show: null, find: null });

export class History {
  element = el("section.card.history", { "aria-label": "History" }, loading("history"));
  #taskId;
  #cursors = [null];
  #next = null;

  constructor(uid, cluster, signal) {
    this.fetchPage = (query) => get(runPath(uid, "/history"), { cluster, ...query }, signal);
    this.reload = paced(() => this.#load(), { signal, rest: 400 });
    this.element.addEventListener("click", ({ target }) => {
      if (target.name === "later" && this.#next) this.#cursors.push(this.#next);
      else if (target.name === "earlier" && this.#cursors.length > 1) this.#cursors.pop();
      else return;
      this.#next = null;
      this.reload();
    });
  }

  /** Returns whether that is another task than before. */
  choose(taskId) {
    if (taskId === this.#taskId) return false;
    [this.#taskId, this.#cursors, this.#next] = [taskId, [null], null];
    return true;
  }

  notice(change) {
    if (!this.#next && (!this.#taskId || this.#taskId === change.task_id)) this.reload();
  }

  async #load() {
    const [taskId, cursor] = [this.#taskId, this.#cursors.at(-1)];
    const { items, next } = await this.fetchPage({ task_id: taskId, cursor, limit: PAGE_SIZE });
    if (taskId !== this.#taskId || cursor !== this.#cursors.at(-1)) return;
    this.#next = next;
    const button = (name, text, usable) =>
      el("button", { name, "aria-disabled": !usable && "true" }, text);
    show(
      this.element,
      el(
        "header",
        el("h2", taskId ? `History of ${items[0]?.task_name ?? "the task"}` : "History"),
        taskId && el("a.last", { href: linkToTask(null) }, "Show the whole run"),
      ),
      items.length
        ? el(
            "div.wide-table",
            table("table", [`Seen (${zone()})`, "What", "State", "Detail"], items.map(row)),
          )
        : el("p.notice", "No change is recorded."),
      (cursor || next) &&
        el("div.pager", button("earlier", "Earlier", cursor), button("later", "Later", next)),
    );
  }
}

function row(entry) {
  const subject = entry.task_id
    ? el("a", { href: linkToTask(entry.task_id) }, entry.task_name ?? entry.task_id)
    : el("strong", entry.subject === "pod" ? `pod ${entry.pod}` : "the run");
  const blocked = entry.blocked && `blocked: ${blockage(entry.blocked)}`;
  const happenings = new Set([TRIGGERS[entry.trigger], blocked, reasonOf(entry)]);
  return el(
    "tr",
    { "data-key": entry.id },
    el("td", moment(entry.time)),
    el("td", subject),
    el("td", badge(entry.state)),
    el(
      "td",
      entry.run_attempt > 1 && mark(`run attempt ${entry.run_attempt}`),
      entry.backfill && mark("found later", "It was already so when runwake first looked"),
      joined(...happenings),
      el("span.faint", entry.message && ` ${entry.message}`),
    ),
  );
}
