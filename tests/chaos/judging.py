"""Compares the record with the account. A difference passes only if a recorded gap explains it.

A gap explains the loss of a fact only if the fact and the deletion of the object that showed it
both lie in that one gap, of that object's resource: otherwise a watch or a list had to see it.
"""

from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.account import POD_LED, PODS, Span

# A gap begins when the watcher read its last update, a moment after that update was written.
READING_SECONDS = 1.0
LIVE = ("pending", "running", "suspended")


@dataclass(frozen=True)
class Gap:
    resource: str
    since: float
    until: float

    def may_hold(self, span: Span | None) -> bool:
        return bool(span) and span.end >= self.since - READING_SECONDS and span.start <= self.until


@dataclass
class Verdict:
    """`counts` says how many runs and tasks were exact, vanished or unseen."""

    counts: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)


class Judge:
    """A run's row has its `tasks` by name, and a task's row the uids of its `pods`."""

    def __init__(self, gaps):
        self._gaps = gaps
        self._verdict = Verdict()

    def compare(self, accounts, rows, existing) -> Verdict:
        """`existing` holds the uids of the run objects that the cluster has now."""
        for run in accounts:
            row = rows.get(run.uid)
            of_run = self._judge_run(run, row, run.uid in existing)
            self._count("runs", run, of_run)
            tasks = row["tasks"] if row else {}
            for name, task in run.tasks.items():
                finding = self._judge_task(run, task, tasks.get(name)) if row else of_run
                self._count("tasks", f"task {name} of {run}", finding)
            for name in tasks.keys() - run.tasks.keys():
                self._count("tasks", f"task {name} of {run}", "never existed")
        for uid in rows.keys() - {run.uid for run in accounts}:
            self._count("runs", f"run {uid}", "never existed")
        return self._verdict

    def _count(self, kind, subject, finding):
        if finding in ("exact", "vanished", "unseen"):
            self._verdict.counts[kind, finding] += 1
        else:
            self._verdict.counts[kind, "wrong"] += 1
            self._verdict.wrong.append(f"{subject} {finding}")

    def _in_one_gap(self, resource, *spans):
        return any(gap.resource == resource and all(map(gap.may_hold, spans)) for gap in self._gaps)

    def _lost_with_run(self, run, span):
        return self._in_one_gap(run.resource, span, run.deleted)

    def _lost_with_pod(self, run, pod, span):
        # Only its run's object says which task a Flyte pod belongs to.
        unclaimed = run.engine == "flyte" and self._lost_with_run(run, pod.created)
        return unclaimed or self._in_one_gap(PODS, span, pod.gone)

    def _judge_run(self, run, row, exists):
        if exists == bool(run.deleted):
            return "is not in the cluster as the workload left it"
        if row is None:
            return "unseen" if self._lost_with_run(run, run.created) else "is missing"
        shown = f"is {row['state']} ({row['reason']})"
        if exists and (row["state"] == "terminated" or row["deleted"]):
            return f"{shown} and taken for deleted, but its object exists"
        if not exists and (row["state"] in LIVE or not row["deleted"]):
            return f"{shown} and not marked as deleted, but its object is gone"
        if (row["state"], row["reason"]) == ("terminated", "vanished"):
            explained = self._lost_with_run(run, run.ended or run.deleted)
            return "vanished" if explained else f"{shown} outside any gap; it was {run.state}"
        right_reason = run.state != "terminated" or row["reason"] == "deleted"
        return (
            "exact" if row["state"] == run.state and right_reason else f"{shown}, not {run.state}"
        )

    def _judge_task(self, run, task, row):
        pod_led = run.engine in POD_LED
        seen = {pod.uid for pod in task.pods if not self._lost_with_pod(run, pod, pod.created)}
        if row is None:
            untold = pod_led or self._lost_with_run(run, task.pods[0].created)
            return "unseen" if untold and not seen else "is missing"
        played = {pod.uid for pod in task.pods}
        if not seen <= set(row["pods"]) <= played or row["attempts"] != len(row["pods"]):
            return f"has {row['attempts']} attempts, {row['pods']}, not {sorted(played)}"
        shown, last = f"is {row['state']} ({row['reason']})", task.pods[-1]
        if row["state"] == task.state:
            if task.state != "terminated" or row["reason"] == "deleted":
                return "exact"
            explained = self._lost_with_run(run, run.deleted)
            return "vanished" if explained and row["reason"] == "vanished" else f"{shown}, no gap"
        untold = pod_led or self._lost_with_run(run, task.judged or run.deleted)
        if row["state"] == "terminated" and task.judged:
            explained = untold and self._lost_with_pod(run, last, last.exited)
        elif row["state"] == "failed" and len(task.pods) > 1:
            # The failure of the attempt before is the last that could be seen.
            explained = (untold or not task.judged) and self._lost_with_pod(run, last, last.started)
        else:
            explained = False
        return "vanished" if explained else f"{shown}, not {task.state}"
