"""Turns Argo's nodes into tasks. A Retry node and its attempts are one task; structure is none."""

import re
from collections.abc import Iterable, Iterator

from runwake_schemas import LIST_LIMIT, Task, TaskState
from runwake_watcher.engines.argo.claims import claims_among
from runwake_watcher.engines.argo.nodes import Nodes
from runwake_watcher.engines.argo.roles import role_of_failed
from runwake_watcher.engines.argo.types import ABSENT, Node, parameters
from runwake_watcher.engines.contract import UNKNOWN_PHASE
from runwake_watcher.engines.refusals import refusal_in, without_usage
from runwake_watcher.masking import safe_id

STATES: dict[str, TaskState] = {
    "": "pending",
    "Pending": "pending",
    "Running": "running",
    "Succeeded": "succeeded",
    "Skipped": "skipped",
    "Omitted": "skipped",
    "Failed": "failed",
    "Error": "failed",
}
FAILED = ("Failed", "Error")
# Not the codes of a kill, which may be Argo's own.
_OWN_EXIT = re.compile(r"(?:^|main: )Error \(exit code (?!137\)|143\))")
STRUCTURE = frozenset({"Steps", "StepGroup", "DAG", "TaskGroup", "Container"})


def read_tasks(nodes: Nodes, changed: Iterable[str], run_ended: bool) -> Iterator[Task]:
    for node in heads(nodes, changed):
        attempts = nodes.attempts(node)
        if is_work(nodes, node, attempts):
            yield task_of(nodes, node, attempts, run_ended)


def heads(nodes: Nodes, changed: Iterable[str]) -> Iterable[Node]:
    """The changed nodes, each once, with its Retry node in place of an attempt."""
    return {(head := nodes.head(nodes[key])).id: head for key in changed}.values()


def is_work(nodes: Nodes, node: Node, attempts: list[Node]) -> bool:
    # A memoized DAG has no nodes below it, so it stands for the work that was saved.
    if _is_cache_hit(node):
        return True
    if attempts:
        return attempts[-1].type not in STRUCTURE
    template = nodes.template(node)
    return template is None or template.dag == ABSENT == template.steps


def task_of(nodes: Nodes, node: Node, attempts: list[Node], run_ended: bool) -> Task:
    *enclosing, name = nodes.path(node.name)
    newest = attempts[-1] if attempts else node
    # The processor remembers the pods of earlier events. An attempt has at most two aliases.
    recent = attempts[-LIST_LIMIT // 2 :]
    refused = [each for each in recent if each.phase in FAILED and not _lost_its_pod(each)]
    task = Task(
        id=safe_id(node.id),
        name=node.display_name or name,
        state=STATES.get(node.phase, "running"),
        group="/".join(enclosing) or None,
        phase=node.phase or None,
        started_at=node.started_at,
        pods=_aliases(nodes, recent),
        rejected=_aliases(nodes, refused) if refused else (),
        daemon=bool(node.daemoned or newest.daemoned),
        cached=_is_cache_hit(node) or _is_cache_hit(newest),
    )
    if node.phase not in STATES:
        task.reason = UNKNOWN_PHASE
    elif task.state == "succeeded":
        task.finished_at = node.finished_at
        task.reason = "cached" if task.cached else None
        outputs = parameters(newest.outputs, nodes.allowance)
        if not outputs and newest is not node:
            outputs = parameters(node.outputs, nodes.allowance)
        if outputs:
            task.made_claims = claims_among(outputs, lambda: nodes.template(node), nodes.allowance)
    elif task.state == "skipped":
        # The message is left out: it quotes the condition with its parameters filled in.
        task.finished_at = node.finished_at
        task.reason = _skip_reason(node)
    elif task.state != "failed":
        # So is a live node's message, which repeats the pod's with every new count.
        task.state = "pending" if newest.phase == "Pending" else task.state
        task.reason = _wait_reason(node) or _wait_reason(newest)
        if newest.phase == "Pending" and (refusal := refusal_in(newest.message or "")):
            task.reason, task.message = refusal, without_usage(newest.message or "")
    elif _lost_its_pod(node) and node.task_result_synced is False and not run_ended:
        # Argo makes a new pod for a node whose result never came.
        task.state = "running"
    else:
        task.finished_at = node.finished_at
        task.message = (
            ": ".join(filter(None, dict.fromkeys((node.message, newest.message)))) or None
        )
        task.pod_gone, task.role = _lost_its_pod(newest), role_of_failed(nodes, node)
        task.reason = "pod_deleted" if task.pod_gone else failure_reason(task.message)
        if task.reason is None and _OWN_EXIT.search(task.message or ""):
            task.reason = "error"
    return task


def failure_reason(message: str | None) -> str | None:
    ran_out = ("exceeded its deadline", "exceeded workflow deadline", "Max duration limit exceeded")
    return "deadline" if message and any(words in message for words in ran_out) else None


def _aliases(nodes: Nodes, attempts: Iterable[Node]) -> tuple[str, ...]:
    """A pod goes by its node's id or, if it shows only the node's name, by that name's hash."""
    aliases = []
    for attempt in attempts:
        if attempt.type == "Pod":
            aliases.append(safe_id(attempt.id))
            if (hashed := nodes.id_of(attempt.name)) != attempt.id:
                aliases.append(safe_id(hashed))
    return tuple(aliases)


def _is_cache_hit(node: Node) -> bool:
    return node.memoization_status is not None and node.memoization_status.hit


def _lost_its_pod(node: Node) -> bool:
    return node.phase in FAILED and (node.message or "").startswith("pod deleted")


def _skip_reason(node: Node) -> str | None:
    if node.phase == "Omitted":
        return "omitted"
    return "condition_false" if (node.message or "").startswith("when ") else None


def _wait_reason(node: Node) -> str | None:
    """Why a node waits, where no pod exists to say so."""
    if node.type == "Suspend":
        return "suspended"
    if node.phase != "Pending":
        return None
    waiting = node.synchronization_status and node.synchronization_status.waiting
    return "waiting_for_lock" if waiting else None
