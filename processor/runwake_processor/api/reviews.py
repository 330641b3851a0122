"""Kubernetes says who a caller is and which namespaces they may see. No answer means no.

A token goes to one cluster only, and grants nothing in any other: the same account name in two
clusters is two accounts, and a cluster that was shown a foreign token could use it.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import msgspec
from async_lru import alru_cache
from msgspec import Struct

from runwake_processor.api.access_settings import AccessSettings
from runwake_processor.api.reading import Record, read_queries
from runwake_processor.api.visibility import Visibility
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kubernetes import Kubernetes

QUERIES = read_queries(__file__)
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
REVIEW_SECONDS = 10
NAMESPACES_SECONDS = 2
ANSWER_SECONDS = 10
REVIEWS_AT_ONCE = 16
LONGEST_TOKEN = 16384


class User(Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}

    def __hash__(self) -> int:
        return hash((self.username, self.uid))


class Verdict(Struct):
    authenticated: bool = False
    user: User = User()
    audiences: list[str] = []
    allowed: bool = False


class Review(Struct):
    status: Verdict


class Reviewer:
    """One cluster's answers, each kept for a few seconds. Failures are not kept."""

    def __init__(self, name: str, context: str | None, settings: AccessSettings) -> None:
        self.name = name
        self.kubernetes = Kubernetes(settings.kubeconfig, context)
        self._settings = settings
        # Apart, so that a flood of strangers' tokens does not hold up those already known.
        self._turns = {
            path: asyncio.Semaphore(REVIEWS_AT_ONCE) for path in (TOKEN_REVIEWS, ACCESS_REVIEWS)
        }
        self.user = alru_cache(1024, ttl=REVIEW_SECONDS)(self._user)
        self.allows = alru_cache(50_000, ttl=REVIEW_SECONDS)(self._allows)

    async def _user(self, token: str) -> User | None:
        audience = self._settings.audience
        spec = {"token": token, "audiences": [audience] if audience else []}
        verdict = await self._review(TOKEN_REVIEWS, spec)
        # An authenticator that knows no audiences accepts a token that was meant for anyone.
        meant = not audience or audience in verdict.audiences
        return verdict.user if verdict.authenticated and meant else None

    async def _allows(self, user: User, namespace: str) -> bool:
        """The empty namespace asks about all of them."""
        resource, _, group = self._settings.resource.partition(".")
        wish = {"verb": "list", "group": group, "resource": resource, "namespace": namespace}
        who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        return (await self._review(ACCESS_REVIEWS, {**who, "resourceAttributes": wish})).allowed

    async def _review(self, path: str, spec: dict[str, Any]) -> Verdict:
        try:
            async with asyncio.timeout(ANSWER_SECONDS), self._turns[path]:
                answer = await self.kubernetes.call("POST", path, body={"spec": spec})
            return msgspec.json.decode(answer, type=Review).status
        except (TimeoutError, ValueError) as error:
            raise OutageError(self.kubernetes.server, error) from error


@dataclass(frozen=True)
class Tenant:
    user: User
    reviewer: Reviewer
    reviewers: "Reviewers"

    async def visibility(self) -> Visibility:
        cluster, allows = self.reviewer.name, self.reviewer.allows
        if await allows(self.user, ""):
            return Visibility(clusters={cluster: None})
        known = await self.reviewers.namespaces()
        answers = await asyncio.gather(*(allows(self.user, namespace) for namespace in known))
        allowed = frozenset(name for name, yes in zip(known, answers, strict=True) if yes)
        return Visibility(clusters={cluster: allowed})

    async def may_see(self, cluster: str, namespace: str) -> bool:
        allows = self.reviewer.allows
        return cluster == self.reviewer.name and (
            await allows(self.user, "") or await allows(self.user, namespace)
        )


class Reviewers:
    _record: Record

    def __init__(self, settings: AccessSettings) -> None:
        self._clusters = {
            name: Reviewer(name, context, settings) for name, context in settings.contexts().items()
        }
        self.namespaces = alru_cache(1, ttl=NAMESPACES_SECONDS)(self._namespaces)
        self.advice = "; send it as CLUSTER/TOKEN" if len(self._clusters) > 1 else ""

    @contextlib.asynccontextmanager
    async def running(self, record: Record) -> AsyncIterator[None]:
        self._record = record
        async with contextlib.AsyncExitStack() as connected:
            for reviewer in self._clusters.values():
                connected.push_async_exit(reviewer.kubernetes)
            yield

    async def check(self) -> None:
        """A kubeconfig that can't be read stops the start; a cluster that is down does not."""
        for reviewer in self._clusters.values():
            try:
                async with reviewer.kubernetes:
                    pass
            except UserError as error:
                raise UserError(f"--auth-kubernetes {reviewer.name}: {error}") from error

    async def identify(self, credential: str) -> Tenant | None:
        """A credential is CLUSTER/TOKEN, or only the token if there is one cluster."""
        name, _, token = credential.partition("/")
        if name not in self._clusters:
            if len(self._clusters) > 1:
                return None
            (name,), token = self._clusters, credential
        if len(token) > LONGEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
            return None
        reviewer = self._clusters[name]
        user = await reviewer.user(token)
        return Tenant(user, reviewer, self) if user else None

    async def _namespaces(self) -> list[str]:
        async with self._record.open() as reader:
            return [namespace for (namespace,) in await reader.rows(QUERIES["namespaces"])]
