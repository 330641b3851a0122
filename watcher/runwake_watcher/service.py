"""The watcher service: it serves its health, waits for its turn, and publishes."""

import functools
import re
import resource
import socket

from xxhash import xxh3_64_hexdigest

from runwake_runtime.errors import UserError
from runwake_runtime.health import Readiness, listen_on
from runwake_runtime.kafka.topics import ensure_topics, events_topic, state_topic
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.lifecycle import at_start, first_to_end, outlast_outages
from runwake_runtime.logs import log
from runwake_runtime.memory import keep_memory_tidy
from runwake_runtime.serving import health_app, serving
from runwake_watcher import metrics
from runwake_watcher.election import Election
from runwake_watcher.engines import built_in_engines, built_in_schedulers
from runwake_watcher.engines.contract import PODS
from runwake_watcher.leader import open_term
from runwake_watcher.mappings import load_engines
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.inventory import Holder
from runwake_watcher.settings import WatcherSettings, lease_home
from runwake_watcher.takeover import Takeover
from runwake_watcher.watch.scopes import describe_scope, plan_scopes
from runwake_watcher.watch.side_watches import plan_side_watches

REQUESTS_AT_ONCE = 32
OPEN_FILES = 10_240


def _allow_many_connections() -> None:
    """Each watch takes one, and a process often starts with room for only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


class Watcher:
    def __init__(self, settings: WatcherSettings) -> None:
        self._settings = settings
        self._engines = [*built_in_engines(), *load_engines(settings.mappings)]
        self._kubernetes = Kubernetes(settings.kubeconfig, settings.context, REQUESTS_AT_ONCE)
        self._kubernetes.on_stall = metrics.STALLS.inc
        self._readiness = Readiness()
        self._standing_by = False

    async def run(self) -> None:
        settings, kafka = self._settings, self._settings.kafka
        self._readiness.complain("publisher", "starting")
        _allow_many_connections()
        listener = listen_on(settings.listen)
        address = f"{socket.gethostname()}_{listener.getsockname()[0]}_{listener.getsockname()[1]}"
        health = health_app(self._readiness, metrics.REGISTRY)
        async with self._kubernetes, serving(health, listener):
            await at_start(self._check_kubernetes)
            await at_start(lambda: ensure_topics(kafka, events_topic(kafka), state_topic(kafka)))
            log.info("watcher started", cluster=settings.cluster, listen=settings.listen)
            # A replica that restarts in its own place need not wait for its own Lease to expire.
            election = self._election(identity=address) if settings.leader_election else None
            scope = describe_scope(self._engines, settings.namespaces, settings.selector)
            takeover = Takeover(settings, self._kubernetes, election, address, scope)
            try:
                serve = functools.partial(self._serve, takeover, election)
                await first_to_end(
                    outlast_outages("publisher", serve, self._readiness), keep_memory_tidy()
                )
            finally:
                if election:
                    await election.release()
                log.info("watcher stopped")

    async def _check_kubernetes(self) -> None:
        """One request shows a wrong address, wrong credentials or a wrong selector."""
        settings = self._settings
        path = PODS.path(next(iter(settings.namespaces), None))
        try:
            await self._kubernetes.call("GET", path, {"limit": 1})
            if settings.selector:
                query = {"limit": 1, "labelSelector": settings.selector}
                await self._kubernetes.call("GET", path, query)
        except RefusedError as error:
            if error.status.code == 400:
                raise UserError(f"--selector is not valid: {error.status.message}") from error
            if error.status.code not in (403, 429):
                raise

    def _election(self, identity: str) -> Election:
        settings = self._settings
        full_name = settings.kafka.name(f"watcher.{settings.cluster}")
        readable = re.sub("[^a-z0-9]+", "-", full_name.lower()).strip("-")
        name = f"{readable}-{xxh3_64_hexdigest(full_name.encode())[:6]}"
        own = self._kubernetes.own_namespace
        namespace = lease_home(settings.lease_namespace, own, settings.namespaces)
        return Election(self._kubernetes, namespace, name, identity)

    async def _serve(self, takeover: Takeover, election: Election | None) -> None:
        kafka = self._settings.kafka
        while True:
            await ensure_topics(kafka, events_topic(kafka), state_topic(kafka))
            # Asked before every term, so that a former leader does not fence its successor.
            holder = await takeover.wait(self._stand_by)
            self._standing_by = False
            await first_to_end(self._lead(holder), *([election.hold()] if election else []))

    def _stand_by(self) -> None:
        if not self._standing_by:
            log.info("standing by")
        self._standing_by = True
        for part in ("kubernetes", "publisher", "statement"):
            self._readiness.clear(part)

    async def _lead(self, holder: Holder) -> None:
        settings = self._settings
        async with open_term(settings.kafka, settings.cluster) as term:
            log.info("leading", remembered=len(term.buffer.inventory))
            term.buffer.inventory.header.holder = holder
            engines, namespaces = self._engines, settings.namespaces
            messages = settings.termination_messages
            differs = Differs(term.buffer, engines, built_in_schedulers(), messages)
            scopes = plan_scopes(differs.all, engines, namespaces, settings.selector)
            side_watches = plan_side_watches(differs, namespaces)
            self._readiness.complain("kubernetes", "starting")
            self._readiness.clear("publisher")
            metrics.LEADER.set(1)
            try:
                await term.follow(differs, scopes, side_watches, self._kubernetes, self._readiness)
            finally:
                metrics.LEADER.set(0)
