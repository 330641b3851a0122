"""What a user may see in each cluster that is asked about them.

A cluster's token goes to that cluster only, and grants nothing in any other: the same account
name in two clusters is two accounts, and a cluster that was shown a foreign token could use it.
An identity provider's user is the same everywhere, so every cluster is asked, by name alone.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from async_lru import alru_cache

from runwake_processor.api.auth.kubernetes import QUERIES, Reviewer, Tenure, User
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.query.reader import Record
from runwake_processor.query.visibility import Visibility
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.logs import log
from runwake_schemas import Change

NAMESPACES_SECONDS = 2


@dataclass(frozen=True)
class Tenant:
    user: User
    asked: Mapping[str, Reviewer]
    reviewers: "Reviewers"

    async def visibility(self) -> Visibility:
        """A cluster that gives no answer is left out, and named, unless all of them are."""
        parts = await asyncio.gather(*map(self._visibility_in, self.asked.values()))
        if all(part.unanswered for part in parts):
            raise OutageError("Kubernetes", "no cluster says what the caller may see")
        return Visibility(
            clusters={name: held for part in parts for name, held in part.clusters.items()},
            cut_short=any(part.cut_short for part in parts),
            unanswered=[name for part in parts for name in part.unanswered],
        )

    async def may_see(self, change: Change) -> bool:
        if (reviewer := self.asked.get(change.cluster)) is None:
            return False
        if await reviewer.allows_all(self.user):
            return True
        tenure = await reviewer.tenure(self.user, change.namespace)
        if tenure is None:
            return False
        # Changes that an earlier version stored do not say when their run was created.
        created_at = change.run_created_at or await reviewer.run_created_at(change.run_uid)
        return created_at is not None and created_at >= tenure.since

    async def _visibility_in(self, reviewer: Reviewer) -> Visibility:
        name = reviewer.name
        # Each try could take seconds, which the other clusters' runs should not wait for.
        if reviewer.down and len(self.asked) > 1:
            return Visibility(unanswered=[name])
        try:
            if await reviewer.allows_all(self.user):
                return Visibility(clusters={name: None})
            held = await self._tenures(reviewer)
        except OutageError as error:
            log.warning("can't tell what a caller may see", cluster=name, cause=str(error))
            reviewer.suspected.set()
            return Visibility(unanswered=[name])
        return Visibility(
            clusters={name: {namespace: tenure.since for namespace, tenure in held.items()}},
            cut_short=any(tenure.cut_short for tenure in held.values()),
        )

    async def _tenures(self, reviewer: Reviewer) -> dict[str, Tenure]:
        known = await self.reviewers.namespaces()
        answers = await asyncio.gather(*(reviewer.tenure(self.user, name) for name in known))
        return {name: tenure for name, tenure in zip(known, answers, strict=True) if tenure}


class Reviewers:
    _record: Record

    def __init__(self, settings: AccessSettings) -> None:
        self.clusters = {
            name: Reviewer(name, context, settings) for name, context in settings.contexts().items()
        }
        self.namespaces = alru_cache(1, ttl=NAMESPACES_SECONDS)(self._namespaces)

    @contextlib.asynccontextmanager
    async def running(self, record: Record) -> AsyncIterator[None]:
        self._record = record
        async with contextlib.AsyncExitStack() as connected:
            for reviewer in self.clusters.values():
                reviewer.record = record
                connected.push_async_exit(reviewer.kubernetes)
                connected.callback(asyncio.create_task(reviewer.follow_outages()).cancel)
            yield

    async def check(self) -> None:
        """A kubeconfig that can't be read stops the start; a cluster that is down does not."""
        for reviewer in self.clusters.values():
            try:
                async with reviewer.kubernetes:
                    pass
            except UserError as error:
                raise UserError(f"--auth-kubernetes {reviewer.name}: {error}") from error

    def everywhere(self, user: User) -> Tenant:
        return Tenant(user, self.clusters, self)

    async def identify(self, credential: str) -> Tenant | None:
        """A credential is CLUSTER/TOKEN, or only the token if there is one cluster."""
        name, _, token = credential.partition("/")
        if name not in self.clusters:
            if len(self.clusters) > 1:
                return None
            (name,), token = self.clusters, credential
        if not re.fullmatch(r"[!-~]+", token):
            return None
        reviewer = self.clusters[name]
        user = await reviewer.user(token)
        return Tenant(user, {name: reviewer}, self) if user else None

    async def _namespaces(self) -> list[str]:
        async with self._record.open() as reader:
            return [namespace for (namespace,) in await reader.rows(QUERIES["namespaces"])]
