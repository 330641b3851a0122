"""What one run has cost, read from its attempts."""

from collections.abc import Sequence
from datetime import UTC, datetime

from runwake_processor.query.figures import Usage
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Run
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)
END_OF_TIME = datetime(9998, 1, 1, tzinfo=UTC)


async def usage_of(
    reader: Reader, run: Run, family: Sequence[str], at: datetime | None
) -> tuple[Usage, int | None]:
    """With its descendants. Also returns how many seconds it waited for a node."""
    wanted = {"uids": family, "cluster": run.cluster, "end": at or END_OF_TIME}
    [(waited, unknown)] = await reader.rows(QUERIES["wait"], **wanted, created_at=run.created_at)
    usage = Usage(unknown_attempts=unknown)
    for row in await reader.rows(QUERIES["hours"], **wanted):
        usage.add(*row)
    usage.rounded()
    return usage, waited
