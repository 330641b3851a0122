"""A real watcher and processor, as subprocesses, that see nothing of any other test."""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from runwake.local import KubeClient, Service
from runwake.local.client import read_url
from runwake.local.server import wait_until_ready
from runwake.local.services import child_environment, runwake_command
from tests.support.stack import (
    fresh_database,
    fresh_namespace,
    fresh_topic_prefix,
    query,
    unique_name,
)

LOG_LINES = 40


def run_cli(*args, env=None, timeout=120, **options):
    """Run `runwake ARGS...` to its end, and return the CompletedProcess whatever its status."""
    return subprocess.run(
        runwake_command(*map(str, args)),
        env=child_environment(env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


class Metrics:
    """One reading of /metrics. `metrics("x_total", reason="y")` sums the samples that match."""

    def __init__(self, text):
        self.text = text
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, /, **labels):
        return sum(
            sample.value
            for sample in self.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


class Pipeline:
    """`with Pipeline(stack) as pipeline:` in a test, or in a fixture of any scope.

    `pipeline.watcher` and `.processor` have start, stop, kill, pause and resume; their `args`
    and `env` may be changed between starts. With `start=False` neither is started.
    """

    in_use: ClassVar[list["Pipeline"]] = []

    def __init__(self, stack, *, watcher_args=(), processor_args=(), env=None, start=True):
        self.stack = stack
        self.cluster = unique_name("cluster")
        self.services = []
        self._args = {"watcher": watcher_args, "processor": processor_args}
        self._extra_env = env or {}
        self._start = start

    def __enter__(self):
        with ExitStack() as cleanup:
            self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            self.database_url = cleanup.enter_context(fresh_database(self.stack))
            self.topic_prefix = cleanup.enter_context(fresh_topic_prefix(self.stack))
            self.namespace = cleanup.enter_context(fresh_namespace(self.stack))
            self.kube = KubeClient(self.stack.kubeconfig)
            self.env = {
                **self.stack.env,
                "RUNWAKE_DATABASE_URL": self.database_url,
                "RUNWAKE_TOPIC_PREFIX": self.topic_prefix,
                "RUNWAKE_CLUSTER": self.cluster,
                **self._extra_env,
            }
            self.processor = self.add("processor")
            self.watcher = self.add("watcher")
            self.api_url = self.processor.url
            self.in_use.append(self)
            cleanup.callback(self.in_use.remove, self)
            cleanup.push(self._finish)
            if self._start:
                self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.__exit__(*error)

    def add(self, command, *args):
        """Another replica or service with this pipeline's settings, not yet started."""
        scope = ["--namespace", self.namespace] if command == "watcher" else []
        directory = self.directory / f"{command}-{len(self.services)}"
        all_args = [*scope, *self._args.get(command, ()), *args]
        self.services.append(Service(command, directory, self.env, all_args))
        return self.services[-1]

    def start(self):
        """Start whichever of the watcher and the processor is down, and wait for them."""
        down = [service for service in (self.processor, self.watcher) if not service.running]
        for service in down:
            service.launch()
        wait_until_ready(down)

    def get(self, path, **params):
        """The JSON at an API path. An error status raises urllib's HTTPError."""
        suffix = f"?{urlencode(params, doseq=True)}" if params else ""
        return json.loads(read_url(f"{self.api_url}{path}{suffix}"))

    def query(self, sql, *arguments):
        return query(self.database_url, sql, *arguments)

    def metrics(self, service):
        """`service` is "watcher", "processor" or one that `add` returned."""
        if isinstance(service, str):
            service = getattr(self, service)
        return Metrics(read_url(f"{service.url}/metrics").decode())

    def cli(self, *args, **options):
        return run_cli(*args, env={**self.env, "RUNWAKE_API_URL": self.api_url}, **options)

    def logs(self):
        lines = []
        for service in self.services:
            if service.log.exists():
                lines.append(f"--- {service.directory.name} ---")
                lines += service.log.read_text(errors="replace").splitlines()[-LOG_LINES:]
        return "\n".join(lines)

    def _finish(self, failure, *_):
        if failure:
            print(self.logs())
        for service in reversed(self.services):
            service.stop()
