"""The times in a run's life in which it may have changed unseen."""

from datetime import datetime

from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Gap, Run
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


async def gaps_of(reader: Reader, run: Run, at: datetime | None, limit: int) -> list[Gap]:
    """The newest, oldest first."""
    place = {"cluster": run.cluster, "namespace": run.namespace}
    life = {"began": run.created_at, "ended": run.finished_at or at}
    return (await reader.all(Gap, QUERIES["gaps"], **place, **life, limit=limit))[::-1]
