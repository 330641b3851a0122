// A run's tasks on a time axis. Only the rows in view exist, however many tasks there are.

import { go, linkWith } from "./address.js";
import { Axis, barsOf, blindSpots, gapTimes } from "./timeline_bars.js";
import { el, show } from "./dom.js";
import { counted, duration, joined, number, sum, words, zone, triesOf } from "./format.js";
import { SIGNS, badge, chip, loading } from "./parts.js";
import { marksOf } from "./task_detail.js";
import { taskName } from "./task_names.js";

const SPARE_ROWS = 4;
const ROWS_IN_VIEW = 13;
const PIXELS_PER_TICK = 80;
const LISTED_GAPS = 3;
const STEPS = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};
const KINDS = {
  ...Object.fromEntries(Object.keys(SIGNS).map((state) => [state, (task) => task.state === state])),
  blocked: (task) => task.blocked,
  retried: (task) => triesOf(task) > 1,
  repeated: (task) => task.repeats,
  cached: (task) => task.cached,
};
const LEGEND = {
  "i.wait": "waiting",
  "i.bar": "attempt",
  "i.bar.blocked": "blocked",
  "i.bar.provisional": "provisional",
  "i.bar.repeat": "repeat",
  "i.bar.cached": "cached",
  "i.gap": "not observed",
};

