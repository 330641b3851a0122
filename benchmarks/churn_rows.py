"""`runwake churn` beside the watcher, on the same backlog. Neither's start is counted."""

import signal
import subprocess

import orjson

from benchmarks.backlog_rows import POD_UPDATES, UNIT, backlog_trial, pod_script
from benchmarks.bench import Bench, cpu_once_quiet
from benchmarks.programs import ReplayServer
from benchmarks.results import Figure, WrongStateError, require_equal
from runwake.local.services import child_environment, runwake_command


class _Churn(subprocess.Popen):
    def check(self) -> None:
        if self.poll() is not None:
            raise WrongStateError(f"`runwake churn` ended early, with {self.returncode}")


def churn(bench: Bench) -> list[Figure]:
    script = pod_script(bench, "argo", POD_UPDATES // 2)
    deletions = sum(gone for gone, _ in script.account().values())

    def trial() -> float:
        with ReplayServer(bench.scratch(), [script]) as server:
            options = ["--duration=1h", "--output=json", f"--kubeconfig={server.kubeconfig}"]
            command = runwake_command("churn", *options)
            with _Churn(command, env=child_environment({}), stdout=subprocess.PIPE) as process:
                try:
                    before = cpu_once_quiet(process)
                    server.play()
                    seconds = cpu_once_quiet(process) - before
                finally:
                    process.send_signal(signal.SIGINT)
                report = orjson.loads(process.stdout.read())
        writes = {each["resource"]: each["writes"] for each in report["kinds"]}
        require_equal("churn's count of writes", writes, {"pods": script.updates - deletions})
        return script.updates / seconds

    ours, watcher = bench.alternate(trial, lambda: backlog_trial(bench, script, bench.watcher)[0])
    return [
        Figure(
            title="`runwake churn`, backlog of Argo pods",
            unit=UNIT,
            samples=ours,
            peer="the watcher",
            peer_samples=watcher,
            target=("at least", 0.5),
            note=f"{script.updates:,} updates.",
        )
    ]
