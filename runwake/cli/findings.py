"""`runwake findings`, and the findings' lines in `runs show`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api, Item
from runwake.cli.output import Column, Output, age, in_local_time, plain, print_items

NOTHING = "No findings."
FINDINGS = [
    Column("KIND", "kind"),
    Column("CLUSTER", "cluster"),
    Column("NAMESPACE", "namespace"),
    Column("RUN", "run_name"),
    Column("TASK", "task_name"),
    Column("AGE", "since", show=age),
    Column("RUN UID", "run_uid"),
    Column("SUMMARY", "summary"),
    Column("REMEDY", "remedy"),
]


def findings(
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            help="stale_cache, missing_volume, repeated_work, stuck, leaked_pod, stale_cluster, "
            "missed_schedule, overdue or bad_node."
        ),
    ] = None,
    limit: api_client.Limit = 100,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Show what is wrong now, and what to do about it."""
    wanted = {"namespace": None if all_namespaces else namespace, "cluster": cluster, "kind": kind}
    found = list(Api.at(api_url).items("/findings", limit, **wanted))
    if output != "table":
        print_items(found, FINDINGS, output, NOTHING)
    elif found:
        several_clusters = len({finding["cluster"] for finding in found}) > 1
        print("\n\n".join(_paragraph(finding, several_clusters) for finding in found))
    else:
        print(NOTHING, file=sys.stderr)


def finding_lines(run: Item) -> Iterator[str]:
    for finding in run["findings"]:
        yield f"{finding['kind']}: {in_local_time(finding['summary'])}"
        yield f"  Remedy: {finding['remedy']}"
    if more := run["findings_total"] - len(run["findings"]):
        yield f"{more:,} more are in `runwake findings -n {run['namespace']} --limit 0`."


def _paragraph(finding: Item, with_cluster: bool) -> str:
    """Not wrapped, so that a command in the remedy can be copied."""
    name = finding["run_name"] or finding["evidence"].get("schedule")
    place = [finding["namespace"], name] if name else []
    if with_cluster or not place:
        place.insert(0, finding["cluster"])
    lines = [
        f"{finding['kind']}   {'/'.join(place)}   {age(finding['since'])}",
        f"  {in_local_time(finding['summary'])}",
        f"  Remedy: {finding['remedy']}",
    ]
    return "\n".join(map(plain, lines))
