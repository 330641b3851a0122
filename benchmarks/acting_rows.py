"""The notifier and the reconciler, on a bad day and on a tenth of it. They call fakes."""

import asyncio
from collections import Counter
from collections.abc import Callable

from benchmarks.bench import Bench, timed_command
from benchmarks.results import Figure, require_equal
from runwake.local.blocking import run_blocking
from runwake.local.services import runwake_command
from runwake.reconciler.kubeflow_api import PAGE_RUNS
from tests.support.fake_kubeflow import FakeKubeflow
from tests.support.feed import a_change, append_changes
from tests.support.waiting import eventually
from tests.support.webhook import Receiver, program

FAILURES, ORPHANS = 5000, 2000
CHANGES_A_RUN = 10
PATIENCE_SECONDS = 300


def notifier(bench: Bench) -> list[Figure]:
    def change(number: int):
        run, step = divmod(number, CHANGES_A_RUN)
        subject = "task" if step < CHANGES_A_RUN - 1 else "run"
        return a_change(number, run_uid=f"run-{run}", subject=subject, state="failed")

    def trial(count: int) -> float:
        changes = [change(number) for number in range(count * CHANGES_A_RUN)]
        with bench.topics() as kafka, Receiver() as receiver:
            append_changes(kafka, changes)
            command = runwake_command(
                "notify", "--start=beginning", "--subject=run", f"--url={receiver.url}"
            )
            with program(command, bench.settings(kafka), bench.scratch() / "log"):
                eventually(lambda: len(receiver.posts) >= count, timeout=PATIENCE_SECONDS)
        posted = Counter(post.json["id"] for post in receiver.posts)
        wanted = Counter(each.id for each in changes if each.subject == "run")
        require_equal("the webhook", posted, wanted)
        return count / (receiver.posts[-1].at - receiver.posts[0].at)

    return _beside_a_tenth(bench, "Notifier, failed runs posted", FAILURES, trial)


def reconciler(bench: Bench) -> list[Figure]:
    async def sweep(count: int) -> float:
        async with FakeKubeflow(PAGE_RUNS).serving() as kubeflow:
            orphans = [kubeflow.add("default") for _ in range(count)]
            command = ["reconcile", "kubeflow", "--once", f"--max-per-sweep={count}"]
            options = [f"--url={kubeflow.url}", f"--kubeconfig={bench.stack.kubeconfig}"]
            seconds, _ = await asyncio.to_thread(timed_command, {}, *command, *options)
        require_equal("Kubeflow", Counter(kubeflow.states(*orphans)), {"CANCELED": count})
        return count / seconds

    title = "Reconciler, orphaned runs closed, with its start"
    return _beside_a_tenth(bench, title, ORPHANS, lambda count: run_blocking(sweep(count)))


def _beside_a_tenth(
    bench: Bench, title: str, size: int, trial: Callable[[int], float]
) -> list[Figure]:
    count = bench.scaled(size, 20)
    many, few = bench.alternate(lambda: trial(count), lambda: trial(count // 10))
    beside = {"peer": f"of {count // 10:,}", "peer_samples": few}
    return [Figure(title=f"{title}, of {count:,}", unit="a second", samples=many, **beside)]
