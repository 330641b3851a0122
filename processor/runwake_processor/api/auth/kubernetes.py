"""Kubernetes says who a caller is and which namespaces they may see. No answer means no.

A token goes to one cluster only, and grants nothing in any other: the same account name in two
clusters is two accounts, and a cluster that was shown a foreign token could use it.
A namespace's name may have had an earlier holder, so a right reaches back only to its creation.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from async_lru import alru_cache
from msgspec import Struct

from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.query.observation import observation_of
from runwake_processor.query.reader import Record
from runwake_processor.query.visibility import Visibility
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.logs import log
from runwake_schemas import Change

T = TypeVar("T")

QUERIES = load_queries(__file__)
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
NAMESPACES = "/api/v1/namespaces"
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


class ReviewStatus(Struct):
    authenticated: bool = False
    user: User = User()
    audiences: list[str] = []
    allowed: bool = False


class Review(Struct):
    status: ReviewStatus


class Metadata(Struct, rename="camel"):
    creation_timestamp: datetime


class Namespace(Struct):
    metadata: Metadata


class Tenure(NamedTuple):
    """Since when a namespace is the caller's. If `cut_short`, it may have been for longer."""

    since: datetime
    cut_short: bool = False


class Reviewer:
    """One cluster's answers, each kept for a few seconds. Failures are not kept."""

    record: Record

    def __init__(self, name: str, context: str | None, settings: AccessSettings) -> None:
        self.name = name
        self.kubernetes = Kubernetes(settings.kubeconfig, context)
        self._settings = settings
        # Apart, so that a flood of strangers' tokens does not hold up those already known.
        self._turns = {
            path: asyncio.Semaphore(REVIEWS_AT_ONCE)
            for path in (TOKEN_REVIEWS, ACCESS_REVIEWS, NAMESPACES)
        }
        self._warned = False
        self.user = alru_cache(1024, ttl=REVIEW_SECONDS)(self._user)
        self.allows_all = alru_cache(1024, ttl=REVIEW_SECONDS)(self._allows)
        self.tenure = alru_cache(50_000, ttl=REVIEW_SECONDS)(self._tenure)
        self.run_created_at = alru_cache(1024, ttl=REVIEW_SECONDS)(self._run_created_at)

    async def _user(self, token: str) -> User | None:
        audience = self._settings.audience
        spec = {"token": token, "audiences": [audience] if audience else []}
        verdict = await self._review(TOKEN_REVIEWS, spec)
        # An authenticator that knows no audiences accepts a token that was meant for anyone.
        meant = not audience or audience in verdict.audiences
        return verdict.user if verdict.authenticated and meant else None

    async def _allows(self, user: User, namespace: str = "") -> bool:
        """The empty namespace asks about all of them."""
        resource, _, group = self._settings.resource.partition(".")
        wish = {"verb": "list", "group": group, "resource": resource, "namespace": namespace}
        who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        return (await self._review(ACCESS_REVIEWS, {**who, "resourceAttributes": wish})).allowed

    async def _tenure(self, user: User, namespace: str) -> Tenure | None:
        """One step, in this order, so that a new holder's right never meets an old beginning."""
        if not await self._allows(user, namespace):
            return None
        path = f"{NAMESPACES}/{quote(namespace, safe='')}"
        try:
            found = await self._ask(Namespace, NAMESPACES, "GET", path)
        except RefusedError as error:
            if error.status.code == 404:
                return None
            if error.status.code != 403:
                raise
            return await self._tenure_by_the_record(namespace)
        return Tenure(found.metadata.creation_timestamp)

    async def _tenure_by_the_record(self, namespace: str) -> Tenure:
        if not self._warned:
            self._warned = True
            log.warning(
                "tenants see nothing older than their namespace's oldest live object; "
                "allow the processor's account get on namespaces",
                cluster=self.name,
            )
        place = {"cluster": self.name, "namespace": namespace}
        async with self.record.open() as reader:
            stale = (await observation_of(reader, self.name, namespace)).stale
            [(since,)] = await reader.rows(QUERIES["held_since"], **place, stale=stale)
        return Tenure(since, cut_short=True)

    async def _run_created_at(self, uid: str) -> datetime | None:
        async with self.record.open() as reader:
            rows = await reader.rows(QUERIES["run_created_at"], uid=uid, cluster=self.name)
        return rows[0][0] if rows else None

    async def _review(self, path: str, spec: dict[str, Any]) -> ReviewStatus:
        return (await self._ask(Review, path, "POST", path, {"spec": spec})).status

    async def _ask(self, answer: type[T], turn: str, method: str, path: str, body: Any = None) -> T:
        try:
            async with asyncio.timeout(ANSWER_SECONDS), self._turns[turn]:
                text = await self.kubernetes.call(method, path, body=body)
            return msgspec.json.decode(text, type=answer)
        except (TimeoutError, ValueError) as error:
            raise OutageError(self.kubernetes.server, error) from error


@dataclass(frozen=True)
class Tenant:
    user: User
    reviewer: Reviewer
    reviewers: "Reviewers"

    async def visibility(self) -> Visibility:
        reviewer = self.reviewer
        if await reviewer.allows_all(self.user):
            return Visibility(clusters={reviewer.name: None})
        known = await self.reviewers.namespaces()
        answers = await asyncio.gather(*(reviewer.tenure(self.user, name) for name in known))
        held = {name: tenure for name, tenure in zip(known, answers, strict=True) if tenure}
        return Visibility(
            clusters={reviewer.name: {name: tenure.since for name, tenure in held.items()}},
            cut_short=any(tenure.cut_short for tenure in held.values()),
        )

    async def may_see(self, change: Change) -> bool:
        reviewer = self.reviewer
        if change.cluster != reviewer.name:
            return False
        if await reviewer.allows_all(self.user):
            return True
        tenure = await reviewer.tenure(self.user, change.namespace)
        if tenure is None:
            return False
        # Changes that an earlier version stored do not say when their run was created.
        created_at = change.run_created_at or await reviewer.run_created_at(change.run_uid)
        return created_at is not None and created_at >= tenure.since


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
                reviewer.record = record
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
