"""Starts everything, plays the scenes, and leaves nothing behind but the logs of a failure."""

import asyncio
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import httpx
from rich.console import Console

from runwake.demo.scenes import SCENES
from runwake.demo.stage import NAMESPACE, Stage
from runwake.local import Service, Stack, services
from runwake.local.guard import Guard, registered
from runwake.simulation import Cluster
from runwake_runtime.errors import UserError


class WrongResultError(UserError):
    exit_code = 1


def show_demo(once: bool, listen: str | None) -> None:
    # Settings meant for a real installation would make the demo's services behave otherwise.
    for name in [name for name in os.environ if name.startswith("RUNWAKE_")]:
        if name != "RUNWAKE_CACHE_DIR":
            del os.environ[name]
    if listen:
        services.require_free_address(listen)
    services.interrupt_on_termination()
    console = Console(highlight=False, markup=False)
    stack = Stack(Path(tempfile.mkdtemp(prefix="runwake-demo-")))
    env = {**stack.env, "RUNWAKE_CLUSTER": "demo"}
    processor = Service("processor", stack.directory / "processor", env, listen=listen)
    watcher = Service("watcher", stack.directory / "watcher", env)
    guard = Guard(stack.directory / "guard", env, "volcano-repeats")
    console.print("Starting Kafka, PostgreSQL, a Kubernetes control plane and runwake ...")
    with suppress(KeyboardInterrupt), stack, services.running(processor, watcher, guard):
        if wrong := asyncio.run(_play(stack, processor, watcher, guard, console)):
            raise WrongResultError(f"{wrong} results were wrong; the logs are in {stack.directory}")
        console.print("\nEvery result was right.")
        if not once:
            _invite(stack, processor, console)
            services.supervise([*stack.servers, processor, watcher])
    shutil.rmtree(stack.directory)


async def _play(
    stack: Stack, processor: Service, watcher: Service, guard: Guard, console: Console
) -> int:
    def guarded() -> AbstractContextManager[None]:
        return registered(stack.apiserver.client, guard.configurations(NAMESPACE), NAMESPACE)

    async with Cluster.connect(stack.kubeconfig) as cluster:
        await cluster.create_namespace(NAMESPACE)
        with httpx.Client(base_url=processor.url, trust_env=False, timeout=30) as http:
            stage = Stage(cluster, http, watcher.url, console, guarded)
            for scene in SCENES:
                await scene(stage)
    return stage.wrong


def _invite(stack: Stack, processor: Service, console: Console) -> None:
    runwake = shlex.quote(str(Path(sys.executable).with_name("runwake")))
    settings = shlex.quote(str(stack.directory / "env"))
    console.print(
        f"\nLook around at {processor.url}, or in another terminal:\n"
        f"  set -a; . {settings}; RUNWAKE_API_URL={processor.url}; set +a\n"
        f"  {runwake} runs list\n"
        f"  {runwake} runs show training\n"
        f"  {runwake} findings\n"
        f"  {runwake} audit\n"
        "Ctrl-C stops everything.",
        soft_wrap=True,
    )
