"""What a roll call means for an object that it does not name.

It is gone only if its resource and namespace were listed whole, in the very cluster that it was
seen in. In any other case it is merely out of sight.
"""

from typing import Any, NamedTuple

from runwake_processor.fold.facts import ObjectFacts
from runwake_schemas import (
    CLUSTER_REPLACED,
    EVENT_TYPES,
    LEFT_SELECTOR,
    UID_DIGEST_BYTES,
    CalledScope,
    RollCallEvent,
    part_for,
    partition_for,
    record_key,
    uid_digest,
)

UNKNOWN_ENGINE = "unknown"


class Candidate(NamedTuple):
    """An object that the record takes to exist. `key_uid` is a pod's run, or else its own uid."""

    subject: str
    key_uid: str
    uid: str
    namespace: str
    kind: str | None = None
    engine: str | None = None


class Absence(NamedTuple):
    """The object was gone by `revision`, unless `untracked` says why it is only out of sight."""

    revision: str
    untracked: str | None


class Roll:
    def __init__(self, event: RollCallEvent) -> None:
        self._event, self._call = event, event.data
        self._present = _digests(event.data.present)
        self._passed_over = _digests(event.data.passed_over)

    def absence(self, candidate: Candidate) -> Absence | None:
        """None if the object is present, or this part of the roll call does not cover it."""
        call, digest = self._call, uid_digest(candidate.uid)
        key = record_key(self._event.cluster, candidate.key_uid)
        if (
            digest in self._present
            or partition_for(key, call.partitions) != call.partition
            or part_for(digest, call.parts) != call.part
        ):
            return None
        scopes = [scope for scope in call.scopes if _covers(scope, candidate)]
        if not scopes:
            return Absence("0", call.uncovered)
        # Two resources may share a kind and an engine. The object is gone only if both were listed.
        scope = min(scopes, key=lambda each: (bool(each.revision), bool(each.untracked)))
        if scope.revision is None:
            return Absence("0", scope.untracked) if scope.untracked else None
        unfollowed = LEFT_SELECTOR if candidate.subject == "run" else call.uncovered
        return Absence(scope.revision, unfollowed if digest in self._passed_over else None)

    def event_for(self, candidate: Candidate, facts: ObjectFacts) -> Any:
        """The event that the watcher would have sent, had it remembered the object, or None."""
        absence = None if facts.deleted_at else self.absence(candidate)
        if absence is None:
            return None
        untracked = absence.untracked or (None if self._is_from_here(facts) else CLUSTER_REPLACED)
        call = self._event
        if (untracked and facts.untracked) or facts.version >= (call.epoch, int(absence.revision)):
            return None
        return EVENT_TYPES[candidate.subject](
            specversion="1.0",
            id=f"{call.id}/{candidate.uid}",
            source=call.source,
            time=call.time,
            subject=candidate.uid,
            action="MODIFIED" if untracked else "DELETED",
            cluster=call.cluster,
            epoch=call.epoch,
            revision=absence.revision,
            namespace=facts.namespace,
            name=facts.name,
            runuid=candidate.key_uid if candidate.subject == "pod" else None,
            inferred=not untracked,
            untracked=untracked,
        )

    def _is_from_here(self, facts: ObjectFacts) -> bool:
        if facts.cluster_id:
            return facts.cluster_id in self._call.cluster_ids
        # Old events carry no cluster id. They are this cluster's if its watcher had started.
        return facts.untracked != CLUSTER_REPLACED and facts.version[0] >= self._call.known_since


def _covers(scope: CalledScope, candidate: Candidate) -> bool:
    # A run that was only ever seen without data has its resource in place of a kind.
    return (
        scope.subject == candidate.subject
        and (not scope.namespaces or candidate.namespace in scope.namespaces)
        and candidate.kind in (None, scope.kind, scope.resource)
        and candidate.engine in (None, UNKNOWN_ENGINE, *scope.engines)
    )


def _digests(packed: bytes) -> set[bytes]:
    return {packed[at : at + UID_DIGEST_BYTES] for at in range(0, len(packed), UID_DIGEST_BYTES)}
