"""A stack of its own, a proxy before each server, and two replicas of each service behind them."""

import asyncio
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from math import inf

from runwake.local import Service, Stack
from runwake.local.ports import LOOPBACK, free_port
from runwake.local.postgres import POSTGRESQL
from runwake.local.services import running
from tests.chaos.account import Span
from tests.support.proxy import Proxy
from tests.support.stack import query
from tests.support.waiting import eventually_async

CLUSTER = "chaos"
RESTART_SECONDS = 1
PROBE_SECONDS = 0.3
NEEDS = {"watcher": ("kafka", "apiserver"), "processor": ("kafka", "postgres")}


class Rig:
    """`env` reaches the servers directly, for the checks. The services only know the proxies."""

    def __init__(self, directory):
        self.directory = directory
        self.stack = stack = Stack(directory / "stack")
        self.env = {**stack.env, "RUNWAKE_CLUSTER": CLUSTER, "RUNWAKE_TOPIC_PREFIX": "runwake"}
        self.proxies = {
            "kafka": Proxy(free_port()),
            "postgres": Proxy(stack.postgres.port),
            "apiserver": Proxy(stack.apiserver.port),
        }
        self._advertise_kafka_proxy()
        self.proxied = self.env | self._proxied_addresses()
        self.replicas = [
            Replica(self, Service(name, directory / f"{name}-{number}", self.proxied))
            for name in NEEDS
            for number in (1, 2)
        ]
        self.problems = []
        self.restarts = 0
        self.accepts_losses = False
        self._outages = []

    def __enter__(self):
        with ExitStack() as cleanup:
            for proxy in self.proxies.values():
                cleanup.enter_context(proxy)
            cleanup.enter_context(self.stack)
            # Every pod is born on its node.
            self.stack.scheduler.stop()
            cleanup.enter_context(running(*(replica.service for replica in self.replicas)))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.__exit__(*error)

    def replicas_of(self, name):
        return [replica for replica in self.replicas if replica.service.name == name]

    @contextmanager
    def outage(self, server):
        self._outages.append((server, span := Span(time.time())))
        yield
        span.end = time.time()

    def had_outage(self, servers, since):
        return any(server in servers and span.end >= since for server, span in self._outages)

    def note(self, action, target):
        with (self.directory / "faults.log").open("a") as log:
            log.write(f"{time.strftime('%X', time.gmtime())} {action} {target}\n")

    def back_up_database(self):
        dump = self.directory / "database.dump"
        self._postgres("pg_dump", "--format=custom", f"--file={dump}", self.stack.database_url)
        return dump

    def restore_database(self, dump):
        """Under running processors, as a failover to a replica that is behind would."""
        server = self.stack.database_url.rpartition("/")[0]
        query(f"{server}/postgres", "CREATE DATABASE restored")
        self._postgres("pg_restore", f"--dbname={server}/restored", dump)
        query(f"{server}/postgres", "DROP DATABASE runwake WITH (FORCE)")
        query(f"{server}/postgres", "ALTER DATABASE restored RENAME TO runwake")

    def _postgres(self, program, *arguments):
        subprocess.run([POSTGRESQL.program(program), *arguments], check=True)

    async def accept_losses(self):
        """From now on a processor may stop for a loss, and goes on without it when restarted."""
        self.accepts_losses = True
        for replica in self.replicas:
            if replica.service.name == "processor":
                replica.service.args.append("--accept-log-loss")
            replica.revive_if_retired()
        await eventually_async(self.is_working)

    async def is_working(self):
        """Whether no fault is in progress and every replica is ready."""
        await asyncio.sleep(PROBE_SECONDS)
        struck = any(replica.struck.locked() for replica in self.replicas)
        if struck or self.had_outage(self.proxies, time.time()):
            return False
        return await asyncio.to_thread(all, (each.service.is_ready() for each in self.replicas))

    async def supervise(self):
        """Start again whatever exits, as a kubelet would."""
        while True:
            await asyncio.sleep(RESTART_SECONDS)
            for replica in self.replicas:
                if not (replica.struck.locked() or replica.retired):
                    replica.revive()

    def _advertise_kafka_proxy(self):
        # A listener of its own keeps the broker's calls to itself, and the checks, off the proxy.
        properties, proxy = self.stack.kafka.properties, self.proxies["kafka"]
        properties["listeners"] += f",PROXIED://{LOOPBACK}:{proxy.target_port}"
        properties["listener.security.protocol.map"] += ",PROXIED:PLAINTEXT"
        properties["advertised.listeners"] = (
            f"PLAINTEXT://{self.stack.kafka.servers},PROXIED://{proxy.address}"
        )
        # A killed broker cannot register again until its session has run out.
        properties["broker.session.timeout.ms"] = "4000"
        properties["broker.heartbeat.interval.ms"] = "1000"

    def _proxied_addresses(self):
        stack, proxies = self.stack, self.proxies
        kubeconfig = stack.apiserver.write_kubeconfig(
            self.directory / "kubeconfig", url=f"https://{proxies['apiserver'].address}"
        )
        return {
            "KUBECONFIG": str(kubeconfig),
            "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": proxies["kafka"].address,
            "RUNWAKE_DATABASE_URL": stack.database_url.replace(
                f"{LOOPBACK}:{stack.postgres.port}", proxies["postgres"].address
            ),
        }


class Replica:
    """One service. Whoever signals it holds `struck`. Any exit without a cause is a problem."""

    def __init__(self, rig, service):
        self.service = service
        self.name = service.directory.name
        self.struck = asyncio.Lock()
        self.retired = False
        self._rig = rig
        self._launched_at = inf

    def launch(self):
        self._launched_at = time.time()
        self.service.launch()

    def revive(self):
        if self.service.running:
            return
        # A service that cannot reach a server as it starts is meant to give up.
        needs = NEEDS[self.service.name]
        for_a_loss = (
            self._rig.accepts_losses and "--accept-log-loss" in self.service.output()[-300:]
        )
        gave_up = not self._has_started() and self._rig.had_outage(needs, self._launched_at)
        if not (for_a_loss or gave_up):
            self._complain("exited by itself")
        self._rig.restarts += 1
        self.launch()

    def revive_if_retired(self):
        if self.retired:
            self.launch()
            self.retired = False

    async def terminate(self):
        started = self._has_started()
        await asyncio.to_thread(self.service.stop)
        code = self.service.exit_code
        if code == -signal.SIGKILL or (started and code != 0):
            self._complain("did not stop cleanly on SIGTERM")

    def last_led_at(self):
        lines = [line for line in self.service.output().splitlines() if '"leading"' in line]
        return lines[-1].partition('"timestamp"')[2] if lines else ""

    def _has_started(self):
        return f"{self.service.name} started" in self.service.output()

    def _complain(self, what):
        failure = self.service.failure(f"{what}, with status {self.service.exit_code}")
        self._rig.problems.append(f"{time.strftime('%X')} {failure}")
