"""Which resources are watched where, and what becomes of the memory when that changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.publish.diffing import Recorder
from runwake_watcher.publish.event_buffer import Journal
from runwake_watcher.publish.inventory import Checkpoint, Entry


@dataclass(frozen=True)
class Scope:
    """`key` holds all that decides which objects a watch yields, and names its checkpoint.

    `engines` are the names that the `engine` of its runs can have.
    """

    recorder: Recorder
    namespace: str | None
    selector: str | None
    key: str
    engines: tuple[str, ...]

    def objects(self) -> list[tuple[str, str, Entry]]:
        return [
            (self.recorder.key, uid, entry)
            for uid, entry in self.recorder.entries.items()
            if self.namespace in (None, entry.namespace)
        ]


def plan_scopes(
    recorders: Sequence[Recorder],
    engines: Sequence[AnyEngine],
    namespaces: Sequence[str],
    selector: str | None,
) -> list[Scope]:
    names = {each.resource: (each.name, *each.other_names) for each in engines}
    run_kinds = ",".join(sorted(resource.name for resource in names))
    scopes = []
    for recorder in recorders:
        chosen = selector if recorder.subject == "run" else None
        wanted = run_kinds if recorder.subject == "pod" else chosen or ""
        its_engines = names[recorder.resource] if recorder.subject == "run" else ()
        for namespace in sorted(set(namespaces)) or [""]:
            key = f"{recorder.key} {namespace} {wanted}"
            scopes.append(Scope(recorder, namespace or None, chosen, key, its_engines))
    return scopes


def describe_scope(
    engines: Sequence[AnyEngine], namespaces: Sequence[str], selector: str | None
) -> str:
    """In words, which differ exactly when two watchers would follow different objects."""
    where = f"namespace {', '.join(sorted(set(namespaces)))}" if namespaces else "all namespaces"
    kinds = ", ".join(sorted(each.resource.name for each in engines))
    return f"{where}{f' with the selector {selector}' if selector else ''} ({kinds})"


def adopt_scopes(journal: Journal, scopes: Sequence[Scope], loss: str | None) -> None:
    """Untrack what no scope covers. After a `loss` of continuity, make every scope list again.

    After either, the log's statement of the live objects no longer holds.
    """
    memory = journal.memory
    keys = {scope.key for scope in scopes}
    dropped = [key for key in memory.checkpoints if key not in keys]
    if loss or keys != memory.checkpoints.keys():
        memory.header.statement = []
    for key in dropped:
        memory.forget_checkpoint(key)
    for scope in scopes:
        known = memory.checkpoints.get(scope.key)
        reason = loss or (
            "scope_changed" if known is None and dropped and scope.objects() else None
        )
        if reason:
            since = known.observed_at if known else memory.header.reported_at
            memory.keep_checkpoint(scope.key, Checkpoint(0, since, reason))
    covered = {(scope.recorder.key, scope.namespace) for scope in scopes}
    outside = [
        (resource, uid, entry)
        for resource, entries in memory.entries.items()
        if (resource, None) not in covered
        for uid, entry in entries.items()
        if (resource, entry.namespace) not in covered
    ]
    journal.untrack_all(outside, "out_of_scope")
