"""Loses what the servers hold, while runs come and go, and checks that the record heals.

A loss breaks the chain that the other checks rely on, so this comes after them, and the cluster
itself is the account. Within HEALING_SECONDS the record must agree with it. Until then it may be
wrong about a run only while it says that it is not current.
"""

import asyncio
import contextlib
import itertools
import json
import random
import shutil
import time
from http.client import HTTPException
from types import SimpleNamespace

from runwake.local.client import read_url
from tests.chaos.reading import RUN_KINDS
from tests.chaos.workload import NAMESPACES
from tests.support.claims import Claims
from tests.support.log import Log
from tests.support.stack import replace_etcd_data
from tests.support.workflows import Workflows

EVERY_LOSS = (
    "events topic",
    "state topic",
    "all topics",
    "unread events",
    "log and database",
    "etcd",
    "database",
)
HEALING_SECONDS = 120
UNSEEN_SECONDS = 3


class Losses:
    """`states` holds the state of every run from before, by uid. None of those changes now."""

    def __init__(self, rig, reader, seed, states):
        self.seconds = {}
        self._rig, self._reader, self._states = rig, reader, states
        self._dice, self._numbers = random.Random(f"{seed}/losses"), itertools.count()
        self._kube = rig.stack.apiserver.client
        place = SimpleNamespace(
            stack=rig.stack, topic_prefix="runwake", kube=self._kube, namespace=NAMESPACES[0]
        )
        self._log, self._workflows, self._claims = Log(place), Workflows(place), Claims(place)

    async def strike(self, deck):
        await self._rig.accept_losses()
        for loss in self._dice.sample(deck, len(deck)):
            self._rig.note("lose", loss)
            with self._rig.outage("kafka"):
                async with self._churning():
                    await asyncio.sleep(UNSEEN_SECONDS)
                    await asyncio.to_thread(getattr(self, f"_lose_{loss.replace(' ', '_')}"))
                    await asyncio.sleep(UNSEEN_SECONDS)
                began = time.monotonic()
                wrong = await asyncio.to_thread(self._heal, began)
            self._rig.problems += [f"after losing {loss}: {line}" for line in wrong]
            self.seconds[loss] = round(time.monotonic() - began)

    def _lose_events_topic(self):
        with self._paused("processor"):
            self._log.delete_topic("events")

    def _lose_state_topic(self):
        with self._killed("watcher"):
            self._log.delete_topic("watcher-state")

    def _lose_all_topics(self):
        with self._killed("watcher"), self._killed("processor"):
            for topic in ("events", "watcher-state", "changes"):
                self._log.delete_topic(topic)

    def _lose_unread_events(self):
        with self._killed("processor"):
            self._log.expire()

    def _lose_log_and_database(self):
        with self._killed("processor"):
            self._log.expire()
            self._reader.rows("drop_schema")

    def _lose_database(self):
        backup = self._rig.back_up_database()
        self._pass_time()
        self._rig.restore_database(backup)

    def _lose_etcd(self):
        stack, backup = self._rig.stack, self._rig.directory / "etcd-backup"
        stack.controller_manager.kill()
        replace_etcd_data(stack, lambda data: shutil.copytree(data, backup, dirs_exist_ok=True))
        self._pass_time()
        with self._killed("watcher"):
            reached = self._revision()
            replace_etcd_data(stack, lambda data: (shutil.rmtree(data), backup.rename(data)))
            while self._revision() <= reached:
                self._change_something()
        stack.controller_manager.start()

    def _revision(self):
        return int(self._kube.get(f"{self._workflows.path}?limit=1")["metadata"]["resourceVersion"])

    def _pass_time(self):
        time.sleep(2 * UNSEEN_SECONDS)

    @contextlib.contextmanager
    def _killed(self, service):
        replicas = self._rig.replicas_of(service)
        for replica in replicas:
            replica.retired = True
            replica.service.kill()
        self._pass_time()
        yield
        for replica in replicas:
            replica.launch()
            replica.retired = False

    @contextlib.contextmanager
    def _paused(self, service):
        for replica in self._rig.replicas_of(service):
            replica.service.pause()
        self._pass_time()
        yield
        for replica in self._rig.replicas_of(service):
            replica.service.resume()

    @contextlib.asynccontextmanager
    async def _churning(self):
        async def churn():
            while not done.is_set():
                await asyncio.to_thread(self._change_something)
                await asyncio.sleep(0.05)

        done = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            group.create_task(churn())
            yield
            done.set()

    def _change_something(self):
        """A write may fail or be undone. Only what the cluster holds in the end counts."""
        number = next(self._numbers)
        earlier = f"churn-{max(0, number - self._dice.randint(1, 200))}"
        with contextlib.suppress(OSError, HTTPException):
            self._workflows.create(f"churn-{number}")
            if number % 10 == 0:
                self._claims.create(f"churn-{number}")
            if self._dice.random() < 0.4:
                self._workflows.finish(earlier)
            else:
                self._workflows.delete(earlier)
                self._kube.delete(f"{self._claims.path}/{earlier}")

    def _heal(self, quiet_since):
        while True:
            current = self._says_it_is_current(quiet_since)
            with contextlib.suppress(*self._reader.FAULTS):
                runs, others = list(self._wrong_runs()), list(self._wrong_objects())
                if current and runs and self._says_it_is_current(quiet_since):
                    return [f"it said that it was current, but {line}" for line in runs]
                if current and not runs and not others:
                    return []
                if time.monotonic() - quiet_since > HEALING_SECONDS:
                    return [*runs, *others] or ["it never said that it was current"]
            time.sleep(0.5)

    def _says_it_is_current(self, quiet_since):
        for replica in self._rig.replicas_of("processor"):
            with contextlib.suppress(OSError, HTTPException):
                quiet = time.monotonic() - quiet_since
                answer = json.loads(read_url(f"{replica.service.url}/api/v1/clusters"))
                behind = [each["behind_seconds"] for each in answer["observations"]]
                return bool(behind) and behind[0] is not None and behind[0] < quiet
        return False

    def _existing(self, path):
        return {each["metadata"]["uid"]: each for each in self._kube.get(path)["items"]}

    def _wrong_runs(self):
        existing = {}
        for kind in RUN_KINDS:
            existing |= self._existing(f"/apis/{kind.api_version}/{kind.name.lower()}s")
        rows = {row["uid"]: row for row in self._reader.rows("runs")}
        for uid, run in existing.items():
            wanted = self._states.get(uid) or run["status"]["phase"].lower()
            row = rows.get(uid, {"state": "missing", "deleted": False})
            if row["deleted"] or row["state"] != wanted:
                yield f"run {run['metadata']['name']} is {wanted}, and the record has {row}"
        for uid in rows.keys() - existing.keys():
            if not rows[uid]["deleted"] or rows[uid]["state"] not in (
                "succeeded",
                "failed",
                "terminated",
            ):
                yield f"run {uid} is gone, and the record has {rows[uid]}"

    def _wrong_objects(self):
        existing = self._existing("/api/v1/pods") | self._existing("/api/v1/persistentvolumeclaims")
        recorded = {row["uid"] for row in self._reader.rows("existing_objects")}
        for uid in existing.keys() ^ recorded:
            yield f"pod or claim {uid} is {'missing' if uid in existing else 'not marked as gone'}"
