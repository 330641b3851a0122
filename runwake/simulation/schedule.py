"""Plays a schedule's controller. A run is its child when created with `owner=schedule`."""

from datetime import UTC, datetime, timedelta
from typing import Self

from runwake.simulation.cluster import Cluster, now, timestamp
from runwake.simulation.objects import schedules
from runwake.simulation.run import Player


class Schedule(Player):
    @classmethod
    async def scheduled_workflow(
        cls, cluster: Cluster, namespace: str, name: str, padding: int = 0
    ) -> Self:
        obj = schedules.scheduled_workflow(namespace, name, padding, now())
        return cls(cluster, await cluster.create(obj))

    @classmethod
    async def cron_workflow(cls, cluster: Cluster, namespace: str, name: str) -> Self:
        return cls(cluster, await cluster.create(schedules.cron_workflow(namespace, name)))

    @classmethod
    async def cron_job(cls, cluster: Cluster, namespace: str, name: str) -> Self:
        return cls(cluster, await cluster.create(schedules.cron_job(namespace, name)))

    async def heartbeat(self) -> None:
        """Restamp a ScheduledWorkflow. Each call is a write, even within the same second."""
        last = datetime.fromisoformat(self.object["status"]["conditions"][0]["lastHeartbeatTime"])
        at = max(datetime.now(UTC), last + timedelta(seconds=1))
        await self.apply(lambda obj: schedules.restamped(obj, timestamp(at)))

    async def switch(self, enabled: bool) -> None:
        await self.apply(lambda obj: schedules.switched(obj, enabled, now()))
