"""`runs wait`. It outlasts an outage, and never answers for a run that may have been replaced.

A pipeline often deletes a run and submits a new one under the same name, and the record learns of
that a few seconds late. So on finding an outcome by name, the command notes the time, waits until
the record is known to be complete up to then, and answers only if the run is still the newest.
"""

import math
import time
from typing import Annotated

import typer

from runwake.cli import api_client
from runwake.cli.api_client import (
    DEFAULT_URL,
    Api,
    Item,
    NotFoundError,
    find_namesakes,
    newest_of,
    path_of,
)
from runwake.cli.output import (
    TableOrJson,
    plain,
    print_json,
    warn,
)
from runwake.cli.runs.arguments import RunName
from runwake.cli.runs.show import print_outcome
from runwake_runtime.errors import OutageError, UserError

PAUSE_SECONDS = 0.5
# A run that was only just submitted is still on its way through the log.
RECORDING_SECONDS = 10
# What a healthy system needs, at most, to show that its record has caught up.
CONFIRMING_SECONDS = 15
WAY_OUT = "its uid needs no such check"
OPEN_STATES = ("pending", "running", "suspended")
EXIT_CODES = {"succeeded": 0, "failed": 1, "terminated": 3, "untracked": 4}
TIMED_OUT = 124


def wait_for_run(
    name: RunName,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    timeout: Annotated[str | None, typer.Option(help="Such as 90s or 2h. Default: none.")] = None,
    output: TableOrJson = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Wait for a run to end.

    Exits 0 if it succeeded, 1 if it failed, 3 if it was terminated, 4 if it is untracked, 124 if
    the time ran out, and 2 for an error. A name takes up to 15 seconds longer than a uid, to make
    sure that no newer run has it.
    """
    from runwake_runtime.times import parse_seconds

    seconds = math.inf if timeout is None else parse_seconds(timeout)
    if seconds is None or not seconds >= 0:
        raise UserError("--timeout must be a duration such as 90s or 2h")
    place = None if all_namespaces else namespace
    run, is_newest = Waiter(Api.at(api_url), name, place, cluster).wait(seconds)
    if not is_newest:
        raise typer.Exit(TIMED_OUT)
    if output == "json":
        print_json(run)
    else:
        print_outcome(run)
    raise typer.Exit(EXIT_CODES.get(run["state"], TIMED_OUT))


class Waiter:
    def __init__(self, api: Api, name: str, namespace: str | None, cluster: str | None) -> None:
        self._api, self._name, self._namespace, self._cluster = api, name, namespace, cluster
        self._outcome: tuple[object, ...] = ()
        self._outcome_seen_at = 0.0
        self._reports_then: dict[str, str] = {}

    def wait(self, seconds: float) -> tuple[Item, bool]:
        """The run's view when it has ended or the time is up, and whether it is the right run."""
        began, found, complaint = time.monotonic(), False, None
        while True:
            waited, trouble = time.monotonic() - began, None
            try:
                run, doubt = self._look()
                found = True
                confirming = doubt and time.monotonic() - self._outcome_seen_at < CONFIRMING_SECONDS
                ended = run["state"] not in OPEN_STATES and not doubt
                if ended or (waited >= seconds and not confirming):
                    if doubt:
                        warn(doubt)
                    return self._api.get(path_of(run), cluster=run["cluster"]), not doubt
                trouble = None if confirming else doubt
            except NotFoundError:
                if waited >= min(seconds, RECORDING_SECONDS):
                    raise
            except OutageError as error:
                if not found or waited >= seconds:
                    raise
                trouble = f"{error}; trying again"
            if trouble and trouble != complaint:
                warn(trouble)
            complaint = trouble
            time.sleep(PAUSE_SECONDS)

    def _look(self) -> tuple[Item, str | None]:
        """The run and, if it has ended, any reason to doubt that it is the one that was meant."""
        asked_at = time.monotonic()
        page, wanted = find_namesakes(self._api, self._name, self._namespace, self._cluster)
        run = newest_of(page["items"])
        if wanted is None:
            return run, None
        self._refuse_if_ambiguous(run, wanted)
        if run["state"] in (*OPEN_STATES, "untracked"):
            return run, None
        clusters = [
            seen
            for seen in page["observations"]
            if self._cluster in (None, seen["cluster"]) and not seen["retired"]
        ]
        if run["untracked"] or run["cluster"] not in [seen["cluster"] for seen in clusters]:
            raise UserError(
                plain(f"{self._doubt(run)}, as its place is no longer watched; {WAY_OUT}")
            )
        if (outcome := (run["uid"], run["attempt"], run["state"])) != self._outcome:
            self._outcome, self._outcome_seen_at = outcome, time.monotonic()
            self._reports_then = {seen["cluster"]: seen["observed_at"] for seen in clusters}
        for seen in clusters:
            behind = seen["behind_seconds"]
            # A watcher whose clock runs fast would look current for a while after it has died.
            reported = seen["observed_at"] != self._reports_then.get(seen["cluster"])
            if behind is None or asked_at - behind < self._outcome_seen_at or not reported:
                cause = f"the record of cluster {seen['cluster']} is not known to be current"
                return run, f"{self._doubt(run)}: {cause}; {WAY_OUT}"
        return run, None

    def _doubt(self, run: Item) -> str:
        return f"the run {run['uid']} may not be the newest named {self._name}"

    def _refuse_if_ambiguous(self, run: Item, wanted: Item) -> None:
        place = {"cluster": run["cluster"], "namespace": run["namespace"]}
        everywhere = self._api.get("/counts", **wanted)["total"]
        if everywhere > self._api.get("/counts", **wanted | place)["total"]:
            raise UserError(
                plain(
                    f"{self._name} names runs in {run['cluster']}/{run['namespace']} and "
                    "elsewhere; give --namespace or --cluster, or a uid"
                )
            )
