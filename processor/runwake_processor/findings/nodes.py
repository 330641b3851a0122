"""`bad_node`: a node fails far more tasks than other nodes do with the same pipelines."""

from collections.abc import AsyncIterator
from datetime import timedelta
from itertools import groupby
from math import log
from operator import itemgetter

from runwake_processor.findings import remedies
from runwake_processor.findings.inquiry import QUERIES, SETTLING, Inquiry
from runwake_processor.findings.model import Finding, finding_id

WINDOW = timedelta(hours=6)
SAMPLED_RUNS, SAMPLED_PODS = 3000, 300
FEWEST_FAILURES, FEWEST_PIPELINES, FEWEST_PEER_TASKS = 5, 2, 3
LEAST_SHARE, TIMES_THE_PEERS = 0.25, 3
# Many nodes are judged many times a day, so bad luck must be very unlikely.
CHANCE = 1e-6


async def bad_nodes(inquiry: Inquiry) -> AsyncIterator[Finding]:
    if inquiry.run_uids is not None or inquiry.namespace:
        return
    outcomes = await inquiry.reader.rows(
        QUERIES["node_outcomes"],
        cluster=inquiry.cluster,
        time=inquiry.now - WINDOW,
        until=inquiry.now + SETTLING,
        runs=SAMPLED_RUNS,
        pods=SAMPLED_PODS,
        fewest=FEWEST_FAILURES,
        share=LEAST_SHARE,
    )
    for (cluster, node), group in groupby(outcomes, itemgetter("cluster", "node")):
        rows = [row for row in group if row["peer_tasks"] >= FEWEST_PEER_TASKS]
        failing = [row for row in rows if row["failed"]]
        if len(failing) < FEWEST_PIPELINES or not inquiry.current_until(cluster):
            continue
        tasks, failed = (sum(row[name] for row in rows) for name in ("tasks", "failed"))
        peers = sum(row["tasks"] * row["peer_failed"] / row["peer_tasks"] for row in rows) / tasks
        if is_beyond_luck(failed, tasks, peers, sum(row["peer_tasks"] for row in rows)):
            yield Finding(
                id=finding_id("bad_node", cluster, node),
                kind="bad_node",
                cluster=cluster,
                since=min(row["first_at"] for row in failing),
                summary=f"Node {node} failed {failed:,} of {tasks:,} tasks, in {len(failing)} "
                f"pipelines. Other nodes failed {peers:.0%} of the same pipelines' tasks.",
                remedy=remedies.BAD_NODE.format(node=node),
                evidence={
                    "node": node,
                    "tasks": tasks,
                    "failed": failed,
                    "pipelines": len(failing),
                    "peer_failure_rate": round(peers, 4),
                    "last_failed_at": max(row["last_at"] for row in failing),
                },
            )


def is_beyond_luck(failed: int, tasks: int, peer_rate: float, peer_tasks: int) -> bool:
    """By the Chernoff bound. The peers get one failure more, as few tasks prove little."""
    usual, own = (peer_rate * peer_tasks + 1) / (peer_tasks + 2), failed / tasks
    if failed < FEWEST_FAILURES or own < TIMES_THE_PEERS * usual:
        return False
    surprise = failed * log(own / usual)
    if failed < tasks:
        surprise += (tasks - failed) * log((1 - own) / (1 - usual))
    return surprise > -log(CHANCE)
