"""The watcher's own loop, on a scripted API server and a list in place of Kafka.

With `pytest.mark.looptime`, minutes of timeouts and backoff pass at once. The script imitates
only what tests/integration/test_watcher_faults.py also provokes in a real server.
"""

import asyncio
import contextlib
import json
from types import SimpleNamespace

from runwake.simulation.objects import meta
from runwake_runtime.errors import OutageError
from runwake_runtime.health import Readiness
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError, Status
from runwake_schemas import CoverageEvent, RunEvent, decode_event
from runwake_watcher.leader import Term
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import Inventory
from runwake_watcher.watch.scopes import plan_scopes
from tests.support.offline import ENGINES

[ARGO] = [engine for engine in ENGINES if engine.name == "argo"]


def refusal(code, retry_after="", **details):
    return RefusedError("the script", Status(code, "refused", details), retry_after)


def outage():
    return OutageError("the script", "connection refused")


class ScriptedCluster(Kubernetes):
    """Holds Workflows and Leases. `fault(kind, query)` may return an error to raise instead."""

    def __init__(self, uid="cluster-1"):
        super().__init__()
        self.uid = uid
        self.revision = self.compacted = 100
        self.history = []
        self.lease = None
        self.verbs = ["list", "create"]
        self.fault = lambda kind, query: None
        self.requests = []
        self._connection = 0

    def write(self, name, phase="Running", action=None, labels=None):
        action = action or ("MODIFIED" if name in self.objects() else "ADDED")
        self.revision += 1
        body = meta.WORKFLOW.named("ns", name) | {"status": {"phase": phase}}
        body["metadata"] |= {
            "uid": f"uid-{name}",
            "resourceVersion": str(self.revision),
            "labels": labels or {},
        }
        self.history.append((self.revision, action, body))

    def delete(self, name):
        self.write(name, self.objects()[name]["status"]["phase"], "DELETED")

    def objects(self):
        last = {body["metadata"]["name"]: (action, body) for _, action, body in self.history}
        return {name: body for name, (action, body) in last.items() if action != "DELETED"}

    def compact(self):
        self.compacted = self.revision

    def restore(self, revision):
        self.revision = revision
        self.history = [write for write in self.history if write[0] <= revision]

    def hang_up(self):
        self._connection += 1

    def times_of(self, kind):
        return [time for time, asked in self.requests if asked == kind]

    @contextlib.asynccontextmanager
    async def open(self, method, path, query=None, body=None, *more, **options):
        query = query or {}
        kind = _kind_of(path, query)
        self.requests.append((asyncio.get_running_loop().time(), kind))
        await asyncio.sleep(0.01)
        if error := self.fault(kind, query):
            raise error
        if kind == "watch":
            chunks = self._watch(int(query["resourceVersion"]), query["timeoutSeconds"])
        else:
            chunks = _once(self._answer(kind, method, query, body))

        async def read():
            return b"".join([chunk async for chunk in chunks])

        content = SimpleNamespace(iter_any=lambda: chunks)
        yield SimpleNamespace(read=read, content=content, connection=None)

    def _answer(self, kind, method, query, body):
        match kind:
            case "identity":
                return {"metadata": {"uid": self.uid}}
            case "discovery":
                return {"resources": [{"name": "workflows", "verbs": self.verbs}]}
            case "lease":
                return self._lease(method, body)
        items, start = list(self.objects().values()), int(query.get("continue") or 0)
        end = start + query["limit"]
        token = str(end) if end < len(items) else ""
        page = {"resourceVersion": str(self.revision), "continue": token}
        return {"metadata": page, "items": items[start:end]}

    def _lease(self, method, body):
        if method == "GET":
            if self.lease is None:
                raise refusal(404)
            return self.lease
        if self.lease and body["metadata"] != self.lease["metadata"]:
            raise refusal(409)
        self.revision += 1
        self.lease = {"metadata": {"resourceVersion": str(self.revision)}, "spec": body["spec"]}
        return self.lease

    async def _watch(self, after, seconds):
        if after < self.compacted:
            yield _line({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
            return
        connection = self._connection
        for _ in range(seconds * 10):
            if connection != self._connection:
                return
            for revision, action, body in list(self.history):
                if revision > after:
                    after = revision
                    yield _line({"type": action, "object": body})
            await asyncio.sleep(0.1)


def _kind_of(path, query):
    if path.endswith("/workflows"):
        return "watch" if "watch" in query else "probe" if query["limit"] == 1 else "list"
    if path == ARGO.resource.api_path:
        return "discovery"
    return "lease" if "/leases" in path else "identity"


def _line(document):
    return json.dumps(document).encode() + b"\n"


async def _once(document):
    yield _line(document)


class ListPublisher:
    """Commits at once, to a list."""

    def __init__(self, buffer, events):
        self._buffer, self._events = buffer, events

    async def commit(self):
        header = self._buffer.inventory.header
        self._events += [decode_event(value) for _, value in self._buffer.take().get(0, ())]
        header.log_offsets[0], header.log_digests[0] = len(self._events) - 1, ""

    offer = flush = finish = commit

    async def run(self):
        await asyncio.Event().wait()

    def idle_seconds(self):
        return 0


class TermWithoutKafka(Term):
    async def _check_log(self):
        await asyncio.Event().wait()


class InProcessWatcher:
    """Watches Workflows while it is entered. The inventory lasts, so entering again restarts it."""

    def __init__(self, cluster, namespaces=()):
        self._namespaces = namespaces
        self.cluster, self.events, self._told = cluster, [], 0
        self.inventory = Inventory("test")
        self.inventory.header.partitions = 1

    async def __aenter__(self):
        self.readiness = Readiness()
        self._task = asyncio.create_task(self._lead())
        await asyncio.sleep(10)
        return self

    async def __aexit__(self, *_):
        self._task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._task

    async def _lead(self):
        while True:
            buffer = EventBuffer(self.inventory)
            publisher = ListPublisher(buffer, self.events)
            term = TermWithoutKafka(None, buffer, publisher, {0: range(len(self.events))}, None)
            differs = Differs(buffer, [ARGO], [])
            scopes = plan_scopes(differs.all[:1], [ARGO], self._namespaces, None)
            await term.follow(differs, scopes, [], self.cluster, self.readiness)

    def take(self):
        """What was published since the last call, one phrase for each run event and gap."""
        told = [phrase for event in self.events[self._told :] if (phrase := _phrase(event))]
        self._told = len(self.events)
        return told


def _phrase(event):
    if isinstance(event, CoverageEvent):
        return event.data.gap and f"gap {event.data.gap.reason}"
    if not isinstance(event, RunEvent):
        return None
    if event.untracked:
        return f"{event.name} untracked {event.untracked}"
    if event.action == "DELETED":
        return f"{event.name} {'vanished' if event.inferred else 'deleted'}"
    return f"{event.name} {event.data.state}"
