"""Event logs of many runs at once, made by the watcher's own differs from the recordings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import zip_longest

import orjson
from cachetools import LRUCache

from benchmarks.streams import COPY, token_of, with_open_uids
from runwake_runtime.kafka.client import KafkaRecord
from runwake_schemas import record_key
from tests.support.offline import EXPECTED, FLAT, recording, records_of

CLUSTER = "default"
TASKS_AT_ONCE = 1000
_COPY = COPY.encode()
_TIME, _CREATED_AT = re.compile(rb'"time":"[^"]*"'), re.compile(rb'"created_at":"[^"]*"')

Ends = dict[str, tuple[str, dict[str, int]]]
"""For each run's uid: its state, and how many of its tasks are in each state."""


@dataclass(frozen=True)
class Story:
    """Records and their outcome, with a token in every uid and event id."""

    records: list[KafkaRecord]
    ends: Ends


@dataclass(frozen=True)
class History:
    """Copies of the stories in turn, `width` at a time. Other `copies` give other uids."""

    stories: Sequence[Story]
    copies: Sequence[int]
    width: int

    def records(self) -> Iterator[KafkaRecord]:
        for first in range(0, len(self.copies), self.width):
            wave = map(self._copy, self.copies[first : first + self.width])
            for step in zip_longest(*wave):
                yield from filter(None, step)

    def dated_records(self, since: datetime, until: datetime) -> Iterator[KafkaRecord]:
        """As if seen at an even pace in that period, each object created at its run's first event.

        A recording's other times stay as they are.
        """
        count = sum(len(self.stories[copy % len(self.stories)].records) for copy in self.copies)
        step, began = (until - since) / count, LRUCache(100 * self.width)
        for number, (key, value) in enumerate(self.records()):
            now = (since + number * step).isoformat().encode()
            dated = _TIME.sub(b'"time":"%s"' % now, value, 1)
            yield key, _CREATED_AT.sub(b'"created_at":"%s"' % began.setdefault(key, now), dated)

    def ends(self) -> Ends:
        return {
            uid.replace(COPY, token_of(copy)): end
            for copy in self.copies
            for uid, end in self.stories[copy % len(self.stories)].ends.items()
        }

    def _copy(self, copy: int) -> Iterator[KafkaRecord]:
        token = token_of(copy).encode()
        for key, value in self.stories[copy % len(self.stories)].records:
            yield key.replace(_COPY, token), value.replace(_COPY, token)


def mixed_engines(events: int) -> History:
    """Every recording, with a thousand of them under way at a time."""
    stories = recorded_stories()
    per_story = sum(len(story.records) for story in stories) / len(stories)
    return History(stories, range(round(events / per_story)), 1000)


def runs_of(size: int, tasks: int, batch: int = 0) -> History:
    """Argo runs of `size` tasks. However large they are, as many tasks are under way at a time."""
    count = max(tasks // size, 1)
    copies = range(batch * count, (batch + 1) * count)
    return History([_run_of(size)], copies, max(TASKS_AT_ONCE // size, 1))


def one_pod_jobs(count: int, in_flight: int = 1000) -> History:
    """Jobs of ten events each, with a name of their own."""
    events = _events("job/retries-then-succeeds")
    job = [event for event in events if "runuid" not in event]
    last_pod = next(event["subject"] for event in reversed(events) if "runuid" in event)
    pod = [event for event in events if event["subject"] == last_pod]
    ordered = [job[0], *pod[:2], job[1], *pod[2:6], *job[-2:]]
    records = [
        _record(event | {"revision": str(revision)}) for revision, event in enumerate(ordered, 1)
    ]
    named = [
        (key, value.replace(b'name":"fetch', b'name":"fetch-' + _COPY)) for key, value in records
    ]
    ends = {job[0]["subject"]: ("succeeded", {"succeeded": 1})}
    return History([Story(named, ends)], range(count), in_flight)


def waiting_jobs(count: int) -> History:
    """Jobs that are all live at once. Each gets a pod, which then turns out to fit no node."""
    [story] = one_pod_jobs(count).stories
    job, (key, pod) = story.records[:2]
    event = orjson.loads(pod)
    event["data"]["blocked"] = {"cause": "insufficient_resources", "message": "Insufficient cpu."}
    blocked = event | {"id": event["id"][:-1], "action": "MODIFIED", "revision": "3"}
    ends = dict.fromkeys(story.ends, ("pending", {"pending": 1}))
    return History(
        [Story([job, (key, pod), (key, orjson.dumps(blocked))], ends)], range(count), count
    )


def attempts_of_one_task(count: int, runs: int = 1) -> History:
    """Jobs whose pods fail one after another, until the last succeeds."""
    events = _events("job/retries-then-succeeds")
    job = [event for event in events if "runuid" not in event]
    pods = [event for event in events if "runuid" in event]
    failed, succeeded = ([e for e in pods if e["subject"] == pods[n]["subject"]] for n in (0, -1))
    body = [
        event | {"subject": event["subject"][:-8] + token_of(number), "name": f"fetch-{number}"}
        for number in range(count)
        for event in (failed if number < count - 1 else succeeded)
    ]
    records = [
        _record(event | {"revision": str(revision), "id": f"{revision:032x}"})
        for revision, event in enumerate([*job[:2], *body, job[-1]], 1)
    ]
    ends = {job[0]["subject"]: ("succeeded", {"succeeded": 1})}
    return History([Story(records, ends)], range(runs), 1)


@cache
def recorded_stories() -> list[Story]:
    return [
        Story(
            [_record(event) for event in _events(name)],
            {COPY + run["uid"][8:]: (run["state"], run["tasks"]) for run in EXPECTED[name]},
        )
        for name in FLAT
    ]


@cache
def _run_of(size: int) -> Story:
    """A recorded run, with the life of its first task and that task's pod repeated."""
    events = _events("argo/dag-succeeds")
    run = [event for event in events if event["type"].endswith(".run")]
    node = next(event["data"]["id"] for event in events if event["type"].endswith(".task"))
    life = [line for event in events if node.encode() in (line := orjson.dumps(event))]
    number = node.rpartition("-")[2].encode()
    body = []
    for first in range(0, size, TASKS_AT_ONCE):
        for line in life:
            for task in range(first, min(first + TASKS_AT_ONCE, size)):
                event = orjson.loads(line.replace(number, b"%d" % int(token_of(task), 16)))
                if "runuid" in event:
                    event["subject"] = event["subject"][:-8] + token_of(task)
                body.append(event)
    ordered = [*run[:-1], *body, run[-1]]
    records = [
        _record(event | {"revision": str(revision), "id": f"{revision:032x}"})
        for revision, event in enumerate(ordered, 1)
    ]
    return Story(records, {run[0]["subject"]: ("succeeded", {"succeeded": size})})


def _events(scenario: str) -> list[dict]:
    return [orjson.loads(with_open_uids(each)) for each in records_of(recording(scenario), CLUSTER)]


def _record(event: dict) -> KafkaRecord:
    key = record_key(CLUSTER, event.get("runuid") or event["subject"])
    return key, orjson.dumps(event | {"id": COPY + event["id"][8:]})
