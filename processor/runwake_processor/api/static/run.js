// One run, live: the cause first, then findings, the timeline and history.

import { linkTo, restoreScroll, runLink } from "./address.js";
import { get, runPath } from "./api.js";
import { el, show } from "./dom.js";
import { findingsPanel } from "./findings.js";
import { watchFreshness } from "./freshness.js";
import { History } from "./history.js";
import { paced } from "./pacing.js";
import { loading, notice, problemNotice } from "./parts.js";
import { causePanel, childrenPanel, sidebar, title } from "./run_summary.js";
import { follow } from "./stream.js";
import { noSuchTask, taskPanel, unclaimedPanel } from "./task_detail.js";
import { Tasks } from "./tasks.js";
import { Timeline } from "./timeline.js";

/** Returns the function that shows the run for an address. */
export function openRun(main, signal, { run: uid, cluster }) {
  // These would make a request for something other than a run.
  if (/\/|^\.+$/.test(uid)) return refuse(main, uid);
  let run = null;
  let parameters = {};
  let isArriving = true;
  let taskIsUnseen = false;

  const redraw = paced(draw, { signal, rest: 100 });
  const tasks = new Tasks(uid, cluster, signal, redraw);
  const history = new History(uid, cluster, signal, redraw);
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
    el("div", cause, timeline.element, details),
    aside,
    history.element,
  );
  columns.hidden = true;
  main.replaceChildren(el("header.title", heading, subtitle), placeholder, columns);
  document.title = "Run · runwake";

  async function loadRun() {
    const isFirst = !run;
    run = await get(runPath(uid), { cluster }, signal);
    if (isFirst) watchFreshness({ cluster: run.cluster, namespace: run.namespace }, signal);
    [placeholder.hidden, columns.hidden] = [true, false];
    document.title = `${run.name} ${run.state} · runwake`;
    show(heading, run.name);
    show(subtitle, title(run));
    show(cause, causePanel(run), runFindings(run), childrenPanel(run));
    show(aside, sidebar(run));
    draw();
  }

  function draw() {
    if (!run) return;
    const chosen = tasks.get(parameters.task);
    timeline.element.hidden = run.children.length > 0 && !tasks.ordered.length;
    timeline.draw(run, tasks, parameters);
    const isUnknown = Boolean(parameters.task) && !chosen && tasks.complete;
    history.element.hidden = isUnknown;
    show(
      details,
      chosen && taskPanel(chosen),
      isUnknown && noSuchTask(parameters.task),
      unclaimedPanel(run.unclaimed_pods),
    );
    // Until the history has come, the page may be too short to scroll there.
    if (!tasks.complete || !history.hasLoaded) return;
    const isRestored = isArriving && restoreScroll();
    if (taskIsUnseen && !isRestored) timeline.bringIntoView(details.querySelector(".task"));
    [isArriving, taskIsUnseen] = [false, false];
  }

  function onProblem(problem) {
    if (run && problem.passing) return;
    const search = cluster
      ? el("a", { href: runLink(uid, null, parameters.task) }, "Look in every cluster")
      : searchLink(uid);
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
    const isClosing = !address.task && details.contains(document.activeElement);
    parameters = address;
    if (history.choose(address.task)) {
      taskIsUnseen = Boolean(address.task);
      if (run) history.reload();
    }
    if (isClosing) timeline.focus();
    draw();
  };
}

const searchLink = (search) => el("a", { href: linkTo({ search }) }, "Search the runs");

function refuse(main, text) {
  const sentence = `“${text}” is not a uid, which has no slash and is more than dots. `;
  main.replaceChildren(
    el("header.title", el("h1", { tabindex: -1 }, "Run")),
    el("div.card", notice("This link names no run", sentence, searchLink(text.split("/")[0]))),
  );
  return () => {};
}

function runFindings({ findings, findings_total: total, uid, cluster }) {
  const href = linkTo({ search: findings[0]?.top_run_uid, cluster });
  const onward = total > findings.length && el("p", el("a", { href }, "List them all"));
  return findingsPanel(findings, total, { inRun: uid, onward });
}
