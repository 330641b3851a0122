"""`/runs` and `/counts`, with the filters that they share."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency, Provide
from litestar.params import FromQuery, QueryParameter

from runwake_processor.api import parameters
from runwake_processor.explainer import add_causes
from runwake_processor.query import runs
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import RUN_STATES, Counts, RunFilter
from runwake_processor.query.views import Run


async def provide_filter(
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    uid: Annotated[list[str] | None, QueryParameter(description="Repeat it for several.")] = None,
    uid_prefix: Annotated[str | None, QueryParameter(description="The start of its uid.")] = None,
    name: parameters.Name = None,
    display_name: Annotated[
        str | None, QueryParameter(description="The exact name that its author gave it.")
    ] = None,
    search: Annotated[
        str | None, QueryParameter(description="Part of the name or display name, in any case.")
    ] = None,
    engine: FromQuery[str | None] = None,
    states: parameters.States = None,
    reason: FromQuery[str | None] = None,
    cause: Annotated[
        str | None, QueryParameter(description="Its `cause.reason`, such as `out_of_memory`.")
    ] = None,
    label: Annotated[
        list[str] | None, QueryParameter(description="A Kubernetes label selector.")
    ] = None,
    engine_run_id: FromQuery[str | None] = None,
    schedule: Annotated[str | None, QueryParameter(description="The name of its owner.")] = None,
    owner: Annotated[
        str | None, QueryParameter(description="The uid of its schedule or parent run.")
    ] = None,
    since: parameters.Time = None,
    until: parameters.Time = None,
    deleted: parameters.Deleted = None,
    top: Annotated[bool | None, QueryParameter(description="Whether it has no parent run.")] = None,
    pipeline: FromQuery[str | None] = None,
    active_since: parameters.Time = None,
    active_until: parameters.Time = None,
    node: Annotated[str | None, QueryParameter(description="One of its pods ran there.")] = None,
    image: Annotated[
        str | None,
        QueryParameter(description="A pod's image, with or without a tag, or its digest."),
    ] = None,
) -> RunFilter:
    labels, label_keys = parameters.label_test(label)
    return RunFilter(
        cluster=cluster or None,
        namespace=namespace or None,
        any_uid=list(filter(None, uid or ())) or None,
        uid_prefix=_word(uid_prefix),
        name=name or None,
        display_name=display_name or None,
        search=parameters.containing(search),
        engine=_word(engine),
        states=parameters.choices_from("state", states, RUN_STATES),
        reason=_word(reason),
        cause=_word(cause),
        labels=labels,
        label_keys=label_keys,
        engine_run_id=engine_run_id or None,
        schedule=schedule or None,
        owner=owner or None,
        since=parameters.time_from(since),
        until=parameters.time_from(until),
        deleted=deleted,
        top=top,
        pipeline=pipeline or None,
        active_since=parameters.time_from(active_since),
        active_until=parameters.time_from(active_until),
        node=node or None,
        image=parameters.image_pattern(image),
    )


def _word(text: str | None) -> str | None:
    """One of the record's own words, also as the page spells it: `Out of memory`."""
    return "_".join((text or "").lower().split()) or None


FILTERED = {"wanted": Provide(provide_filter)}


@get("/runs", dependencies=FILTERED)
async def list_runs(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    wanted: NamedDependency[RunFilter],
) -> Page[Run]:
    """Runs, newest first. `since` and `until` are about when a run was created."""
    async with record.open() as reader:
        page = await runs.page_of_runs(reader, paging, wanted)
        await add_causes(reader, page.items)
        return page


@get("/counts", dependencies=FILTERED)
async def count_runs(record: NamedDependency[Record], wanted: NamedDependency[RunFilter]) -> Counts:
    """How many of the runs that match are in each state."""
    async with record.open() as reader:
        return await runs.count_runs(reader, wanted)


ROUTES = [list_runs, count_runs]
