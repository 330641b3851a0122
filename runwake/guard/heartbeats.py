"""Puts back a ScheduledWorkflow's old times when nothing else differs, so etcd is not written."""

from cachetools import TTLCache

from runwake.acting.objects import Document, JsonPatch, put
from runwake.guard.review import Context, Request
from runwake_runtime.logs import log

NAME = "schedule-heartbeats"
STAMPS = ("lastHeartbeatTime", "lastTransitionTime")
BOOKKEEPING = ("managedFields", "resourceVersion", "generation")

_logged: TTLCache[tuple[str, str], bool] = TTLCache(10_000, 3600)


async def review(context: Context, request: Request) -> JsonPatch | None:
    undo = undo_restamp(request.old_object or {}, request.object or {})
    if undo:
        # A schedule is no run, and a heartbeat is no news: it stays out of Kafka.
        context.acts.count(NAME, "heartbeat_dropped")
        schedule = request.namespace, request.name
        (log.debug if schedule in _logged else log.info)(
            "would drop a heartbeat" if context.acts.dry_run else "dropped a heartbeat",
            actor=NAME,
            namespace=request.namespace,
            name=request.name,
        )
        _logged.setdefault(schedule, True)
    return undo


def undo_restamp(old: Document, new: Document) -> JsonPatch | None:
    if _conditions(old) == _conditions(new) or _unstamped(old) != _unstamped(new):
        return None
    return [
        put(_conditions(old), "status", "conditions"),
        put(old["metadata"].get("managedFields"), "metadata", "managedFields"),
    ]


def _conditions(schedule: Document) -> list[Document]:
    return (schedule.get("status") or {}).get("conditions") or []


def _unstamped(schedule: Document) -> Document:
    conditions = [each | dict.fromkeys(STAMPS) for each in _conditions(schedule)]
    return schedule | {
        "metadata": schedule["metadata"] | dict.fromkeys(BOOKKEEPING),
        "status": (schedule.get("status") or {}) | {"conditions": conditions},
    }
