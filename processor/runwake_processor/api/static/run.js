// One run, live: the cause first, then findings, the timeline and history.

import { linkTo } from "./address.js";
import { get, runPath } from "./api.js";
import { el, show } from "./dom.js";
import { findingsPanel } from "./findings.js";
import { History } from "./history.js";
import { paced } from "./pacing.js";
import { loading, problemNotice } from "./parts.js";
import { causePanel, childrenPanel, sidebar, title } from "./run_summary.js";
import { reportObservations } from "./status.js";
import { follow } from "./stream.js";
import { taskPanel, unclaimedPanel } from "./task_detail.js";
import { Tasks } from "./tasks.js";
import { Timeline } from "./timeline.js";

/** Returns the function that shows the run for an address. */
export function openRun(main, signal, { run: uid, cluster }) {
  let run = null;
  let parameters = {};

  const redraw = paced(draw, { signal, rest: 100 });
  const tasks = new Tasks(uid, cluster, signal, redraw);
  const history = new History(uid, cluster, signal);
  const timeline = new Timeline(() => {
    if (tasksInView().some((task) => tasks.isBehind(task))) refreshTasks();
  });
  const tasksInView = () => [...timeline.inView, tasks.get(parameters.task)].filter(Boolean);
  // Findings and staleness come with time, and not with a change.
  const refreshRun = paced(loadRun, { signal, rest: 700, every: 5000, onProblem });
  const refreshTasks = paced(() => tasks.refresh(tasksInView()), {
    signal,
    rest: 500,
    every: 15_000,
  });

  const heading = el("h1", { tabindex: -1 }, "Run");
  const [subtitle, cause, details, aside] = ["div.subtitle", "div", "div", "aside"].map((tag) =>
    el(tag),
  );
  const placeholder = el("div.card", loading("the run"));
  const columns = el(
    "div.columns",
    el("div", cause, timeline.element, details, history.element),
    aside,
  );
  columns.hidden = true;
  main.replaceChildren(el("header.title", heading, subtitle), placeholder, columns);
  document.title = "Run · runwake";

  async function loadRun() {
    run = await get(runPath(uid), { cluster }, signal);
    [placeholder.hidden, columns.hidden] = [true, false];
    document.title = `${run.name} ${run.state} · runwake`;
    reportObservations([run.observation]);
    show(heading, run.name);
    show(subtitle, title(run));
    show(cause, causePanel(run), findingsPanel(run.findings, { inRun: uid }), childrenPanel(run));
    show(aside, sidebar(run));
    draw();
  }

  function draw() {
    if (!run) return;
    const chosen = tasks.get(parameters.task);
    timeline.element.hidden = run.children.length > 0 && !tasks.ordered.length;
    timeline.draw(run, tasks, parameters);
    show(details, chosen && taskPanel(chosen), unclaimedPanel(run.unclaimed_pods));
  }

  function onProblem(problem) {
    if (run && problem.passing) return;
    const search = el("a", { href: linkTo({ search: uid }) }, "Search the runs");
    const what =
      problem.status === 404 ? "No such run, or none that you may see" : "The run can't be shown";
    show(placeholder, problemNotice(what, problem, search));
    [placeholder.hidden, columns.hidden] = [false, true];
  }

  function onLoad() {
    tasks.outdate();
    refreshRun();
    refreshTasks();
    history.reload();
  }

  function onChange(change) {
    if (change.subject === "task") tasks.apply(change);
    else refreshTasks();
    history.notice(change);
    refreshRun();
    redraw();
  }

  addEventListener("resize", redraw, { signal });
  follow({ run: uid, cluster }, { signal, onLoad, onChange });
  return (address) => {
    parameters = address;
    const anotherTask = history.choose(address.task);
    if (anotherTask && run) history.reload();
    draw();
    if (anotherTask && !timeline.element.contains(document.activeElement)) {
      details.querySelector(".task")?.scrollIntoView({ block: "nearest" });
    }
  };
}
