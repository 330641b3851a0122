"""Who deleted a run or its pod. It is known only where the guard `deletions` saw the request."""

from collections.abc import Iterator

from runwake_processor.causes.model import Cause, works_of
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Deletion, Run

POD_REMOVALS = ("deleted", "evicted", "vanished")


def deleted(run: Run) -> str:
    """As in "the run was ..."."""
    return _done(run.deletion) if run.deletion else "deleted"


def deleter_sentences(evidence: Evidence, cause: Cause) -> Iterator[str]:
    """For what the summary does not say already."""
    run = evidence.run
    if run.reason == "deleted":
        return
    for member in evidence.family():
        for work in works_of(member, run) if member.run.uid == cause.run_uid else ():
            pod = work.pod
            if pod and pod.name == cause.pod and pod.deletion and pod.reason in POD_REMOVALS:
                yield f"Pod {pod.name} was {_done(pod.deletion)}."
    if run.deletion:
        yield f"The run's object was {deleted(run)}{along_with(run)}."


def along_with(run: Run) -> str:
    request = run.deletion
    if request is None or request.uid == run.uid:
        return ""
    what = "namespace" if request.resource == "namespaces" else "owner"
    return f" together with its {what} {request.name}"


def _done(request: Deletion) -> str:
    if request.kind == "expiry":
        return "removed by its TTL"
    return f"{'evicted' if request.kind == 'eviction' else 'deleted'} by {request.user}"
