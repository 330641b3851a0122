"""One whole proof: play under faults, let everything settle and check, then lose data and heal."""

import asyncio
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

from runwake.simulation import ENGINES
from tests.chaos import invariants
from tests.chaos.faults import EVERY_FAULT, Faults
from tests.chaos.judging import Gap, Judge
from tests.chaos.losses import EVERY_LOSS, Losses
from tests.chaos.reading import Reader, existing_runs
from tests.chaos.rig import Rig
from tests.chaos.workload import NAMESPACES, PausableCluster, Plan, Script, play_workload
from tests.support.waiting import eventually_async

SETTLE_SECONDS = 120
FEED_SECONDS = 30
PROBLEMS_SHOWN = 40


@dataclass(frozen=True)
class Settings:
    """The seed fixes what each run does and the order of the faults, but not how they meet."""

    seed: int = 1
    runs: int = 2000
    faults: int = 100
    interval: float = 5.0
    deck: tuple = EVERY_FAULT
    longest_stall: float = 45.0
    losses: tuple = EVERY_LOSS


@dataclass
class Report:
    seed: int
    seconds: float = 0
    faults: Counter = field(default_factory=Counter)
    counts: Counter = field(default_factory=Counter)
    figures: dict = field(default_factory=dict)
    problems: list = field(default_factory=list)

    def __str__(self):
        lines = [f"seed: {self.seed}", f"seconds: {self.seconds:.0f}"]
        lines.append(f"faults: {self.faults.total()}")
        lines += [f"  {kind}: {count}" for kind, count in sorted(self.faults.items())]
        for kind in ("runs", "tasks"):
            parts = {
                how: self.counts[kind, how] for how in ("exact", "vanished", "unseen", "wrong")
            }
            detail = ", ".join(f"{count} {how}" for how, count in parts.items())
            lines.append(f"{kind}: {sum(parts.values())} ({detail})")
        lines += [f"{name}: {value}" for name, value in self.figures.items()]
        lines.append(f"problems: {len(self.problems)}")
        return "\n".join(lines + [f"  {line}" for line in self.problems[:PROBLEMS_SHOWN]])


def prove(settings, directory):
    """Everything that the servers and services write stays in `directory`."""
    report, began = Report(settings.seed), time.monotonic()
    with Rig(directory) as rig:
        asyncio.run(_prove(settings, rig, report))
    report.problems += [*rig.problems, *invariants.check_logs(rig)]
    report.seconds = time.monotonic() - began
    (directory / "problems.log").write_text("".join(f"{line}\n" for line in report.problems))
    return report


async def _prove(settings, rig, report):
    # Each fault in progress may hold a thread while its server starts.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
    accounts, reader = [], Reader(rig.stack)
    async with PausableCluster.connect(rig.stack.kubeconfig) as cluster:
        faults = Faults(rig, cluster, settings.seed, settings.deck, settings.longest_stall)
        async with asyncio.TaskGroup() as group:
            supervisor = group.create_task(rig.supervise())
            seconds = settings.faults * settings.interval
            striking = group.create_task(faults.strike(settings.faults, settings.interval))
            await play_workload(
                cluster, accounts, settings.seed, settings.runs, seconds, striking.done
            )
            try:
                await _settle(rig, cluster, reader, accounts)
            except AssertionError as error:
                report.problems.append(f"it never caught up after the last fault: {error}")
            await _check(rig, reader, accounts, await existing_runs(cluster), report)
            losses = Losses(rig, reader, settings.seed, {run.uid: run.state for run in accounts})
            await losses.strike(settings.losses)
            report.figures["seconds to heal"] = losses.seconds
            supervisor.cancel()
    report.faults = faults.struck
    (rig.directory / "account.json").write_text(json.dumps([asdict(run) for run in accounts]))


async def _settle(rig, cluster, reader, accounts):
    """Watches keep order, so once a last run of each engine has come and gone, all was seen."""
    plans = [
        Plan(f"last-{engine}", NAMESPACES[0], engine, {"main": (True,)}, "left live")
        for engine in ENGINES
    ]
    scripts = [Script(cluster, plan, accounts) for plan in plans]

    def last_runs_are_recorded():
        uids, gone = [each.account.uid for each in scripts], bool(scripts[0].account.deleted)
        return reader.rows("sighted", uids, gone) == [{"count": len(uids)}]

    for step in (Script.play, Script.delete):
        await asyncio.gather(*map(step, scripts))
        await eventually_async(last_runs_are_recorded, timeout=SETTLE_SECONDS)
    await eventually_async(rig.is_working, timeout=SETTLE_SECONDS)
    # With no watcher the log stands still, and the checks all see one state.
    for replica in sorted(rig.replicas_of("watcher"), key=lambda each: each.last_led_at()):
        replica.retired = True
        await replica.terminate()
    await eventually_async(reader.is_folded, timeout=SETTLE_SECONDS)


async def _check(rig, reader, accounts, existing, report):
    runs, history = reader.runs(), reader.rows("history")
    gaps = [Gap(**row) for row in reader.rows("gaps")]
    verdict = Judge(gaps).compare(accounts, runs, existing)
    events = await reader.topic(reader.kafka.events_topic)
    changes = await _read_feed(reader, history)
    report.counts = verdict.counts
    report.problems += [
        *verdict.wrong,
        *invariants.check_history(history, runs),
        *invariants.doubled("event", (event["id"] for event in events)),
        *invariants.check_feed(changes, history),
        *(f"dead letter: {row}" for row in reader.rows("dead_letters")),
        *invariants.check_audit(rig.env, reader, runs[min(runs)]),
    ]
    logs = "".join(replica.service.log.read_text() for replica in rig.replicas)
    report.figures = {
        "events": len(events),
        "history rows": len(history),
        "changes": len(changes),
        "gaps": len(gaps),
        "inferred deletions": sum(event.get("inferred", False) for event in events),
        "watcher terms": logs.count('"leading"'),
        "overtaken processors": logs.count("the stored offsets have moved"),
        "starts given up in an outage": rig.restarts,
    }
    state = {"gaps": [asdict(gap) for gap in gaps], "runs": runs, "events": events}
    (rig.directory / "record.json").write_text(json.dumps(state))


async def _read_feed(reader, history):
    """The changes, once they cover the history or have had long enough to."""
    deadline, wanted = time.monotonic() + FEED_SECONDS, {row["id"] for row in history}
    while True:
        changes = [event["data"] for event in await reader.topic(reader.kafka.changes_topic)]
        if wanted <= {change["id"] for change in changes} or time.monotonic() > deadline:
            return changes
        await asyncio.sleep(1)
