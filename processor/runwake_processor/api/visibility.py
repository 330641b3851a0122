"""What one caller may see, as a test in Python and as a condition in SQL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Visibility:
    """Nothing, unless it says otherwise. A cluster's namespaces are None for all of them."""

    everything: bool = False
    clusters: Mapping[str, frozenset[str] | None] = field(default_factory=dict)

    def includes(self, cluster: str, namespace: str | None) -> bool:
        """With no namespace: whether the whole cluster may be seen."""
        namespaces = self.clusters.get(cluster, frozenset())
        return self.everything or namespaces is None or namespace in namespaces

    def includes_part_of(self, cluster: str) -> bool:
        return self.everything or self.clusters.get(cluster, frozenset()) != frozenset()

    def condition(self, table: str, bind: Callable[[object], str]) -> str:
        if self.everything:
            return "true"
        terms = []
        for cluster, namespaces in self.clusters.items():
            term = f"{table}.cluster = {bind(cluster)}"
            if namespaces is not None and len(namespaces) == 1:
                # Only a plain equality lets an index give the rows in order.
                term += f" AND {table}.namespace = {bind(min(namespaces))}"
            elif namespaces is not None:
                term += f" AND {table}.namespace = ANY({bind(sorted(namespaces))})"
            terms.append(term)
        return f"({' OR '.join(terms) or 'false'})"


EVERYTHING = Visibility(everything=True)
