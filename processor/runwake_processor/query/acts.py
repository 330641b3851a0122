"""What the guard and the reconciler did to a run, or would have done."""

from datetime import datetime

from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Act, Run
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


async def acts_of(reader: Reader, run: Run, at: datetime | None, limit: int) -> list[Act]:
    place = {"uid": run.uid, "cluster": run.cluster, "namespace": run.namespace}
    return await reader.all(Act, QUERIES["acts"], **place, at=at, limit=limit)
