"""When a watcher may publish under its cluster's name, and when it must give up.

A Lease settles that among replicas which share one. It can't among watchers that use different
Leases or different clusters, or have none. So whoever publishes also signs the header in the
state topic, at least every few seconds, and a newcomer waits until that has stopped.

A newcomer for another scope may be the first pod of a rolling update, so it stands by for a
while. If the other watcher is still there after that, the name was given twice by mistake.
"""

import asyncio
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_watcher.election import Election
from runwake_watcher.publish.inventory import Header, Holder
from runwake_watcher.publish.inventory_restore import read_header
from runwake_watcher.settings import WatcherSettings
from runwake_watcher.watch.cluster_identity import read_identity

POLL_SECONDS = 0.5
SILENCE_SECONDS = 15
# Longer than any difference between two clocks, so such a holder needs no waiting for.
LONG_GONE = timedelta(minutes=5)
ANOTHER_CLUSTER = "another cluster"
# For how long the other watcher must show signs of life before this one gives up.
MISTAKE_SECONDS = 5
ROLLOUT_SECONDS = 30


class Takeover:
    def __init__(
        self,
        settings: WatcherSettings,
        kubernetes: Kubernetes,
        election: Election | None,
        address: str,
        scope: str,
    ) -> None:
        self._settings, self._kubernetes, self._election = settings, kubernetes, election
        self._process, self._address, self._scope = secrets.token_hex(8), address, scope

    async def wait(self, on_standby: Callable[[], None]) -> Holder:
        """Return this watcher's signature once it may lead."""
        clock = asyncio.get_running_loop().time
        began = changed_at = clock()
        known: Header | None = None
        is_twin = False
        while True:
            elected = await self._election.acquire() if self._election else None
            lease = self._election.lease if self._election and elected else None
            own = Holder(self._process, self._address, lease, self._scope)
            # A twin that has lost the election has nothing to learn from Kafka.
            if elected is not False or not is_twin:
                header = await read_header(self._settings.kafka, self._settings.cluster)
                if known and header != known:
                    changed_at = clock()
                known, holder = header, header.holder
                difference = await self._difference(header, own)
                silent = clock() - changed_at > SILENCE_SECONDS
                if elected is not False and (silent or _has_made_way(header, own, difference)):
                    return own
                patience = MISTAKE_SECONDS if difference == ANOTHER_CLUSTER else ROLLOUT_SECONDS
                if holder and difference and changed_at - began > patience:
                    raise UserError(
                        f"the cluster name {self._settings.cluster!r} is in use: the watcher "
                        f"{holder.address} is recording {difference} under it. Give this one "
                        "another name with --cluster, or stop that one"
                    )
                is_twin = holder is not None and not difference
            on_standby()
            await asyncio.sleep(POLL_SECONDS)

    async def _difference(self, header: Header, own: Holder) -> str | None:
        """What another holder records, if that is not what this watcher would."""
        if header.holder is None or header.holder.process == own.process:
            return None
        if not (await read_identity(self._kubernetes)).matches(header):
            return ANOTHER_CLUSTER
        return None if header.holder.scope == own.scope else header.holder.scope


def _has_made_way(header: Header, own: Holder, difference: str | None) -> bool:
    holder = header.holder
    if holder is None or holder.process == own.process:
        return True
    if header.reported_at and datetime.now(UTC) - header.reported_at > LONG_GONE:
        return True
    lost_our_lease = own.lease is not None and own.lease == holder.lease
    restarted_in_place = holder.address == own.address and not difference
    return restarted_in_place or (lost_our_lease and difference != ANOTHER_CLUSTER)
