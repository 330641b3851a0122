"""How a pod's work ended, and which of its containers is to blame.

When one container fails, others follow: they lose their peer, are skipped or are killed. So the
one that failed first is the one reported, whatever the order of the list.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

from msgspec.json import Decoder

from runwake_schemas import KILL_CODES, MADE_UP_EXIT, NAME_LIMIT, Exit
from runwake_watcher.decode.kubernetes_types import (
    Container,
    ContainerStatus,
    PodObject,
    PodStatus,
    Terminated,
)
from runwake_watcher.masking import safe_ends, safe_text

POD_REASONS = {
    "Evicted": "evicted",
    "Preempting": "preempted",
    "DeadlineExceeded": "deadline",
    "NodeLost": "node_lost",
    "NodeShutdown": "node_lost",
    "Shutdown": "node_lost",
    "Terminated": "node_lost",
}
CONTAINER_REASONS = {
    "OOMKilled": "out_of_memory",
    "StartError": "container_error",
    "ContainerCannotRun": "container_error",
    "ContainerStatusUnknown": MADE_UP_EXIT,
    "Unknown": MADE_UP_EXIT,  # containerd, for a container that it lost in a restart
}
# The kubelet's reasons for not running a pod that the scheduler gave it.
_NOT_ADMITTED = re.compile(r"OutOf|NodeAffinity|NodePorts|.*(Admission|Affinity|Alignment)Error")
# Tekton passes a step's results in its termination message, plain or compressed.
_RESULTS = ('[{"key"', "tknz:")
_SKIPPED = '"value":"Skipped"'

_decode_containers = Decoder(tuple[Container, ...]).decode


class End(NamedTuple):
    container: str
    state: Terminated

    def time(self) -> float:
        return ((at := known(self.state.finished_at)) and at.timestamp()) or inf

    def blame(self) -> tuple[bool, float, bool, bool]:
        """Sorts the likeliest cause first. Times are whole seconds, so ties are common."""
        state = self.state
        never_ran = is_made_up(state) or _SKIPPED in (state.message or "")
        return never_ran, self.time(), state.reason != "OOMKilled", state.exit_code in KILL_CODES


def read_exit(
    source: PodObject, main: Sequence[ContainerStatus], policy: str, interruption: Exit | None
) -> Exit | None:
    """`policy` is the pod's restart policy. `interruption` outranks what the containers say."""
    status = source.status
    ended = [End(each.name, each.state.terminated) for each in main if each.state.terminated]
    all_ended = bool(ended) and len(ended) == len(main)
    if status.phase not in ("Succeeded", "Failed") and (
        not all_ended or will_restart(source, ended, policy)
    ):
        return None
    failures = [end for end in ended if end.state.exit_code]
    if status.phase == "Failed" and not all_ended:
        # A pod can fail before its main container starts, or between two of its restarts.
        failures = failures or _failures(status)
    elif failures:
        never_ran = all(is_made_up(end.state) for end in failures)
        failures += [e for e in _failures(status) if never_ran or e.state.reason == "OOMKilled"]
    if failures:
        found = _failure(min(failures, key=End.blame))
    else:
        succeeded = all_ended or status.phase == "Succeeded"
        found = Exit("completed" if succeeded else "error")
        if ended:
            found.code, found.finished_at = 0, known(max(ended, key=End.time).state.finished_at)
    if interruption:
        found.reason, found.message = interruption.reason, interruption.message
    elif found.reason != "completed":
        found.message = safe_text(status.message) or found.message
    return found


def interruption_of(status: PodStatus, disruption: str | None, notice: str | None) -> Exit | None:
    """`notice` is the message of the DisruptionTarget condition, if the pod has one."""
    reason = disruption or POD_REASONS.get(status.reason or "")
    if reason is None and notice is not None:
        reason = "evicted"
    elif reason is None and status.reason and _NOT_ADMITTED.match(status.reason):
        reason = "not_admitted"
    return Exit(reason, None, safe_text(status.message or notice or None)) if reason else None


def read_crash(status: PodStatus, end: Exit | None, deleting: bool) -> Exit | None:
    """A failure that did not end the pod's work: a restarted container's, or a helper's."""
    if not deleting and (end is None or end.reason == "completed"):
        # Engines kill the sidecars of a pod whose work is done.
        own = [each for each in _failures(status) if not (end and _was_killed(each.state))]
        if own and not is_made_up((first := min(own, key=End.blame)).state):
            return _failure(first)
    earlier = [
        End(each.name, last)
        for each in status.init_container_statuses + status.container_statuses
        if (last := each.last_state.terminated) and last.exit_code and not is_made_up(last)
    ]
    if not earlier:
        return None
    return _failure(max(earlier, key=lambda each: (each.time(), each.state.reason == "OOMKilled")))


def will_restart(source: PodObject, ended: Sequence[End], policy: str) -> bool:
    """A container's own rules and policy come before the pod's."""
    specs, encoded = {}, source.spec.containers
    if b'"restartPolicy' in bytes(encoded):
        specs = {each.name: each for each in _decode_containers(encoded)}
    for name, state in ended:
        spec, code = specs.get(name) or Container(), state.exit_code
        for rule in spec.restart_policy_rules:
            if (code in rule.exit_codes.values) == (rule.exit_codes.operator == "In"):
                return True
        its_policy = spec.restart_policy or policy
        if its_policy == "Always" or (its_policy == "OnFailure" and code):
            return True
    return False


def _failures(status: PodStatus) -> list[End]:
    return [
        End(each.name, end)
        for each in status.init_container_statuses + status.container_statuses
        if (end := (each.last_state if each.state.waiting else each.state).terminated)
        and end.exit_code
    ]


def _failure(end: End) -> Exit:
    state = end.state
    found = Exit(CONTAINER_REASONS.get(state.reason, "error"), state.exit_code)
    found.finished_at = known(state.finished_at)
    found.container = safe_text(end.container, NAME_LIMIT)
    text = (state.message or "").strip()
    if found.reason in (MADE_UP_EXIT, "container_error"):  # The text is not the container's.
        found.message = safe_text(text) or None
    elif not text.startswith(_RESULTS):
        found.termination_message = safe_ends(text) or None
    if found.reason == MADE_UP_EXIT:
        found.code = None
    return found


def _was_killed(state: Terminated) -> bool:
    return state.exit_code in KILL_CODES and state.reason != "OOMKilled"


def is_made_up(state: Terminated) -> bool:
    """The kubelet invents an exit for a container that it can't find, or never started."""
    return state.reason == "ContainerStatusUnknown"


def known(time: datetime | None) -> datetime | None:
    """Container runtimes write 1970 for a time that never came."""
    return time if time and time.year > 1970 else None
