"""The watcher's differs and the processor's fold, joined without any server."""

import json
import lzma
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from runwake_processor.fold.batch import BatchFold
from runwake_processor.store import rows
from runwake_schemas import decode_event
from runwake_watcher.engines import built_in_engines, built_in_schedulers
from runwake_watcher.mappings import load_engines
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import Inventory
from runwake_watcher.watch.side_watches import plan_side_watches

RECORDINGS = Path(__file__).parents[1] / "recordings"
ENGINES = [*built_in_engines(), *load_engines([])]
EXPECTED = {
    f"{path.parent.name}/{name}": scenario["runs"]
    for path in sorted(RECORDINGS.glob("*/expected.json"))
    for name, scenario in json.loads(path.read_text()).items()
}
FLAT = [name for name in EXPECTED if name.split("/")[0] in ("argo", "flyte", "job", "volcano")]
"""The recordings that the benchmarks' peer can read too."""
_HAPPENED = re.compile(
    r'"(?:creationTimestamp|lastTransitionTime|startedAt|finishedAt|startTime)": '
    r'"(2027-01-0[12]T[01]\d:[0-5]\d:[0-5]\dZ)"'
)


def recording(name):
    """The watch notices of a scenario such as "argo/pod-gc"."""
    with lzma.open(RECORDINGS / f"{name}.ndjson.xz") as lines:
        return [json.loads(line) for line in lines]


class OfflineWatcher:
    def __init__(self, cluster="test", termination_messages=True):
        self.inventory = Inventory(cluster)
        self.inventory.header.partitions = 1
        self.buffer = EventBuffer(self.inventory)
        self.buffer.now = datetime(2027, 1, 1, tzinfo=UTC)
        self.all = Differs(self.buffer, ENGINES, built_in_schedulers(), termination_messages)
        self.side_watches = {each.resource.kind: each for each in plan_side_watches(self.all, [])}
        self.differs = {
            (differ.resource.group, differ.resource.kind): differ for differ in self.all.all
        }
        self.revision = 0

    def records(self, action, body, time=None):
        """The log's records for one notice. An object without a revision gets the next one."""
        differ = self.differs.get((body["apiVersion"].rpartition("/")[0], body["kind"]))
        reader = differ or self.side_watches.get(body["kind"])
        if reader is None:
            return []
        source = reader.decoder.notice(json.dumps({"type": action, "object": body}).encode()).object
        self.revision = int(source.metadata.resource_version or self.revision + 1)
        self.buffer.now = time or self._just_after(body)
        if differ:
            differ.diff(source, str(self.revision), action == "DELETED")
        else:
            reader.take(source)
        self.all.warnings.publish()
        return [value for _, value in self.buffer.take().get(0, ())]

    def _just_after(self, body):
        """As on a real watch, an update is seen just after the latest thing that it tells of."""
        happened = map(datetime.fromisoformat, _HAPPENED.findall(json.dumps(body)))
        return max([self.buffer.now + timedelta(milliseconds=10), *happened])

    def see(self, action, body):
        return [decode_event(record) for record in self.records(action, body)]


def records_of(notices, cluster="test"):
    watcher = OfflineWatcher(cluster)
    return [value for each in notices for value in watcher.records(each["type"], each["object"])]


def events_of(notices):
    return [decode_event(record) for record in records_of(notices)]


def fold(events):
    """The fold and its changes."""
    folded = BatchFold()
    return folded, [change for event in events for change in folded.apply(event)]


def derived_rows(folded):
    """Every row of every known run, without the facts, which count changes."""

    def derived(row):
        return tuple(value for column, value in row.items() if column != "facts")

    return {
        key: (
            derived(rows.run_row(run)),
            sorted(derived(rows.task_row(run, task)) for task in run.tasks.values()),
            sorted(derived(rows.pod_row(run, attempt)) for attempt in run.pods.values()),
        )
        for key, run in folded.runs.items()
        if run.facts
    }


def interleaved(items, identity, random):
    """The items in a random order that keeps the order of those with the same identity."""
    queues = {}
    for item in reversed(items):
        queues.setdefault(identity(item), []).append(item)
    turns = [identity(item) for item in items]
    style = random.randrange(3)
    if style == 0:
        random.shuffle(turns)
    else:
        # Whole objects ahead of others, as when one watch lags far behind.
        delays = {key: random.random() * len(turns) * style for key in queues}
        turns = [key for _, key in sorted((n + delays[key], key) for n, key in enumerate(turns))]
    return [queues[key].pop() for key in turns]


def with_duplicates(items, random):
    """Adds repeats of earlier items at random places."""
    result = []
    for item in items:
        result.append(item)
        while random.random() < 0.2:
            result.append(random.choice(result))
    return result
