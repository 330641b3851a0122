"""Which resources are watched where, and what becomes of the inventory when that changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import Checkpoint, InventoryEntry


@dataclass(frozen=True)
class Scope:
    """`key` holds all that decides which objects a watch yields, and names its checkpoint.

    `engines` are the names that the `engine` of its runs can have.
    """

    differ: Differ
    namespace: str | None
    selector: str | None
    key: str
    engines: tuple[str, ...]

    def objects(self) -> list[tuple[str, str, InventoryEntry]]:
        return [
            (self.differ.key, uid, entry)
            for uid, entry in self.differ.entries.items()
            if self.namespace in (None, entry.namespace)
        ]


def plan_scopes(
    differs: Sequence[Differ],
    engines: Sequence[AnyEngine],
    namespaces: Sequence[str],
    selector: str | None,
) -> list[Scope]:
    names = {each.resource: (each.name, *each.other_names) for each in engines}
    run_kinds = ",".join(sorted(resource.name for resource in names))
    scopes = []
    for differ in differs:
        chosen = selector if differ.subject == "run" else None
        wanted = run_kinds if differ.subject == "pod" else chosen or ""
        its_engines = names[differ.resource] if differ.subject == "run" else ()
        for namespace in sorted(set(namespaces)) or [""]:
            key = f"{differ.key} {namespace} {wanted}"
            scopes.append(Scope(differ, namespace or None, chosen, key, its_engines))
    return scopes


def describe_scope(
    engines: Sequence[AnyEngine], namespaces: Sequence[str], selector: str | None
) -> str:
    """In words, which differ exactly when two watchers would follow different objects."""
    where = f"namespace {', '.join(sorted(set(namespaces)))}" if namespaces else "all namespaces"
    kinds = ", ".join(sorted(each.resource.name for each in engines))
    return f"{where}{f' with the selector {selector}' if selector else ''} ({kinds})"


def adopt_scopes(buffer: EventBuffer, scopes: Sequence[Scope], loss: str | None) -> None:
    """Untrack what no scope covers. After a `loss` of continuity, make every scope list again.

    After either, the log's statement of the live objects no longer holds.
    """
    inventory = buffer.inventory
    keys = {scope.key for scope in scopes}
    dropped = [key for key in inventory.checkpoints if key not in keys]
    if loss or keys != inventory.checkpoints.keys():
        inventory.header.statement = []
    for key in dropped:
        inventory.forget_checkpoint(key)
    for scope in scopes:
        known = inventory.checkpoints.get(scope.key)
        reason = loss or (
            "scope_changed" if known is None and dropped and scope.objects() else None
        )
        if reason:
            since = known.observed_at if known else inventory.header.reported_at
            inventory.keep_checkpoint(scope.key, Checkpoint(0, since, reason))
    covered = {(scope.differ.key, scope.namespace) for scope in scopes}
    outside = [
        (resource, uid, entry)
        for resource, entries in inventory.entries.items()
        if (resource, None) not in covered
        for uid, entry in entries.items()
        if (resource, entry.namespace) not in covered
    ]
    buffer.untrack_all(outside, "out_of_scope")
