"""Records who asked to delete a run, one of its pods, a schedule or a namespace.

A request proves no deletion, since something later may refuse it. So the act is told only after
the answer, and not if the object is seen to stay.
"""

import asyncio
from datetime import UTC, datetime, timedelta

import jmespath

from runwake.acting.acts import Target
from runwake.acting.objects import (
    Document,
    fetch,
    fetch_metadata,
    metadata_of,
    path_of,
)
from runwake.churn.lifetimes import TIME_TO_LIVE
from runwake.guard.review import Context, Request, pod_target
from runwake_runtime.errors import OutageError
from runwake_schemas import Act
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.contract import NAMESPACES, PODS, Resource

NAME = "deletions"
CONTROLLERS = "system:serviceaccount:kube-system:"
TTL_CONTROLLER = CONTROLLERS + "ttl-after-finished-controller"
LOOKS_AFTER_SECONDS = (0.1, 0.4, 1, 2, 4)
LOOKS_AT_ONCE = 200
_FINISHED_AT = jmespath.compile(
    """not_null(
        status.finishedAt,
        status.completionTime,
        status.terminationTime,
        [status.state][?phase == 'Completed' || phase == 'Failed' || phase == 'Terminated']
            | [0].lastTransitionTime
    )"""
)


async def review(context: Context, request: Request) -> None:
    doomed = request.old_object
    if request.is_eviction:
        doomed = await fetch(context.kubernetes, path_of(PODS, request.namespace, request.name))
    if doomed is None:
        return
    metadata, resource, now = metadata_of(doomed), request.target_resource, datetime.now(UTC)
    if metadata.deletion_timestamp:
        return
    user, owner = request.user_info.username, metadata.owner()
    kind, verb = ("eviction", "evict") if request.is_eviction else ("deletion", "delete")
    if resource.name == PODS.name:
        if not _is_of_a_run(context, metadata):
            return
        target, what = pod_target(metadata, metadata.namespace), f"the pod {metadata.name}"
    else:
        namespace = metadata.name if resource.name == NAMESPACES.name else metadata.namespace
        target = Target(resource.name, namespace, metadata.name, metadata.uid)
        what = f"the {doomed.get('kind', 'object')} {metadata.name}"
        if is_expiry(resource.name, doomed, user, now):
            kind, what = "expiry", f"{what}, whose TTL had passed"
    message = f"{user} asked to {verb} {what}"
    act = Act(actor=NAME, kind=kind, message=message, user=user)
    act.owner_uid = owner.uid if owner else None

    async def tell_unless_refused() -> None:
        if not await _stays(context, resource, metadata):
            context.acts.tell(target, act, now)

    if len(context.after_answer) < LOOKS_AT_ONCE:
        # The API server may ask more than once, and only its last try can have worked.
        context.start(metadata.uid, tell_unless_refused())
    else:
        context.acts.tell(target, act, now)


def is_expiry(resource: str, run: Document, user: str, now: datetime) -> bool:
    """Most engines remove expired runs themselves, under an account that may have any name."""
    if user == TTL_CONTROLLER:
        return True
    if resource not in TIME_TO_LIVE or not user.startswith("system:"):
        return False
    seconds = jmespath.search(TIME_TO_LIVE[resource].setting, run)
    finished_at = _FINISHED_AT.search(run)
    if not (isinstance(seconds, int) and isinstance(finished_at, str)):
        return False
    # One second is allowed for the two clocks.
    return now - datetime.fromisoformat(finished_at) >= timedelta(seconds=seconds - 1)


def _is_of_a_run(context: Context, pod: Metadata) -> bool:
    owner = pod.controller()
    kinds = {(each.group, each.kind) for each in context.run_resources}
    return owner is not None and (owner.api_version.partition("/")[0], owner.kind) in kinds


async def _stays(context: Context, resource: Resource, doomed: Metadata) -> bool:
    path = path_of(resource, doomed.namespace, doomed.name)
    for pause in LOOKS_AFTER_SECONDS:
        await asyncio.sleep(pause)
        try:
            found = await fetch_metadata(context.kubernetes, path)
        except OutageError:
            # The record names a deleter only for an object that the watcher has seen go.
            return False
        if found is None or found.uid != doomed.uid or found.deletion_timestamp:
            return False
    return True
