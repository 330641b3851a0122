"""The watcher with very many live pods. The replay server serves them, not a real API server."""

from contextlib import ExitStack
from typing import NamedTuple

from benchmarks.bench import Bench, cpu_once_done, megabytes, seconds_to_start
from benchmarks.eventlog import checked_events, create_log
from benchmarks.programs import Informer, ReplayServer
from benchmarks.results import Figure
from benchmarks.streams import Account, Script, recorded_pods
from runwake.local import Server
from runwake_runtime.kafka.client import Kafka

PODS = 100_000


class Start(NamedTuple):
    seconds: float
    peak_megabytes: float
    events: int


def many_pods(bench: Bench) -> list[Figure]:
    running = {
        pod["metadata"]["uid"]: ("LISTED", pod)
        for _, pod in recorded_pods(["argo/pod-gc"])
        if pod["status"]["phase"] == "Running"
    }
    copies = bench.scaled(PODS // 2)
    script = Script(bench.scratch() / "script", copies).write(list(running.values())[-2:])
    account = script.account()

    def watcher() -> tuple[Start, Start, int]:
        with bench.topics() as kafka:
            service = bench.watcher(kafka, server.kubeconfig)
            first, again = _start(service, kafka, account), _start(service, kafka, account)
            return first, again, again.events - first.events

    def informer() -> Start:
        with bench.topics() as kafka:
            create_log(kafka)
            peer = Informer(bench.scratch(), kafka, server.kubeconfig, "pods")
            return _start(peer, kafka, account)

    with ReplayServer(bench.scratch(), [script]) as server:
        ours, theirs = bench.alternate(watcher, informer)
    pods = f"{len(account):,} pods"
    sync = {"peer": "the informer's first sync", "peer_samples": [each.seconds for each in theirs]}
    return [
        Figure(
            title=f"Watcher, peak memory with {pods}",
            unit="MB",
            samples=[max(first.peak_megabytes, again.peak_megabytes) for first, again, _ in ours],
            peer="the trimmed informer",
            peer_samples=[each.peak_megabytes for each in theirs],
            target=("at most", 0.25),
            note="First list and restart included. The replay server served the pods: in pages "
            "of JSON to the watcher, and as a streamed list in protobuf to the informer.",
        ),
        Figure(
            title=f"Watcher, first start to ready with {pods}",
            unit="s",
            samples=[first.seconds for first, _, _ in ours],
            target=("at most", 1),
            **sync,
        ),
        Figure(
            title=f"Watcher, restart to ready with {pods}",
            unit="s",
            samples=[again.seconds for _, again, _ in ours],
            target=("at most", 0.5),
            **sync,
        ),
        Figure(
            title="Watcher, object events sent by all those restarts",
            unit="events",
            samples=[sum(events for _, _, events in ours)],
            target=("at most", 0),
        ),
    ]


def _start(service: Server, kafka: Kafka, account: Account) -> Start:
    with ExitStack() as started:
        seconds = seconds_to_start(service, started)
        _, events = cpu_once_done(service, lambda: checked_events(kafka, service.name, account))
        return Start(seconds, megabytes(service, peak=True), len(events))
