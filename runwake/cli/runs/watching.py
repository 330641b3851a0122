"""`runs list --watch`. It stays with the runs as they change, and outlasts an outage."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from more_itertools import chunked

from runwake.cli.api_client import Api, Item
from runwake.cli.output import Printer, warn
from runwake_runtime.errors import OutageError

PAUSE_SECONDS = 0.5
# So many fit into the longest query that the API takes.
UIDS_AT_ONCE = 50


class StreamEvent(NamedTuple):
    name: str
    id: str
    data: Item


def arrivals(api: Api, last_id: str | None, **wanted: str | None) -> Iterator[list[StreamEvent]]:
    """The events of one connection. Those that came together are given together."""
    headers = {"Last-Event-ID": last_id} if last_id else {}
    with api.open("/changes", wanted, **headers) as response:
        rest = b""
        # Not by lines of text, which would also end at a U+2028 inside a message.
        for chunk in response.iter_bytes():
            *blocks, rest = (rest + chunk).split(b"\n\n")
            if blocks:
                yield list(map(_event_in, blocks))


def _event_in(block: bytes) -> StreamEvent:
    fields = dict(line.partition(": ")[::2] for line in block.decode().split("\n"))
    return StreamEvent(fields["event"], fields["id"], json.loads(fields["data"]))


class RunWatch:
    """Prints the runs that match, oldest first, then a run again whenever its state changes."""

    def __init__(self, api: Api, wanted: Item, limit: int, printer: Printer) -> None:
        self._api, self._wanted, self._limit, self._printer = api, wanted, limit, printer
        self._shown: dict[tuple[str, str], tuple[object, ...]] = {}

    def run(self) -> None:
        last_id, complained = None, False
        place = {key: self._wanted[key] for key in ("cluster", "namespace")}
        threading.Thread(target=self._api.keep_warning, kwargs=place, daemon=True).start()
        while True:
            try:
                for events in arrivals(self._api, last_id, subject="run", **place):
                    if last_id is None or any(event.name == "reset" for event in events):
                        self._list()
                    self._changed([event.data for event in events if event.name == "change"])
                    last_id, complained = events[-1].id, False
            except OutageError as error:
                if last_id is None:
                    raise
                if not complained:
                    warn(f"{error}; trying again")
                complained = True
            time.sleep(PAUSE_SECONDS)

    def _list(self) -> None:
        self._print(list(self._api.items("/runs", self._limit, **self._wanted))[::-1])

    def _changed(self, changes: list[Item]) -> None:
        groups: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
        for uid, cluster in dict.fromkeys((each["run_uid"], each["cluster"]) for each in changes):
            groups[cluster, (uid, cluster) in self._shown].append(uid)
        for (cluster, was_shown), uids in groups.items():
            # A run that was shown stays in sight, so that `--state running` shows how it ended.
            wanted = ({} if was_shown else self._wanted) | {"cluster": cluster}
            for some in chunked(uids, UIDS_AT_ONCE):
                self._print(self._api.get("/runs", **wanted, uid=some)["items"][::-1])

    def _print(self, runs: list[Item]) -> None:
        news = []
        for run in runs:
            key, now = (run["uid"], run["cluster"]), (run["state"], run["reason"], run["attempt"])
            if self._shown.get(key) != now:
                news.append(run)
            self._shown[key] = now
        self._printer.print(news)
