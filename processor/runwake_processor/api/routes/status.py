"""`/status` and `/time`: what a client needs to know before it trusts what it shows."""

from datetime import datetime
from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from litestar.params import QueryParameter
from msgspec import Struct

from runwake_processor.api import parameters
from runwake_processor.query.log_ends import HOLDUPS
from runwake_processor.query.observation import Observation, holdup, observations
from runwake_processor.query.reader import Record
from runwake_runtime.times import parse_time


class Status(Struct):
    """`problem` holds up every cluster. `permitted` says that the caller may see something."""

    problem: str | None
    permitted: bool
    observations: list[Observation]


class Understood(Struct):
    time: datetime


@get("/status")
async def show_status(
    record: NamedDependency[Record],
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
) -> Status:
    """Whether the record is current. It is cheap enough to ask every few seconds."""
    async with record.open() as reader:
        held_by, seen = await holdup(reader), await observations(reader, namespace or None)
    return Status(
        HOLDUPS[held_by] if held_by else None,
        record.visibility.includes_any(cluster or None, namespace or None),
        [each for each in seen if not cluster or each.cluster == cluster],
    )


@get("/time")
async def read_time(
    text: parameters.Time = None,
    zone: Annotated[str, QueryParameter(description="Such as `Europe/Berlin`.")] = "UTC",
) -> Understood:
    """The instant that `text` means to somebody in `zone`."""
    return Understood(parse_time(text or "now", zone))


ROUTES = [show_status, read_time]
