// The changes of a run, or of its chosen task, a page at a time. The newest page is live.

import { linkTo, linkWith } from "./address.js";
import { get, runPath } from "./api.js";
import { el, show } from "./dom.js";
import { blockage, joined, reasonOf, words, zone } from "./format.js";
import { paced } from "./pacing.js";
import { badge, loading, mark, moment, pageButton, table } from "./parts.js";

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
  hasLoaded = false;
  #taskId;
  // Pages are counted from the oldest change, or back from the newest.
  #fromNewest = false;
  #cursors = [null];
  #next = null;
  #pressed = null;

  constructor(uid, cluster, signal, onLoad) {
    this.fetchPage = (query) => get(runPath(uid, "/history"), { cluster, ...query }, signal);
    this.reload = paced(() => this.#load().then(onLoad), { signal, rest: 400 });
    this.element.addEventListener("click", ({ target }) => {
      if (!target.name || target.ariaDisabled) return;
      if (target.name === "oldest" || target.name === "newest") {
        this.#startAt(target.name === "newest");
      } else if ((target.name === "earlier") !== this.#fromNewest) {
        if (this.#cursors.length > 1) this.#cursors.pop();
      } else if (this.#next) this.#cursors.push(this.#next);
      [this.#next, this.#pressed] = [null, target.name];
      this.reload();
    });
  }

  /** Returns whether that is another task than before. */
  choose(taskId) {
    if (taskId === this.#taskId) return false;
    [this.#taskId, this.hasLoaded] = [taskId, false];
    this.#startAt(false);
    return true;
  }

  notice(change) {
    const isLive = this.#fromNewest ? this.#cursors.length === 1 : !this.#next;
    if (isLive && (!this.#taskId || this.#taskId === change.task_id)) this.reload();
  }

  #startAt(newest) {
    [this.#fromNewest, this.#cursors, this.#next] = [newest, [null], null];
  }

  get #query() {
    return { task_id: this.#taskId, cursor: this.#cursors.at(-1), newest_first: this.#fromNewest };
  }

  async #load() {
    const query = this.#query;
    const { items, next } = await this.fetchPage({ ...query, limit: PAGE_SIZE });
    if (linkTo(query) !== linkTo(this.#query)) return;
    [this.#next, this.hasLoaded] = [next, true];
    const { task_id: taskId, cursor } = query;
    const [earlier, later] = this.#fromNewest ? [next, cursor] : [cursor, next];
    if (this.#fromNewest) items.reverse();
    show(
      this.element,
      el(
        "header",
        el("h2", taskId ? `History of ${items[0]?.task_name ?? "the task"}` : "History"),
        later && el("span.faint", "Newer changes follow."),
        later && pageButton("newest", "Show the newest", true),
        taskId && el("a.last", { href: linkToTask(null) }, "Show the whole run"),
      ),
      items.length
        ? el(
            "div.wide-table",
            table("table", [`Seen (${zone()})`, "What", "State", "Detail"], items.map(row)),
          )
        : el("p.notice", "No change is recorded."),
      (earlier || later) &&
        el(
          "div.pager",
          pageButton("oldest", "Oldest", earlier),
          pageButton("earlier", "Earlier", earlier),
          pageButton("later", "Later", later),
          pageButton("newest", "Newest", later),
        ),
    );
    const atEnd = ["earlier", "newest"].includes(this.#pressed);
    if (this.#pressed) this.element.scrollIntoView({ block: atEnd ? "end" : "start" });
    this.#pressed = null;
  }
}

/** What the entry says beyond its state, with nothing said twice. */
function happenings(entry) {
  const { blocked, reason, state, pod_stopped: stopped } = entry;
  const trigger = stopped ? "its pod ended while blocked" : TRIGGERS[entry.trigger];
  const parts = [trigger, blocked && `blocked: ${blockage(blocked)}`];
  const isNew = (text) => !joined(state, ...parts).includes(text.toLowerCase().replace(/\.$/, ""));
  if (reasonOf(entry) && isNew(words(reason))) parts.push(words(reason));
  const message = entry.message && isNew(entry.message) && entry.message;
  return [joined(...parts), el("span.faint", message && ` ${message}`)];
}

function row(entry) {
  const subject = entry.task_id
    ? el("a", { href: linkToTask(entry.task_id) }, entry.task_name ?? entry.task_id)
    : el("strong", entry.subject === "pod" ? `pod ${entry.pod}` : "the run");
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
      happenings(entry),
    ),
  );
}