export class Timeline {
  inView = [];
  #listed = [];
  #parameters = {};
  #revealed = null;
  #search = el("input", {
    type: "search",
    placeholder: "Find a task",
    "aria-label": "Find a task",
  });
  #chips = el("nav.chips", { "aria-label": "Tasks by state" });
  #ticks = el("div.track");
  #gaps = el("div.track");
  #rows = el("div.rows");
  #notes = el("div.notes");
  #list = el(
    "div.scroller",
    { role: "listbox", tabindex: 0, "aria-label": "Tasks" },
    el("div.lane.axis", { "aria-hidden": "true" }, this.#ticks),
    el("div.body", el("div.lane.gaps", { "aria-hidden": "true" }, this.#gaps), this.#rows),
  );
  element = el(
    "section.card.timeline",
    { "aria-label": "Timeline" },
    el("header", el("h2", "Tasks"), this.#chips, this.#search),
    this.#list,
    this.#notes,
  );

  /** `onRows` hears whenever other rows may have come into view. */
  constructor(onRows) {
    this.onRows = onRows;
    this.#search.addEventListener("input", () =>
      go(linkWith({ find: this.#search.value }), "find"),
    );
    this.#list.addEventListener("scroll", () => this.#drawRows());
    this.#list.addEventListener("keydown", (event) => this.#onKey(event));
    this.#list.addEventListener("click", (event) => {
      const id = event.target.closest("[role=option]")?.dataset.key;
      if (id) go(linkWith({ task: id === this.#parameters.task ? null : id }), "task");
    });
  }

  draw(run, tasks, parameters) {
    const all = tasks.ordered;
    this.#parameters = parameters;
    const { find = "", show: kind } = parameters;
    const sought = find.trim().toLowerCase();
    const named = sought ? all.filter((task) => searchable(task).includes(sought)) : all;
    this.#listed = Object.hasOwn(KINDS, kind) ? named.filter(KINDS[kind]) : named;
    this.axis = new Axis(run, all);
    const gaps = blindSpots(run, this.axis);
    if (this.#search.value !== find) this.#search.value = find;
    this.element.classList.toggle("chosen", Boolean(parameters.task));
    this.#list.hidden = !this.#listed.length;
    this.#rows.style.setProperty("--count", this.#listed.length);
    show(this.#chips, all.length > 0 && kindChips(named, kind));
    show(this.#ticks, this.axis.ticks(Math.max(2, this.#ticks.clientWidth / PIXELS_PER_TICK)));
    show(
      this.#gaps,
      gaps.map(({ from, to }) => this.axis.stretch("i.gap", from, to)),
    );
    show(
      this.#notes,
      this.#progress(run, tasks),
      this.#listed.length > 0 && legend(),
      gapNote(gaps),
    );
    this.#reveal(tasks.complete);
    this.#drawRows();
  }

  focus() {
    this.#list.focus();
  }

  /** The chosen row, and as much of its panel as fits below it. */
  bringIntoView(panel) {
    panel?.scrollIntoView({ block: "nearest" });
    this.#rows.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }

  #progress(run, { complete, ordered }) {
    if (!complete)
      return loading(`tasks: ${number(ordered.length)} of ${number(sum(run.task_counts))}`);
    if (this.#listed.length) return null;
    return el(
      "p.notice",
      ordered.length ? "No task matches." : "Neither the run's status nor a pod has shown a task.",
    );
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#rows).getPropertyValue("--row"));
  }

  get #chosenIndex() {
    return this.#listed.findIndex((task) => task.id === this.#parameters.task);
  }

  /** Scrolls to a newly chosen task, and follows it while loading moves it. */
  #reveal(complete) {
    const index = this.#chosenIndex;
    if (index >= 0 && this.#revealed !== this.#parameters.task) {
      const top = index * this.#rowHeight;
      const room = this.#list.clientHeight - this.#ticks.clientHeight - this.#rowHeight;
      this.#list.scrollTop = Math.min(top, Math.max(this.#list.scrollTop, top - room));
    }
    this.#revealed = complete && index >= 0 ? this.#parameters.task : null;
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.#list.scrollTop / this.#rowHeight) - SPARE_ROWS);
    this.inView = this.#listed.slice(first, first + ROWS_IN_VIEW + 2 * SPARE_ROWS);
    show(
      this.#rows,
      this.inView.map((task, index) => this.#row(task, first + index)),
    );
    const chosen = this.#rows.querySelector("[aria-selected=true]");
    if (chosen) this.#list.setAttribute("aria-activedescendant", chosen.id);
    else this.#list.removeAttribute("aria-activedescendant");
    this.onRows();
  }

  #row(task, index) {
    const attributes = {
      id: `task-${index}`,
      role: "option",
      style: `--index:${index}`,
      "data-key": task.id,
      "aria-selected": String(task.id === this.#parameters.task),
      "aria-posinset": index + 1,
      "aria-setsize": this.#listed.length,
    };
    return el(
      "div.lane",
      attributes,
      badge(task.state),
      el("div.label", taskName(task, this.inView), marksOf(task)),
      el("div.track", barsOf(task, this.axis)),
      el("span.duration", task.cached ? "" : duration(task)),
    );
  }

  #onKey(event) {
    if (event.key === "Escape") go(linkWith({ task: null }), "task");
    if (!(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    const index = Math.max(
      0,
      Math.min(this.#listed.length - 1, this.#chosenIndex + STEPS[event.key]),
    );
    go(linkWith({ task: this.#listed[index].id }), "task");
  }
}

const searchable = (task) =>
  joined(task.name, task.group, ...task.attempts.map((pod) => pod.name)).toLowerCase();

function kindChips(tasks, chosen) {
  const chips = Object.entries(KINDS).map(([kind, test]) => {
    const [count, on] = [tasks.filter(test).length, kind === chosen];
    return (count > 0 || on) && chip(kind, count, linkWith({ show: on ? null : kind }), on);
  });
  return [chip("all", tasks.length, linkWith({ show: null }), !chosen), chips];
}

function legend() {
  const keys = Object.entries(LEGEND).map(([look, meaning]) =>
    el("span", el("span.track", el(look)), meaning),
  );
  return el("p.legend", { "aria-hidden": "true" }, keys);
}

function gapNote(gaps) {
  if (!gaps.length) return null;
  const listed = gaps.slice(-LISTED_GAPS).map((gap) => `${gapTimes(gap)} (${words(gap.reason)})`);
  const earlier =
    gaps.length > LISTED_GAPS ? `, and ${counted(gaps.length - LISTED_GAPS, "earlier gap")}` : "";
  return el("p.faint", `Not observed (${zone()}): ${listed.join(", ")}${earlier}.`);
}
