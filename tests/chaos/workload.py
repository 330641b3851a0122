"""Plays runs of every engine from a seed, and writes each step into the account."""

import asyncio
import itertools
import random
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import tenacity

from runwake.local import NODE_NAME
from runwake.simulation import ENGINES, Cluster, JobRun
from tests.chaos.account import POD_LED, PodAccount, RunAccount, Span, TaskAccount, timed

NAMESPACES = [f"team-{number}" for number in range(8)]
TASKS = ("extract", "train", "report")
FATES = {"kept": 25, "cleaned": 15, "deleted": 25, "deleted mid-run": 25, "left live": 10}
RUNS_AT_ONCE = 200
JOB_BACKOFF_SECONDS = 10
READ_DELAY_SECONDS = 0.15

# For steps that wait on a real controller: restarts of the API server can use up one wait.
patiently = tenacity.retry(
    retry=tenacity.retry_if_exception_type(TimeoutError),
    stop=tenacity.stop_after_attempt(5),
    reraise=True,
)


class PatientJobRun(JobRun):
    _next_pod = patiently(JobRun._next_pod)
    _conclude = patiently(JobRun._conclude)


PLAYERS = ENGINES | {"job": PatientJobRun}


class PausableCluster(Cluster):
    """Sends nothing while the API server restarts, so that no write is ever in doubt."""

    def __init__(self, session):
        super().__init__(session)
        self._open = asyncio.Event()
        self._open.set()
        self._in_flight = 0

    @asynccontextmanager
    async def paused(self):
        self._open.clear()
        try:
            while self._in_flight:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            yield
        finally:
            self._open.set()

    async def _send(self, method, *arguments):
        if method == "GET":
            # Reads are polls, and hundreds of runs may be polling.
            await asyncio.sleep(READ_DELAY_SECONDS)
        while not self._open.is_set():
            await self._open.wait()
        self._in_flight += 1
        try:
            return await super()._send(method, *arguments)
        finally:
            self._in_flight -= 1


@dataclass(frozen=True)
class Plan:
    """`attempts` gives, for each task, whether each of its attempts succeeds."""

    name: str
    namespace: str
    engine: str
    attempts: dict[str, tuple[bool, ...]]
    fate: str
    retries: int = 0
    reached: int = 0
    """If the run does not end: how many tasks finish before the one that stays running."""
    longest_pause: float = 0

    @classmethod
    def draw(cls, seed, number):
        dice = random.Random(f"{seed}/run/{number}")
        retries = int(dice.random() < 0.25)
        endings = [(True,), (False,) * retries + (True,), (False,) * (retries + 1)]
        tasks = TASKS[: dice.choice((1, 2, 2, 3))]
        return cls(
            name=f"run-{number}",
            namespace=dice.choice(NAMESPACES),
            engine=list(ENGINES)[number % len(ENGINES)],
            attempts={task: dice.choices(endings, (45, 40, 15))[0] for task in tasks},
            fate=dice.choices(list(FATES), list(FATES.values()))[0],
            retries=retries,
            reached=dice.randrange(len(tasks)),
            longest_pause=dice.choice((0, 1, 3, 5)),
        )


