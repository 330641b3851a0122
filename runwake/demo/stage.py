"""What a scene works with. All that it shows as recorded is read back from the API."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import tenacity
from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from runwake.simulation import Cluster
from runwake.simulation.run import Run

R = TypeVar("R", bound=Run)
Item = dict[str, Any]

NAMESPACE = "demo"
PATIENCE_SECONDS = 45


@dataclass
class Stage:
    cluster: Cluster
    http: httpx.Client
    watcher_url: str
    console: Console
    guarded: Callable[[], AbstractContextManager[None]]
    wrong: int = 0

    def tell(self, story: str) -> None:
        self.console.print(Text(f"\n{story}", "bold"))

    async def submit(self, engine: type[R], name: str, *tasks: str, **options: Any) -> R:
        return await engine.create(self.cluster, NAMESPACE, name, tasks, **options)

    async def expect(self, look: Callable[[], str], wanted: str, quietly: bool = False) -> None:
        """Show what `look` reads, once it starts with `wanted` or patience has run out."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda seen: not seen.startswith(wanted)),
            wait=tenacity.wait_fixed(0.05),
            stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        seen: str = await asyncio.to_thread(retrying, look)
        if not seen.startswith(wanted):
            self.wrong += 1
            self._line(f"WRONG: {seen}\nexpected: {wanted}", "bold red")
        elif not quietly:
            self._line(f"→ {seen}", "green")

    def get(self, path: str, **parameters: str) -> Item:
        response = self.http.get(f"/api/v1{path}", params=parameters)
        answer: Item = response.json() if response.is_success else {}
        return answer

    def items(self, path: str, **parameters: str) -> Sequence[Item]:
        items: Sequence[Item] = self.get(path, **parameters).get("items", ())
        return items

    def states(self, run: Run) -> str:
        view = self.get(f"/runs/{run.uid}")
        if not view:
            return "not recorded"
        tasks = sorted(self.items(f"/runs/{run.uid}/tasks"), key=lambda task: str(task["name"]))
        told = ", ".join(f"{task['name']} {task['state']}" for task in tasks)
        reason = f" ({view['reason']})" if view["state"] == "terminated" else ""
        return f"{view['name']} {view['state']}{reason}: {told}"

    def finding(self, run: Run, kind: str) -> str:
        found = self.items("/findings", run=run.uid, kind=kind)
        return f"{kind}: {found[0]['summary']}" if found else f"no {kind} finding"

    def acts(self, run: Run) -> str:
        acts = self.get(f"/runs/{run.uid}").get("acts", ())
        return "; ".join(f"{act['actor']}: {act['message']}" for act in acts)

    def counter(self, url: str, name: str, **labels: str) -> int:
        families = text_string_to_metric_families(self.http.get(f"{url}/metrics").text)
        return sum(
            int(sample.value)
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def _line(self, text: str, style: str) -> None:
        self.console.print(Padding(Text(text, style), (0, 0, 0, 2), expand=False))
