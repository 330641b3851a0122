"""How something ended, as the rest of a sentence that begins with its name."""

from runwake_processor.causes.model import Work
from runwake_processor.query.views import Blocked, Pod
from runwake_processor.wording import BLOCKS, block_in_words, words
from runwake_schemas import MADE_UP_EXIT, Exit

ENDINGS = {
    "out_of_memory": "ran out of memory",
    "evicted": "was evicted",
    "preempted": "was preempted",
    "deadline": "ran out of time: it passed its deadline",
    "node_lost": "lost its node",
    "not_admitted": "was turned away by its node",
    MADE_UP_EXIT: "lost its container, so its exit code is unknown",
    "pod_deleted": "lost its pod, which was deleted",
    "rejected": "finished, but its engine rejected the result",
    "driver_failed": "failed in its driver, before its own code ran",
    "validation_failed": "failed because its spec is invalid",
    "not_found": "failed because a definition that it refers to was not found",
}


def exit_of(pod: Pod | None, reason: str) -> Exit:
    if pod is None:
        return Exit(reason)
    code = pod.exit_code or None
    return Exit(reason, code, pod.message, pod.finished_at, pod.container, pod.termination_message)


def ended(reason: str | None, code: int | None = None) -> str:
    if reason in ENDINGS:
        return ENDINGS[reason]
    if reason in BLOCKS:
        return f"could not start: {BLOCKS[reason]}"
    if code:
        return f"failed with exit code {code}"
    return "failed" if reason in (None, "error") else f"failed ({words(reason)})"


def ended_in_full(work: Work, end: Exit) -> str:
    attempt = work.pod.attempt if work.pod else None
    on_attempt = f" on attempt {attempt}" if attempt and attempt > 1 else ""
    return f"{ended(end.reason, end.code)}{on_attempt}{place(work, end)}"


def crashed(work: Work, crash: Exit) -> str:
    """For a container that was restarted in place, perhaps more than once."""
    restarts = work.pod.restarts if work.pod else 0
    if restarts < 2:
        return ended_in_full(work, crash)
    code = f" with exit code {crash.code}" if crash.code else ""
    kept = "running out of memory" if crash.reason == "out_of_memory" else f"failing{code}"
    return f"kept {kept}{place(work, crash, f'{restarts} restarts')}"


def place(work: Work, end: Exit, *more: str) -> str:
    code_is_told = end.reason not in ENDINGS and end.reason not in BLOCKS
    parts = [
        end.container and f"container {end.container}",
        f"exit code {end.code}" if end.code and not code_is_told else None,
        work.pod and work.pod.node and f"node {work.pod.node}",
        *more,
    ]
    listed = ", ".join(part for part in parts if isinstance(part, str) and part)
    return f" ({listed})" if listed else ""


def blocked(block: Blocked) -> str:
    return f"blocked: {block_in_words(block.cause, block.detail)}"
