"""Strikes in a seeded order. Faults on different targets overlap, and each one heals in the end."""

import asyncio
import itertools
import random
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from runwake.local import Service
from tests.support.waiting import eventually_async

SERVICE_FAULTS = [
    (action, service)
    for action in ("kill", "terminate", "pause", "freeze")
    for service in ("watcher", "processor")
]
SERVER_FAULTS = [
    *itertools.product(("restart", "crash", "cut", "stall"), ("kafka", "postgres", "apiserver")),
    ("expire", "apiserver"),
    ("restore", "postgres"),
]
RIVALS = [("rival", "watcher"), ("rival", "processor")]
EVERY_FAULT = (*SERVICE_FAULTS, *SERVER_FAULTS, *SERVICE_FAULTS, *RIVALS)
# Any other fault would end a frozen processor's connections before it could try to write, and
# could silence a service for long enough that its rival rightly takes over.
ALONE = (("freeze", "processor"), *RIVALS)
RIVAL_ARGUMENTS = {
    "watcher": ["--namespace", "default"],
    "processor": ["--database-schema", "rival"],
}
# Past the watcher's Lease of 12 s, and the processor's group session of 6 s.
FREEZE_SECONDS = {"watcher": (15, 20), "processor": (10, 15)}
LEADER_SHARE = 0.75
WARM_UP_SECONDS = 3
RECOVERY_SECONDS = 180


class Faults:
    def __init__(self, rig, cluster, seed, deck, longest_stall):
        self.struck = Counter()
        self._rig, self._cluster = rig, cluster
        self._seed, self._deck, self._longest_stall = seed, deck, longest_stall
        self._turns = defaultdict(asyncio.Lock)

    async def strike(self, count, interval):
        """Each burst waits for recovery from the last: striking a dead service proves nothing."""
        dice, due = random.Random(f"{self._seed}/faults"), time.monotonic()
        async with asyncio.TaskGroup() as group:
            for burst in self._bursts(count, dice):
                await asyncio.sleep(max(due - time.monotonic(), 0) + WARM_UP_SECONDS)
                for action, target in burst:
                    group.create_task(self._strike(action, target, random.Random(dice.random())))
                    await asyncio.sleep(dice.uniform(0, 2))
                due += interval * len(burst)
                try:
                    await eventually_async(self._rig.is_working, timeout=RECOVERY_SECONDS)
                except AssertionError:
                    self._rig.problems.append(f"not ready {RECOVERY_SECONDS} s after {burst}")

    def _bursts(self, count, dice):
        """Deals the whole deck again and again, so that no kind is left out."""
        faults = []
        while len(faults) < count:
            faults += dice.sample(self._deck, len(self._deck))
        del faults[count:]
        while faults:
            size = dice.randint(2, 6)
            burst, faults = faults[:size], faults[size:]
            yield from ([fault] for fault in burst if fault in ALONE)
            if others := [fault for fault in burst if fault not in ALONE]:
                yield sorted(others, key=lambda fault: fault[0] != "freeze")

    async def _strike(self, action, target, dice):
        await getattr(self, f"_{action}")(target, dice)
        self.struck[f"{action} {target}"] += 1

    async def _kill(self, service, dice):
        async with self._replica("kill", service, dice) as replica:
            await asyncio.to_thread(replica.service.kill)
            await asyncio.sleep(dice.uniform(0, 5))
            replica.launch()

    async def _terminate(self, service, dice):
        async with self._replica("terminate", service, dice) as replica:
            await replica.terminate()
            await asyncio.sleep(dice.uniform(0, 5))
            replica.launch()

    async def _pause(self, service, dice, seconds=(0.5, 5), action="pause"):
        async with self._replica(action, service, dice) as replica:
            replica.service.pause()
            await asyncio.sleep(dice.uniform(*seconds))
            replica.service.resume()

    async def _freeze(self, service, dice):
        """Long enough for the other replica to take over, so that this one wakes as a zombie."""
        await self._pause(service, dice, FREEZE_SECONDS[service], "freeze")

    async def _restart(self, server, _):
        await self._bounce("restart", server, "stop")

    async def _crash(self, server, _):
        await self._bounce("crash", server, "kill")

    async def _cut(self, server, dice):
        async with self._proxy("cut", server) as proxy:
            proxy.cut(refuse=dice.random() < 0.7)
            await asyncio.sleep(dice.uniform(1, 6))

    async def _stall(self, server, dice):
        """Either nothing moves for a while, or the open connections alone go dead for long."""
        everything = dice.random() < 0.6
        async with self._proxy("stall", server) as proxy:
            proxy.stall(new=everything)
            await asyncio.sleep(dice.uniform(2, 8 if everything else self._longest_stall))

    async def _expire(self, server, dice):
        """Runs go on unseen, and then the API server forgets the changes that were missed."""
        async with self._proxy("expire", server) as proxy:
            proxy.cut(refuse=True)
            await asyncio.sleep(dice.uniform(5, 8))
            await self._bounce("crash", server, "kill")

    async def _restore(self, server, dice):
        async with self._turns[server]:
            with self._rig.outage(server):
                backup = await asyncio.to_thread(self._rig.back_up_database)
                await asyncio.sleep(dice.uniform(2, 6))
                self._rig.note("restore", server)
                await asyncio.to_thread(self._rig.restore_database, backup)

    async def _rival(self, service, _):
        """One that was given the same name by mistake must give up."""
        rig = self._rig
        rival = Service(service, rig.directory / "rival", rig.proxied, RIVAL_ARGUMENTS[service])
        with rig.outage("kafka"):
            rig.note("rival", service)
            rival.launch()
            try:
                await eventually_async(lambda: not rival.running)
            except AssertionError:
                rival.kill()
        if rival.exit_code != 2 or "stop that one" not in rival.output():
            rig.problems.append(str(rival.failure("was not refused")))

    async def _bounce(self, action, name, ending):
        stack = self._rig.stack
        server = getattr(stack, name)
        async with self._turns[name]:
            with self._rig.outage(name):
                self._rig.note(action, name)
                if server is stack.apiserver:
                    await self._bounce_control_plane(getattr(server, ending))
                else:
                    await asyncio.to_thread(getattr(server, ending))
                    await asyncio.to_thread(server.start)
                self._rig.note("healed", name)

    async def _bounce_control_plane(self, end_apiserver):
        # Left running, the controllers would back off for longer than the workload waits.
        stack = self._rig.stack
        async with self._cluster.paused():
            for step in (stack.controller_manager.kill, end_apiserver, stack.apiserver.start):
                await asyncio.to_thread(step)
        await asyncio.to_thread(stack.controller_manager.start)

    @asynccontextmanager
    async def _replica(self, action, service, dice):
        replicas = dice.sample(self._rig.replicas_of(service), 2)
        if dice.random() < LEADER_SHARE:
            replicas.sort(key=lambda replica: replica.last_led_at(), reverse=True)
        replica = min(replicas, key=lambda replica: replica.struck.locked())
        async with replica.struck:
            replica.revive()
            self._rig.note(action, replica.name)
            yield replica
            self._rig.note("healed", replica.name)

    @asynccontextmanager
    async def _proxy(self, action, server):
        proxy, name = self._rig.proxies[server], f"connections to {server}"
        async with self._turns[name]:
            with self._rig.outage(server):
                self._rig.note(action, name)
                yield proxy
                proxy.restore()
                self._rig.note("healed", name)
