"""One version of a volume claim, normalized."""

from runwake_schemas import NAME_LIMIT, Volume
from runwake_watcher.decode.kubernetes_types import Fields, Object
from runwake_watcher.masking import safe_text, safe_word


class ClaimSpec(Fields, frozen=True):
    storage_class_name: str | None = None


class ClaimStatus(Fields, frozen=True):
    phase: str | None = None


class Claim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


def read_claim(claim: Claim) -> Volume:
    return Volume(
        phase=safe_word(claim.status.phase),
        storage_class=safe_text(claim.spec.storage_class_name, NAME_LIMIT),
        owner=claim.metadata.owner(),
        created_at=claim.metadata.creation_timestamp,
        deletion_requested_at=claim.metadata.deletion_timestamp,
    )
