"""Staying with runs as they change: `runs list --watch`. It outlasts an outage."""

import json
import time
from collections.abc import Iterator

from runwake.cli.api_client import Api, Item
from runwake.cli.output import Printer, warn
from runwake_runtime.errors import OutageError

PAUSE_SECONDS = 0.5


def events(api: Api, last_id: str | None, **wanted: str | None) -> Iterator[tuple[str, str, Item]]:
    """The name, id and data of each event of one connection."""
    headers = {"Last-Event-ID": last_id} if last_id else {}
    with api.open("/changes", wanted, **headers) as response:
        rest = b""
        # Not by lines of text, which would also end at a U+2028 inside a message.
        for chunk in response.iter_bytes():
            *blocks, rest = (rest + chunk).split(b"\n\n")
            for block in blocks:
                fields = dict(line.partition(": ")[::2] for line in block.decode().split("\n"))
                yield fields["event"], fields["id"], json.loads(fields["data"])


class RunWatch:
    """Prints the runs that match, oldest first, then a run again whenever its state changes."""

    def __init__(self, api: Api, wanted: Item, limit: int, printer: Printer) -> None:
        self._api, self._wanted, self._limit, self._printer = api, wanted, limit, printer
        self._shown: dict[tuple[str, str], tuple[object, ...]] = {}

    def run(self) -> None:
        last_id, complained = None, False
        place = {key: self._wanted[key] for key in ("cluster", "namespace")}
        while True:
            try:
                for name, event_id, data in events(self._api, last_id, subject="run", **place):
                    if name == "change":
                        self._changed(data["run_uid"], data["cluster"])
                    elif name == "reset" or last_id is None:
                        self._list()
                    elif name == "alive":
                        self._api.get("/clusters", cluster=place["cluster"])
                    last_id, complained = event_id, False
            except OutageError as error:
                if last_id is None:
                    raise
                if not complained:
                    warn(f"{error}; trying again")
                complained = True
            time.sleep(PAUSE_SECONDS)

    def _list(self) -> None:
        self._print(list(self._api.items("/runs", self._limit, **self._wanted))[::-1])

    def _changed(self, uid: str, cluster: str) -> None:
        # A run that was shown stays in sight, so that `--state running` shows how it ended.
        wanted = {} if (uid, cluster) in self._shown else self._wanted
        self._print(self._api.get("/runs", **wanted | {"uid": uid, "cluster": cluster})["items"])

    def _print(self, runs: list[Item]) -> None:
        news = []
        for run in runs:
            key, now = (run["uid"], run["cluster"]), (run["state"], run["reason"], run["attempt"])
            if self._shown.get(key) != now:
                news.append(run)
            self._shown[key] = now
        self._printer.print(news)
