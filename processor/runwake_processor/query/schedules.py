"""The things that start runs, deleted ones included."""

from datetime import UTC, datetime

from msgspec import Struct

from runwake_processor.firings import next_firing
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Run, Schedule
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


class PlaceKey(Struct):
    cluster: str
    namespace: str
    name: str
    uid: str


async def page_of_schedules(reader: Reader, paging: Paging, **wanted: object) -> Page[Schedule]:
    page = await paging.read(reader, Schedule, PlaceKey, QUERIES["list"], **wanted)
    page.items[:] = map(_with_next_firing, page.items)
    return page


async def schedule_of(reader: Reader, run: Run) -> Schedule | None:
    if run.owner is None:
        return None
    key = {"uid": run.owner.uid, "cluster": run.cluster, "namespace": run.namespace}
    return next(map(_with_next_firing, await reader.all(Schedule, QUERIES["by_uid"], **key)), None)


def _with_next_firing(schedule: Schedule) -> Schedule:
    timing, now = schedule.timing, datetime.now(UTC)
    if timing and schedule.enabled and not (schedule.deleted_at or schedule.untracked):
        due = next_firing(timing, schedule.last_fired_at or schedule.created_at)
        schedule.next_firing_at = due if due and due > now else next_firing(timing, now)
    return schedule
