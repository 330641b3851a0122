"""A large record through the API, and through commands and the page beside a small one."""

from collections import defaultdict
from operator import itemgetter

from benchmarks.api_rows import Served, served_record, time_requests
from benchmarks.bench import Bench
from benchmarks.clients import Samples, View, time_commands, time_views
from benchmarks.results import Figure

RUNS, FEW_RUNS = 1_000_000, 1000


def large_record(bench: Bench) -> list[Figure]:
    runs, server_url = bench.scaled(RUNS, FEW_RUNS), bench.stack.database_url
    with served_record(server_url, FEW_RUNS) as served:
        small = time_clients(served, bench.rounds)
    with served_record(server_url, runs) as served:
        figures, large = _requests(served, runs), time_clients(served, bench.rounds)
    return figures + [
        Figure(
            title=f"With {runs:,} runs, {name}",
            unit="ms",
            samples=samples,
            peer=f"with {FEW_RUNS:,}",
            peer_samples=small[name],
        )
        for name, samples in large.items()
    ]


def time_clients(served: Served, rounds: int) -> Samples:
    commands = {
        "`runs list`": "runs list",
        "`runs list` by cause": "runs list --cause out_of_memory",
        "`runs list` of a day, as CSV": "runs list --since 2d --until 1d --limit 0 -o csv",
        "`runs show`": f"runs show {served.small_run}",
        "`runs show` of a large run": f"runs show {served.large_run}",
        "`runs show --at` of a large run": f"runs show {served.large_run} --at 0s",
        "`runs history` of a large run": f"runs history {served.large_run}",
        "`findings`": "findings",
        "`schedules list`": "schedules list",
        "`volumes list`": "volumes list",
        "`report`": "report",
    }
    task = "[role=listbox] [role=option]"
    views = {
        "the page's list": View("", ".runs .name a"),
        "the page of a run": View(f"?run={served.small_run}", task),
        "the page of a large run": View(f"?run={served.large_run}", task),
        "the page's report": View("?view=report", ".report .steps :is(table, p.faint)"),
    }
    return time_commands(served.url, commands, rounds) | time_views(served.url, views, rounds)


def _requests(served: Served, runs: int) -> list[Figure]:
    families = defaultdict(list)
    for request in time_requests(served):
        families[request["name"].partition(":")[0]].append(request)
    figures = []
    for family, requests in families.items():
        slowest = max(requests, key=itemgetter("ms"))
        over = sum(not request["within"] for request in requests)
        among = f"The slowest of {len(requests)} ({slowest['name']}); {over} missed the target."
        figures.append(
            Figure(
                title=f"API with {runs:,} runs, {family}",
                unit="ms",
                samples=slowest["samples"],
                target=("at most", slowest["allowed_ms"]),
                note=among if requests[1:] else "",
            )
        )
    return figures
