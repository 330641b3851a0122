"""How far one watch has come, kept in the inventory and shown in the coverage reports."""

from collections import defaultdict
from datetime import datetime

from runwake_schemas import Watch, partition_for, record_key, uid_digest
from runwake_watcher.publish.inventory import Checkpoint
from runwake_watcher.watch.scopes import Scope

RESOURCE_REMOVED = "resource_removed"


class Progress:
    """`seen_until` is the time up to which no change in the scope can have been missed.

    The next roll call reports `listed_at`, the revision of a complete list, or else `unread`, the
    reason why there is none. `passed_over` holds that list's uid digests by partition, and under
    None those whose partition is not known.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope, self._buffer = scope, scope.differ.buffer
        self.checkpoint = self._buffer.inventory.checkpoints.get(scope.key) or Checkpoint()
        self.watch = Watch(
            resource=scope.differ.resource.name,
            namespace=scope.namespace,
            status="starting",
            observed_at=self.checkpoint.observed_at,
        )
        self.seen_until: datetime | None = None
        self.listed_at: int | None = None
        self.unread: str | None = None
        self.passed_over: defaultdict[int | None, set[bytes]] = defaultdict(set)

    @property
    def first_list(self) -> bool:
        """Nothing was ever seen of this scope, so nothing can have been missed."""
        return not (self.checkpoint.revision or self.checkpoint.broken)

    @property
    def can_resume(self) -> bool:
        return bool(self.checkpoint.revision) and not self.checkpoint.broken

    @property
    def owes_statement(self) -> bool:
        return self.checkpoint.restate and self.listed_at is None

    def advance(self, revision: str | int) -> None:
        self.checkpoint.revision = int(revision)
        self.checkpoint.observed_at = self.watch.observed_at = self._buffer.now
        self.save()

    def complete_until(self, time: datetime | None) -> None:
        self.checkpoint.complete_at = self.seen_until = time

    def interrupt(self, reason: str) -> None:
        """The watch can't resume: it must list again, and report a gap for this reason."""
        self.checkpoint.broken = self.checkpoint.broken or reason
        self.save()

    def pass_over(self, uid: str, run_uid: str | None) -> None:
        """Note an object that exists and is not followed, so that nobody takes it for gone."""
        inventory, partition = self._buffer.inventory, None
        if run_uid:
            partition = partition_for(
                record_key(inventory.cluster, run_uid), inventory.header.partitions
            )
        self.passed_over[partition].add(uid_digest(uid))

    def save(self) -> None:
        self._buffer.inventory.keep_checkpoint(self.scope.key, self.checkpoint)