class Script:
    """One run, played step by step."""

    def __init__(self, cluster, plan, accounts):
        self._cluster, self._plan, self._accounts = cluster, plan, accounts
        self._dice = random.Random(repr(plan))

    async def play(self):
        plan = self._plan
        ends = plan.fate not in ("deleted mid-run", "left live")
        await self._create()
        for index, (task, attempts) in enumerate(plan.attempts.items()):
            *failures, last = attempts
            for _ in failures:
                await self._start(task)
                await self._fail_and_retry(task)
            await self._start(task)
            if not ends and index == plan.reached:
                break
            await self._finish(task, last)
        if ends:
            await self._end()
        elif plan.engine == "job":
            await patiently(self._cluster.wait_until)(
                self._run.object, lambda job: job["status"].get("active")
            )
        if plan.fate == "cleaned":
            await self._collect_pods()
        elif plan.fate.startswith("deleted"):
            await self.delete()

    async def delete(self):
        account = self.account
        await self._pause()
        with timed() as drained:
            with timed() as account.deleted:
                await self._run.delete()
            await asyncio.gather(*(patiently(pod.shut_down)() for pod in self._run.pods.values()))
            await patiently(self._run.drain)()
        for subject in (account, *account.tasks.values()):
            if subject.state in ("pending", "running"):
                subject.state = "terminated"
        self._note_pods_gone(drained)

    async def _create(self):
        plan = self._plan
        placed = {"spec": {"template": {"spec": {"nodeName": NODE_NAME}}}}
        with timed() as created:
            self._run = await PLAYERS[plan.engine].create(
                self._cluster,
                plan.namespace,
                plan.name,
                list(plan.attempts),
                retries=plan.retries,
                patch=placed if plan.engine == "job" else None,
            )
        self.account = RunAccount(self._run.uid, plan.name, plan.engine, created)
        self._accounts.append(self.account)
        self._note_new_pods(created)

    async def _start(self, task):
        await self._pause()
        if self._plan.engine not in POD_LED:
            with timed() as launched:
                await self._run.launch(task)
            self._note_new_pods(launched)
        account = self._task(task)
        with timed() as account.pods[-1].started:
            await self._run.start(task)
        account.state = "running"

    async def _finish(self, task, ok):
        await self._pause()
        account = self._task(task)
        with timed() as account.judged:
            await self._run.finish(task, ok)
        account.pods[-1].exited = account.judged
        account.state = "succeeded" if ok else "failed"

    async def _fail_and_retry(self, task):
        await self._pause()
        engine, pod = self._plan.engine, self._task(task).pods[-1]
        with timed() as replaced:
            with timed() as pod.exited:
                await self._run.finish(task, False)
            if engine == "job":
                await asyncio.sleep(JOB_BACKOFF_SECONDS)
                await self._run.launch(task)
        if engine in ("flyte", "volcano"):
            pod.gone = pod.exited
        self._note_new_pods(replaced)

    async def _end(self):
        account = self.account
        ok = all(attempts[-1] for attempts in self._plan.attempts.values())
        with timed() as account.ended:
            await self._run.end(ok)
        if self._plan.engine == "job":
            # Its real controller may end it as soon as the last pod has exited.
            account.ended.start = max(task.judged.start for task in account.tasks.values())
        account.state = "succeeded" if ok else "failed"

    async def _collect_pods(self):
        await self._pause()
        with timed() as collected:
            await patiently(self._run.collect_pods)()
        self._note_pods_gone(collected)

    async def _pause(self):
        await asyncio.sleep(self._dice.uniform(0, self._plan.longest_pause))

    def _task(self, task):
        """Its account, under the name that a user would look for."""
        tasks = list(self._plan.attempts)
        if self._plan.engine == "volcano":
            task = f"{task}-0"
        elif self._plan.engine == "job":
            task = f"index-{tasks.index(task)}" if len(tasks) > 1 else self._plan.name
        return self.account.tasks.setdefault(task, TaskAccount())

    def _note_new_pods(self, created: Span):
        for task, pod in self._run.pods.items():
            known, uid = self._task(task).pods, pod.object["metadata"]["uid"]
            if not known or known[-1].uid != uid:
                known.append(PodAccount(uid, created))

    def _note_pods_gone(self, gone: Span):
        for task in self.account.tasks.values():
            for pod in task.pods:
                pod.gone = pod.gone or gone


async def play_workload(cluster, accounts, seed, runs, seconds, may_end):
    """Begin `runs` runs evenly over `seconds`, and more at that rate until `may_end()`."""
    room, began = asyncio.Semaphore(RUNS_AT_ONCE), time.monotonic()
    for namespace in NAMESPACES:
        await cluster.create_namespace(namespace)
    async with asyncio.TaskGroup() as group:
        for number in itertools.count():
            await asyncio.sleep(began + seconds * number / runs - time.monotonic())
            await room.acquire()
            if number >= runs and may_end():
                break
            script = Script(cluster, Plan.draw(seed, number), accounts)
            group.create_task(script.play()).add_done_callback(lambda _: room.release())
