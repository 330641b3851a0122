"""A finding: what is wrong now, the evidence for it, and one remedy."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, NamedTuple, get_args

from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from runwake_schemas import FindingKind

KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
Row = Mapping[str, Any]


class SortKey(NamedTuple):
    rank: int
    since: Annotated[datetime, Meta(tz=True)]
    id: str


class Finding(Struct, kw_only=True, gc=False):
    """`id` stays the same for as long as the finding lasts. `since` is when its cause began.

    `top_run_uid` is the run's topmost ancestor, or the run itself.
    """

    id: str
    kind: FindingKind
    cluster: str
    namespace: str | None = None
    run_uid: str | None = None
    run_name: str | None = None
    top_run_uid: str | None = None
    engine: str | None = None
    task_id: str | None = None
    task_name: str | None = None
    since: datetime
    summary: str
    remedy: str
    evidence: dict[str, Any]

    def order(self) -> SortKey:
        return SortKey(KINDS.index(self.kind), self.since, self.id)


def finding_id(*identity: str | None) -> str:
    return xxh3_64_hexdigest("\n".join(part or "" for part in identity).encode())


def about_run(
    kind: FindingKind,
    row: Row,
    key: str,
    since: datetime,
    summary: str,
    remedy: str,
    **evidence: Any,
) -> Finding:
    """`key` tells this finding from the run's others of its kind."""
    return Finding(
        id=finding_id(kind, row["cluster"], row["run_uid"], key),
        kind=kind,
        cluster=row["cluster"],
        namespace=row["namespace"],
        run_uid=row["run_uid"],
        run_name=row["run_name"],
        top_run_uid=row["top_run_uid"],
        engine=row["engine"],
        task_id=row.get("task_id"),
        task_name=row.get("task_name"),
        since=since,
        summary=summary,
        remedy=remedy,
        evidence=evidence,
    )


def waiting_ones(row: Row) -> str:
    """The subject of a sentence about pods that wait for the same thing, with its verb."""
    first = f"Task {row['task_name']}" if row["task_name"] else f"Pod {row['pod']}"
    others = row["pods"] - 1
    if others:
        return f"{first} and {others:,} other {'pod' if others == 1 else 'pods'} are"
    return f"{first} is"
