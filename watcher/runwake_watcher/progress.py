"""How far one watch has come, kept in the memory and shown in the coverage reports."""

from runwake_schemas import Watch
from runwake_watcher.memory import Checkpoint
from runwake_watcher.scopes import Scope

RESOURCE_REMOVED = "resource_removed"


class Progress:
    """`first_list` holds until the scope has been listed once: what that finds is backfill."""

    def __init__(self, scope: Scope) -> None:
        self._key, self._journal = scope.key, scope.recorder.journal
        known = self._journal.memory.checkpoints.get(scope.key)
        self.first_list = known is None
        self.checkpoint = known or Checkpoint()
        self.watch = Watch(
            resource=scope.recorder.resource.name,
            namespace=scope.namespace,
            status="starting",
            observed_at=self.checkpoint.observed_at,
        )

    def advance(self, revision: str | int) -> None:
        self.checkpoint.revision = int(revision)
        self.checkpoint.observed_at = self.watch.observed_at = self._journal.now
        self._journal.memory.keep_checkpoint(self._key, self.checkpoint)

    def interrupt(self, reason: str) -> None:
        """The watch can't resume: it must list again, and report a gap for this reason."""
        self.checkpoint.broken = self.checkpoint.broken or reason
        self._journal.memory.keep_checkpoint(self._key, self.checkpoint)
