"""The watcher at its limit of namespaces, on a real API server of its own that is restarted."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from benchmarks.bench import Bench, cpu_seconds, megabytes, seconds_to_start
from benchmarks.eventlog import read_topic
from benchmarks.results import Figure, WrongStateError, require_equal
from runwake.local import KubeClient
from runwake.local.control_plane import ApiServer, Etcd
from runwake.local.manifests import ENGINE_DEFINITIONS
from runwake.local.services import running
from runwake_runtime.kafka.client import Kafka
from runwake_schemas import CoverageEvent, decode_event
from runwake_watcher.settings import NAMESPACE_LIMIT

FEWER = 4
IDLE_SECONDS, PATIENCE_SECONDS = 5, 90


class Trial(NamedTuple):
    """Bytes of events are for each namespace."""

    seconds: float
    peak_megabytes: float
    idle_share: float
    bytes_at_start: float
    bytes_at_restart: float


def many_namespaces(bench: Bench) -> list[Figure]:
    count, etcd = bench.scaled(NAMESPACE_LIMIT, FEWER), Etcd(bench.scratch())
    server = ApiServer(bench.scratch(), etcd.url)
    with running(etcd, server):
        server.define(*ENGINE_DEFINITIONS)
        many, few = bench.alternate(
            lambda: _trial(bench, server, count), lambda: _trial(bench, server, count // FEWER)
        )

    def figure(
        title: str, unit: str, field: str, most: float | None, linear: bool = False
    ) -> Figure:
        return Figure(
            title=f"Watcher with {count} namespaces, {title}",
            unit=unit,
            samples=[getattr(each, field) for each in many],
            peer=f"{count // FEWER} namespaces" if linear else None,
            peer_samples=[getattr(each, field) for each in few if linear],
            target=("at most", most) if most else None,
        )

    each_namespace = "bytes per namespace"
    return [
        figure("start to ready", "s", "seconds", 20),
        figure("peak memory", "MB", "peak_megabytes", 250),
        figure("idle", "% of a core", "idle_share", None),
        figure("events at its start", each_namespace, "bytes_at_start", 1.5, linear=True),
        figure(
            "events as the API server restarts",
            each_namespace,
            "bytes_at_restart",
            1.5,
            linear=True,
        ),
    ]


def _trial(bench: Bench, server: ApiServer, count: int) -> Trial:
    options = [f"--namespace=team-{number}" for number in range(count)]
    with bench.topics() as kafka, ExitStack() as started:
        watcher = bench.watcher(kafka, server.kubeconfig, *options)
        seconds = seconds_to_start(watcher, started)
        at_start = _bytes_once_reported(kafka, count, restarts=0)
        before = cpu_seconds(watcher)
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(watcher) - before) / IDLE_SECONDS * 100
        # After a restart it refuses every revision before this write, so each watch has a gap.
        KubeClient(server.kubeconfig).create(
            "/api/v1/namespaces", {"metadata": {"generateName": "n"}}
        )
        server.kill()
        server.start()
        at_restart = _bytes_once_reported(kafka, count, restarts=1) - at_start
        peak = megabytes(watcher, peak=True)
    return Trial(seconds, peak, idle, at_start / count, at_restart / count)


@retry(
    retry=retry_if_exception_type(WrongStateError),
    stop=stop_after_delay(PATIENCE_SECONDS),
    wait=wait_fixed(2),
    reraise=True,
)
def _bytes_once_reported(kafka: Kafka, namespaces: int, restarts: int) -> int:
    """The size of the log, once it has every gap and its last report says that all is read."""
    log = [record.value for record in read_topic(kafka, kafka.events_topic)]
    reports = [each.data for each in map(decode_event, log) if isinstance(each, CoverageEvent)]
    present = [w for each in reports[-1:] for w in each.watches if w.status != "absent"]
    found = {
        "namespaces": len({each.namespace for each in present}),
        "statuses": {each.status for each in present},
        "gaps": sum(each.gap is not None for each in reports),
    }
    expected = {"namespaces": namespaces, "statuses": {"watching"}, "gaps": restarts * len(present)}
    require_equal("the log", found, expected)
    return sum(map(len, log))
