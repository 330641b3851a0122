"""Rows on the real API server: CPU under a steady load, the time to the database, and idling."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median, quantiles
from threading import Event

import orjson

from benchmarks.bench import Bench, cpu_once_done, cpu_once_quiet, cpu_seconds
from benchmarks.eventlog import create_log, object_events, read_topic
from benchmarks.ingesting import sample_offsets, seconds_to_catch_up
from benchmarks.programs import Informer, write_pods
from benchmarks.results import Figure, require_equal
from benchmarks.streams import COPY, Script, recorded_pods
from runwake.local import KubeClient, Server, Service
from runwake.local.services import running
from runwake.simulation.objects import argo, meta, pods
from runwake_runtime.kafka.client import Kafka
from tests.support.stack import fresh_database, fresh_namespace

RATE, LOAD_SECONDS, IDLE_SECONDS = 300, 15, 20
RUNS, COPIES_AT_ONCE = 6, 16
POLL_SECONDS = 0.004

Writes = list[tuple[str, float, float]]


def cpu(bench: Bench) -> list[Figure]:
    def trial() -> tuple[float, float, float]:
        """Both watch the very same writes, so the load cannot favour either."""
        config = bench.stack.kubeconfig
        with fresh_namespace(bench.stack) as space, bench.topics() as ours, bench.topics() as peers:
            script = _load(bench, space, RUNS, bench.scaled(RATE * LOAD_SECONDS))
            create_log(peers)
            both = (
                bench.watcher(ours, config, "--namespace", space),
                Informer(bench.scratch(), peers, config, "pods", space),
            )
            with running(*both):
                before = [cpu_once_quiet(each) for each in both]
                writes = write_pods(bench.scratch(), config, script, RATE)
                after = [_finish(both[0], ours, script), _finish(both[1], peers, script)]
        watcher, informer = (
            (b - a) / len(writes) * 1e6 for a, b in zip(before, after, strict=True)
        )
        return watcher, informer, _rate(writes)

    watcher, informer, rates = zip(*bench.alternate(trial)[0], strict=True)
    return [
        Figure(
            title="Watcher, live on the real API server",
            unit="µs of CPU per write",
            samples=list(watcher),
            peer="the informer, protobuf",
            peer_samples=list(informer),
            target=("at most", 0.4),
            note=f"The API server took {median(rates):.0f} of the {RATE} writes a second offered.",
        )
    ]


def latency(bench: Bench) -> list[Figure]:
    with _pipeline(bench) as (space, kafka, url, watcher, processor):

        def delays(runs: int, count: int, rate: float) -> tuple[list[float], float]:
            script, over = _load(bench, space, runs, count), Event()
            with ThreadPoolExecutor() as pool:
                sampling = pool.submit(sample_offsets, url, POLL_SECONDS, lambda _: over.is_set())
                try:
                    writes = write_pods(bench.scratch(), bench.stack.kubeconfig, script, rate)
                    _finish(watcher, kafka, script)
                    seconds_to_catch_up(processor, kafka, url)
                finally:
                    over.set()
            return _delays(kafka, writes, sampling.result()), _rate(writes)

        loaded, lone = bench.alternate(
            lambda: delays(RUNS, bench.scaled(RATE * LOAD_SECONDS), RATE), lambda: delays(1, 1, 1)
        )
    p50, rate = median(median(each) for each, _ in loaded), median(rate for _, rate in loaded)
    return [
        Figure(
            title=f"API write to visible in the database, p99 at {RATE} a second",
            unit="ms",
            samples=[quantiles(each, n=100, method="inclusive")[-1] for each, _ in loaded],
            target=("at most", 500),
            note=f"From the API server's answer to the commit, which is polled for every "
            f"{POLL_SECONDS * 1000:g} ms. Median {p50:.0f} ms, at {rate:.0f} writes a second.",
        ),
        Figure(
            title="API write to visible in the database, a lone event",
            unit="ms",
            samples=[delay for each, _ in lone for delay in each],
            target=("at most", 50),
            note="One write a second. The spread is over all writes.",
        ),
    ]


def idle(bench: Bench) -> list[Figure]:
    seconds = bench.scaled(IDLE_SECONDS, 3)
    with _pipeline(bench) as (space, kafka, url, *services):
        script = _load(bench, space, RUNS, 1)
        write_pods(bench.scratch(), bench.stack.kubeconfig, script, RATE)
        _finish(services[0], kafka, script)
        seconds_to_catch_up(services[1], kafka, url)
        cpu_once_quiet(services[1])

        def shares() -> dict[str, float]:
            before = {each: cpu_seconds(each) for each in services}
            time.sleep(seconds)
            return {e.name: (cpu_seconds(e) - was) / seconds * 100 for e, was in before.items()}

        (rounds,) = bench.alternate(shares)
    return [
        Figure(
            title=f"{name.title()}, idle",
            unit="% of a core",
            samples=[each[name] for each in rounds],
            target=("at most", 1),
        )
        for name in rounds[0]
    ]


@contextmanager
def _pipeline(bench: Bench) -> Iterator[tuple[str, Kafka, str, Service, Service]]:
    stack = bench.stack
    with fresh_namespace(stack) as space, bench.topics() as kafka, fresh_database(stack) as url:
        watcher = bench.watcher(kafka, stack.kubeconfig, "--namespace", space)
        processor = bench.processor(kafka, url)
        with running(watcher, processor):
            yield space, kafka, url, watcher, processor


def _load(bench: Bench, namespace: str, runs: int, writes: int) -> Script:
    """The life of a recorded Argo pod, over and over, under new Workflows."""
    recorded = recorded_pods(["argo/pod-gc"])
    life = [
        (action, pod)
        for action, pod in recorded
        if pod["metadata"]["uid"] == recorded[0][1]["metadata"]["uid"]
        and (action == "DELETED" or not meta.is_deleting(pod))
    ]
    kube, directory = KubeClient(bench.stack.kubeconfig), bench.scratch()
    path = f"/apis/{meta.WORKFLOW.api_version}/namespaces/{namespace}/workflows"
    stem = directory.name.replace("_", "x")
    owners = [
        kube.create(path, argo.started(argo.workflow(namespace, f"{stem}-{number}", ["work"])))
        for number in range(runs)
    ]
    script = Script(directory / "script", max(writes // (runs * len(life)), 1), COPIES_AT_ONCE)
    return script.write((action, _under(each, pod)) for action, pod in life for each in owners)


def _under(owner: meta.Object, pod: meta.Object) -> meta.Object:
    name = f"{meta.name_of(owner)}-{COPY}"
    metadata = {
        "name": name,
        "uid": name,
        "namespace": owner["metadata"]["namespace"],
        "ownerReferences": [meta.controller_reference(owner)],
        "annotations": {
            argo.PREFIX + "node-id": name,
            argo.PREFIX + "node-name": f"{meta.name_of(owner)}.{COPY}",
        },
    }
    return meta.merged(pod, {"metadata": metadata, "spec": {"nodeName": pods.NODE_NAME}})


def _finish(publisher: Server, kafka: Kafka, script: Script) -> float:
    return cpu_once_done(publisher, lambda: _require_all_gone(kafka, script))[0]


def _require_all_gone(kafka: Kafka, script: Script) -> None:
    """The API server gives the uids, so the account goes by name."""
    expected = {name: end for (name, _), end in script.account().items()}
    found = {
        event["name"]: (event["action"] == "DELETED", event["data"].get("phase"))
        for event in object_events(kafka)
        if event["name"] in expected
    }
    require_equal(f"the log {kafka.events_topic}", found, expected)


def _rate(writes: Writes) -> float:
    return len(writes) / (max(end for *_, end in writes) - min(start for _, start, _ in writes))


def _delays(kafka: Kafka, writes: Writes, seen: list[tuple[float, dict[int, int]]]) -> list[float]:
    """Milliseconds for each write that was news. Rows and offsets commit together."""
    answered, delays = {revision: at for revision, _, at in writes}, []
    for record in read_topic(kafka, kafka.events_topic):
        event = orjson.loads(record.value)
        if "runuid" in event and event["revision"] in answered:
            first = bisect_right(seen, record.offset, key=lambda each: each[1][record.partition])
            delays.append((seen[first][0] - answered[event["revision"]]) * 1000)
    return delays
