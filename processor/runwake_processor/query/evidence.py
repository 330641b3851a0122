"""Gathers all that bears on some runs' causes, in a few queries however many runs there are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

import msgspec

from runwake_processor.fold.batch import Key
from runwake_processor.query.errors import NotFoundError
from runwake_processor.query.history import run_at
from runwake_processor.query.reader import Reader
from runwake_processor.query.runs import with_descendants
from runwake_processor.query.tasks import telling_tasks, unclaimed_pods
from runwake_processor.query.views import Pod, Run, Task
from runwake_processor.store.queries import key_columns, load_queries

QUERIES = load_queries(__file__)
DEEPEST_NESTING = 8
# Each takes queries of its own.
RUNS_AT_A_PAST_TIME = 200


class OwnerFate(msgspec.Struct):
    """`successor` names the run that a schedule replaced this one with."""

    role: Literal["schedule", "parent run"]
    went_at: datetime | None = None
    failed_at: datetime | None = None
    successor: str | None = None


@dataclass
class Evidence:
    """`tasks` and `unclaimed_pods` are a choice. `owner` is known only for a terminated run."""

    run: Run
    tasks: list[Task] = field(default_factory=list)
    unclaimed_pods: list[Pod] = field(default_factory=list)
    children: list["Evidence"] = field(default_factory=list)
    owner: OwnerFate | None = None

    @cached_property
    def current_children(self) -> list["Evidence"]:
        """A parent that restarts makes its children anew, under the same names."""
        ended_at, newest = self.run.finished_at, dict[tuple[str, str], Evidence]()
        for child in sorted(self.children, key=_age):
            name, too_late = (child.run.kind, child.run.name), False
            if ended_at and child.run.deleted_at:
                # A controller may make one more child just as it gives up.
                too_late = child.run.created_at >= ended_at and child.run.started_at is None
            if name not in newest or not too_late:
                newest[name] = child
        return list(newest.values())

    def family(self, replaced_too: bool = False) -> Iterator["Evidence"]:
        """This run's evidence, and that of its descendants."""
        yield self
        for child in self.children if replaced_too else self.current_children:
            yield from child.family(replaced_too)

    def task_counts(self) -> dict[str, int]:
        counts = sum((Counter(each.run.task_counts) for each in self.family()), Counter[str]())
        return dict(sorted(counts.items()))


def _age(child: Evidence) -> tuple[datetime, bool, datetime, str]:
    """Creation times are whole seconds. Of two namesakes, the one that went first is older."""
    run = child.run
    return run.created_at, run.deleted_at is None, run.deleted_at or run.created_at, run.uid


async def gather(
    reader: Reader, keys: Sequence[Key], at: datetime | None = None, *, for_notes: bool = False
) -> dict[Key, Evidence]:
    """A succeeded run needs no explaining, so its tasks are read only `for_notes`."""
    runs, wanted = await with_descendants(reader, keys), set(keys)
    if at:
        runs = await _runs_at(reader, runs[:RUNS_AT_A_PAST_TIME], at, wanted)
    noted = wanted if for_notes else set()
    troubled = [run for run in runs if run.state != "succeeded" or run.key in noted]
    tasks = await telling_tasks(reader, troubled, at)
    pods = await unclaimed_pods(reader, troubled, at, succeeded_too=False)
    owners = await _owners(reader, [run for run in runs if run.owner and run.state == "terminated"])
    children: defaultdict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.owner:
            children[run.owner.uid, run.cluster, run.namespace].append(run)

    def own(run: Run) -> Evidence:
        return Evidence(run, tasks[run.key], pods[run.key], [], owners.get(run.key))

    return {run.key: _nest(own, children, run, ()) for run in runs if run.key in wanted}


def _nest(
    own: Callable[[Run], Evidence],
    children: Mapping[tuple[str, str, str], list[Run]],
    run: Run,
    ancestors: tuple[str, ...],
) -> Evidence:
    """Not inside `gather`: a closure that calls itself is a cycle, and would keep all evidence."""
    found, line = own(run), (*ancestors, run.uid)
    below = children[*run.key, run.namespace] if len(line) <= DEEPEST_NESTING else []
    found.children = [_nest(own, children, each, line) for each in below if each.uid not in line]
    return found


async def _runs_at(
    reader: Reader, runs: Sequence[Run], at: datetime, wanted: set[Key]
) -> list[Run]:
    """A descendant that came later is left out. For a wanted run, that is an error."""
    past = []
    for run in runs:
        with nullcontext() if run.key in wanted else suppress(NotFoundError):
            past.append(await run_at(reader, run, at))
    return past


async def _owners(reader: Reader, runs: Sequence[Run]) -> dict[Key, OwnerFate]:
    keys = key_columns([run.key for run in runs])
    rows = await reader.rows(QUERIES["owners"], **keys) if runs else []
    return {
        (uid, cluster): msgspec.json.decode(fate, type=OwnerFate) for uid, cluster, fate in rows
    }
