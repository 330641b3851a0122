"""What one caller may see, as a test in Python and as a condition in SQL."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

Held = Mapping[str, datetime]
"""Namespaces, each with the time from which it is the caller's. Names are reused."""


@dataclass(frozen=True)
class Visibility:
    """Nothing, unless it says otherwise. A cluster's namespaces are None for all of them.

    `cut_short` says that a namespace's true beginning is unknown, so that some of the caller's
    own older objects may be hidden too. `unanswered` are clusters that could not be asked.
    """

    everything: bool = False
    clusters: Mapping[str, Held | None] = field(default_factory=dict)
    cut_short: bool = False
    unanswered: Sequence[str] = ()

    def includes(self, cluster: str, namespace: str | None) -> bool:
        """With no namespace: whether the whole cluster may be seen."""
        namespaces = self.clusters.get(cluster, {})
        return self.everything or namespaces is None or namespace in namespaces

    def includes_part_of(self, cluster: str) -> bool:
        return self.everything or self.clusters.get(cluster, {}) != {}

    def includes_any(self, cluster: str | None, namespace: str | None) -> bool:
        """None stands for any. A cluster that could not be asked might have said yes."""
        if any(cluster in (None, each) for each in self.unanswered):
            return True
        return self.everything or any(
            self.includes(each, namespace) if namespace else self.includes_part_of(each)
            for each in self.clusters
            if cluster in (None, each)
        )

    def condition(self, table: str, bind: Callable[[object], str]) -> str:
        if self.everything:
            return "true"
        terms = []
        for cluster, held in self.clusters.items():
            term = f"{table}.cluster = {bind(cluster)}"
            if held is not None and len(held) == 1:
                # Only a plain equality lets an index give the rows in order.
                [(name, since)] = held.items()
                term += f" AND {table}.namespace = {bind(name)}"
                term += f" AND {table}.created_at >= {bind(since)}"
            elif held is not None:
                times = bind(msgspec.json.encode(held).decode())
                its_time = f"({times}::jsonb ->> {table}.namespace)::timestamptz"
                term += f" AND {table}.namespace = ANY({bind(sorted(held))})"
                term += f" AND {table}.created_at >= {its_time}"
            terms.append(term)
        return f"({' OR '.join(terms) or 'false'})"


EVERYTHING = Visibility(everything=True)
