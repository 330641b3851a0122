// A run's tasks, kept current at a cost that does not grow with the run.
//
// A change is laid over its task at once. The rest of that task (its attempts) is
// read only when it comes into view. A small run is simply read again, in one request.

import { get, runPath } from "./api.js";
import { instant } from "./format.js";

const SMALL_RUN = 200;
const LARGEST_PAGE = 1000;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export class Tasks {
  complete = false;
  #byId = new Map();
  #unread = new Map();
  #ordered = null;
  #outdated = true;

  constructor(uid, cluster, signal, onUpdate) {
    this.fetchPage = (query) => get(runPath(uid, "/tasks"), { cluster, ...query }, signal);
    this.onUpdate = onUpdate;
  }

  get(id) {
    return this.#byId.get(id);
  }

  /** By when they began. Those that have not come last. */
  get ordered() {
    this.#ordered ??= [...this.#byId.values()].sort(
      (a, b) => a.began - b.began || byName(a.name, b.name),
    );
    return this.#ordered;
  }

  isBehind(task) {
    return this.#unread.has(task.id);
  }

  /** Changes were missed, so the next refresh reads everything. */
  outdate() {
    this.#outdated = true;
  }

  apply(change) {
    this.#unread.set(change.task_id, change);
    this.#put(overlaid(this.get(change.task_id), change));
  }

  async refresh(inView) {
    if (this.#outdated || this.#byId.size <= SMALL_RUN) return this.#readAll();
    const behind = inView.filter((task) => this.isBehind(task));
    const asked = behind.map(({ id }) => [id, this.#unread.get(id)]);
    for (const name of new Set(behind.map((task) => task.name))) await this.#read({ name });
    // One that the record no longer has under that name must not be asked for without end.
    for (const [id, change] of asked) if (this.#unread.get(id) === change) this.#unread.delete(id);
  }

  async #readAll() {
    const before = new Map(this.#byId);
    this.#outdated = false;
    try {
      await this.#read({});
    } catch (error) {
      this.outdate();
      throw error;
    }
    for (const [id, task] of before) if (this.get(id) === task) this.#byId.delete(id);
    this.#ordered = null;
    this.complete = true;
    this.onUpdate();
  }

  async #read(filter) {
    let cursor = null;
    do {
      const earlier = new Map(this.#unread);
      const page = await this.fetchPage({
        ...filter,
        cursor,
        limit: cursor ? LARGEST_PAGE : SMALL_RUN,
      });
      for (const task of page.items) {
        // A change that came during the request may be newer than the answer.
        const change = this.#unread.get(task.id);
        if (change === earlier.get(task.id)) this.#unread.delete(task.id);
        this.#put(this.isBehind(task) ? overlaid(task, change) : task);
      }
      this.onUpdate();
      cursor = page.next;
    } while (cursor);
  }

  #put(task) {
    const times = [task.started_at, task.finished_at, task.attempts[0]?.created_at].filter(Boolean);
    task.began = Math.min(Number.MAX_SAFE_INTEGER, ...times.map(instant));
    this.#byId.set(task.id, task);
    this.#ordered = null;
  }
}

/** The task with what the change says of it. The processor has worked all of that out. */
function overlaid(task, change) {
  const { state, reason, message, cached, repeats, started_at, finished_at } = change;
  return {
    ...(task ?? { id: change.task_id, name: change.task_name ?? change.task_id, attempts: [] }),
    ...{ state, reason, message, cached, repeats, started_at, finished_at },
    blocked: change.blocked && { since: change.time, ...change.blocked },
    provisional: finished_at !== null && !change.final,
  };
}
