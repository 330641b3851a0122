"""What the log last said of a Kubeflow run's Workflow: whether it ended, and whether it went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from runwake.acting.acts import Target
from runwake.reconciler.kubeflow_api import KubeflowRun
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges, offsets_since, read_ranges
from runwake_schemas import Run, RunEvent, UnreadableError, Version, decode_event

RUN_EVENT = f'"{RunEvent.__struct_config__.tag}"'.encode()
# A Workflow is created before its run, and clocks differ.
MARGIN = timedelta(minutes=10)
EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Sighting:
    target: Target
    version: Version
    view: Run
    gone: bool

    @classmethod
    def of(cls, event: RunEvent, view: Run) -> "Sighting":
        target = Target(event.resource, event.namespace, event.name, event.subject)
        return cls(target, event.version, view, gone=event.action == "DELETED")

    @property
    def final_phase(self) -> str | None:
        """None for a run that was stopped, or that failed only once its deletion had begun."""
        view, deleted_at = self.view, self.view.deletion_requested_at
        on_its_own = deleted_at is None or (view.finished_at or deleted_at) < deleted_at
        ended = view.state == "succeeded" or (view.state == "failed" and on_its_own)
        return view.phase if ended else None


class Sightings:
    """Reads the log from when the oldest run in question began, and later only what is new."""

    def __init__(self, kafka: Kafka, cluster: str) -> None:
        self._kafka, self._cluster = kafka, cluster
        self._found: dict[str, Sighting | None] = {}
        self._read_to: dict[int, int] = {}

    async def find(self, runs: Sequence[KubeflowRun]) -> dict[str, Sighting | None]:
        kafka, topic = self._kafka, self._kafka.events_topic
        ranges = await offset_ranges(kafka, topic)
        starts = {n: self._read_to.get(n, 0) for n in ranges}
        if new := [run.created_at or EPOCH for run in runs if run.run_id not in self._found]:
            since = await offsets_since(
                kafka, topic, ranges, max(min(new), EPOCH + MARGIN) - MARGIN
            )
            starts = {n: min(since[n], self._read_to.get(n, since[n])) for n in ranges}
        unread = {n: range(max(starts[n], held.start), held.stop) for n, held in ranges.items()}
        found = {run.run_id: self._found.get(run.run_id) for run in runs}
        by_uid = {seen.target.uid: run_id for run_id, seen in found.items() if seen}
        async for _, records in read_ranges(kafka, topic, unread):
            for record in records:
                if event := self._run_event(record.value or b""):
                    _take_in(event, found, by_uid)
        self._found, self._read_to = found, {n: held.stop for n, held in ranges.items()}
        return found

    def _run_event(self, record: bytes) -> RunEvent | None:
        try:
            event = decode_event(record) if RUN_EVENT in record else None
        except UnreadableError:
            return None
        return event if isinstance(event, RunEvent) and event.cluster == self._cluster else None


def _take_in(event: RunEvent, found: dict[str, Sighting | None], by_uid: dict[str, str]) -> None:
    """An event with no data, as when a Workflow vanished, names only its uid."""
    run_id = (event.data and event.data.engine_run_id) or by_uid.get(event.subject)
    if run_id not in found or run_id is None:
        return
    before = found[run_id]
    if before and event.version <= before.version:
        return
    by_uid[event.subject] = run_id
    if event.data and not event.data.unreadable:
        found[run_id] = Sighting.of(event, event.data)
    elif before and before.target.uid == event.subject:
        found[run_id] = replace(before, version=event.version, gone=event.action == "DELETED")
