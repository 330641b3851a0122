"""Whether a topic would outlast the loss of a broker, and take writes meanwhile."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runwake.doctor import Check
from runwake_runtime.kafka.replication import Brokers


def check_replication(
    subject: str, partitions: Sequence[Mapping[str, Any]], needed: int, brokers: Brokers
) -> Iterator[Check]:
    """`needed` is the topic's min.insync.replicas. Yields nothing if all is well."""
    copies, in_sync = fewest(partitions, "replicas"), fewest(partitions, "isr")
    has = f"{subject} has replication factor {copies}"
    both = f"{has} and min.insync.replicas={needed}"
    set_it = f"set min.insync.replicas={max(1, copies - 1)}"
    if copies < brokers.replicas:
        fix = f"raise it to {brokers.replicas} with kafka-reassign-partitions.sh"
        yield Check("warning", f"{has}, though this cluster is meant for more", fix)
    if needed > copies:
        yield Check("failed", f"{both}, which its replicas can never meet", set_it)
    elif in_sync < needed:
        finding = f"{both}, but only {in_sync} in sync, so it takes no writes"
        yield Check("failed", finding, "bring its brokers back")
    elif in_sync < copies:
        yield Check("warning", f"{has}, but only {in_sync} in sync", "bring its brokers back")
    if needed == copies > 1:
        yield Check("warning", f"{both}, so writes stop while any broker restarts", set_it)
    elif needed == 1 and copies > 2:
        yield Check("warning", f"{both}, so an acknowledged record may have one copy", set_it)


def fewest(partitions: Sequence[Mapping[str, Any]], brokers: str) -> int:
    return min((len(each[brokers]) for each in partitions), default=0)
