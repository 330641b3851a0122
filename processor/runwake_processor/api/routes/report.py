"""`/report`."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from litestar.params import QueryParameter

from runwake_processor.api.routes.runs import FILTERED
from runwake_processor.query.reader import Record
from runwake_processor.query.report import GROUP_LIMIT, Report, report
from runwake_processor.query.runs import RunFilter

BY = "namespace, cluster, pipeline, cause, label:KEY, day, hour, task, step or node."


@get("/report", dependencies=FILTERED)
async def show_report(
    record: NamedDependency[Record],
    wanted: NamedDependency[RunFilter],
    by: Annotated[str, QueryParameter(description=BY)] = "namespace",
    most: Annotated[int, QueryParameter(name="limit", ge=1, le=GROUP_LIMIT)] = 1000,
    hours: Annotated[bool, QueryParameter(description="False leaves them out, for speed.")] = True,
) -> Report:
    """What ran from `since` to `until` (the last 7 days), what it cost and what was wasted."""
    return await report(record, by, wanted, most, with_hours=hours)


ROUTES = [show_report]
