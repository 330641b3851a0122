"""The watcher's CPU on a backlog from the replay server, from ready to the last commit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, cpu_once_done, cpu_once_quiet, run_module
from benchmarks.eventlog import checked_events, create_log, digests
from benchmarks.programs import Informer, ReplayServer
from benchmarks.results import Figure, WrongStateError
from benchmarks.streams import Script, recorded_pods
from benchmarks.workflows import workflow_script
from runwake.local import Server
from runwake.simulation.objects.argo import NodeStorage
from runwake_runtime.kafka.client import Kafka
from tests.support.offline import FLAT

UNIT = "updates per CPU-second"
POD_UPDATES, WATCH_UPDATES, PODS_AT_ONCE = 60_000, 3000, 3000
POD_SHAPES = {
    "argo": ("Argo pods", ["argo/pod-gc"]),
    "job": ("Job pods", ["job/indexed"]),
    "recorded": ("pods of all recordings", FLAT),
}
# By nodes: how many Workflows, and how many updates to each.
WORKFLOW_SIZES = {10: (2000, 5), 1000: (4, 50), 10_000: (1, 30)}


def pods(bench: Bench, shape: str) -> list[Figure]:
    title, _ = POD_SHAPES[shape]
    script = pod_script(bench, shape, POD_UPDATES)
    return [_beside_informer(bench, script, title, "pods", "the informer, protobuf", 2.5)]


def workflows(bench: Bench, nodes: int, storage: NodeStorage) -> list[Figure]:
    count, updates = WORKFLOW_SIZES[nodes]
    if count > updates:
        count = bench.scaled(count)
    else:
        updates = bench.scaled(updates, 3)
    script = workflow_script(bench.scratch() / "script", nodes, storage, count, updates)
    title = f"Workflows of {nodes:,} nodes, {storage}"
    return [_beside_informer(bench, script, title, "workflows", "the dynamic informer", 5)]


def beside_python_watch(bench: Bench) -> list[Figure]:
    script = pod_script(bench, "argo", POD_UPDATES // 2)
    few = replace(script, copies=max(bench.scaled(WATCH_UPDATES) // script.steps, 1))

    def watch() -> float:
        with ThreadPoolExecutor() as pool, ReplayServer(bench.scratch(), [few]) as server:
            pool.submit(server.play)
            printed = run_module("benchmarks.python_watch", server.kubeconfig, few.updates)
        seconds, revision = printed.split()
        if int(revision[1:]) != few.updates:
            raise WrongStateError(f"Watch ended at revision {revision}")
        return few.updates / float(seconds)

    ours, theirs = bench.alternate(lambda: backlog_trial(bench, script, bench.watcher)[0], watch)
    return [
        Figure(
            title="Watcher, backlog of Argo pods",
            unit=UNIT,
            samples=ours,
            peer="kubernetes-asyncio's Watch, no Kafka",
            peer_samples=theirs,
        )
    ]


def pod_script(bench: Bench, shape: str, updates: int) -> Script:
    script = Script(bench.scratch() / "script").write(recorded_pods(POD_SHAPES[shape][1]))
    script.copies = max(bench.scaled(updates) // script.steps, 1)
    script.width = PODS_AT_ONCE // len(script.ends)
    return script


def _beside_informer(
    bench: Bench, script: Script, title: str, resource: str, peer: str, target: float
) -> Figure:
    def informer(kafka: Kafka, kubeconfig: Path) -> Server:
        return Informer(bench.scratch(), kafka, kubeconfig, resource)

    ours, theirs = bench.alternate(
        lambda: backlog_trial(bench, script, bench.watcher),
        lambda: backlog_trial(bench, script, informer),
    )
    (_, sent, said), (_, peer_sent, peer_said) = ours[0], theirs[0]
    agreement = "the same" if (sent, said) == (peer_sent, peer_said) else "OTHER"
    return Figure(
        title=f"Watcher, backlog of {title}",
        unit=UNIT,
        samples=[rate for rate, *_ in ours],
        peer=peer,
        peer_samples=[rate for rate, *_ in theirs],
        target=("at least", target),
        note=f"{script.updates:,} updates of {script.size / script.steps / 1000:,.1f} kB as JSON. "
        f"The watcher sent {sent:,} events; the peer sent {peer_sent:,}, with {agreement} data.",
    )


def backlog_trial(
    bench: Bench, script: Script, contender: Callable[[Kafka, Path], Server]
) -> tuple[float, int, set[int]]:
    """Updates per CPU-second, how many events were sent, and their digests."""
    with bench.topics() as kafka, ReplayServer(bench.scratch(), [script]) as server:
        create_log(kafka)
        with contender(kafka, server.kubeconfig) as service:
            before = cpu_once_quiet(service)
            server.play()
            check = partial(checked_events, kafka, service.name, script.account())
            after, events = cpu_once_done(service, check)
    return script.updates / (after - before), len(events), digests(events)
