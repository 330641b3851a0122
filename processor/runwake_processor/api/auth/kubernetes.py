"""Kubernetes says who a caller is and which namespaces they may see. No answer means no.

A namespace's name may have had an earlier holder, so a right reaches back only to its creation.
"""

import asyncio
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from async_lru import alru_cache
from msgspec import Struct

from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.query.observation import observation_of
from runwake_processor.query.reader import Record
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.logs import log

T = TypeVar("T")

QUERIES = load_queries(__file__)
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
NAMESPACES = "/api/v1/namespaces"
REVIEW_SECONDS = 10
RETRY_SECONDS = 1
ANSWER_SECONDS = 10
REVIEWS_AT_ONCE = 16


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
        self.suspected = asyncio.Event()
        self.down = False
        self.user = alru_cache(1024, ttl=REVIEW_SECONDS)(self._user)
        self.allows_all = alru_cache(1024, ttl=REVIEW_SECONDS)(self._allows)
        self.tenure = alru_cache(50_000, ttl=REVIEW_SECONDS)(self._tenure)
        self.run_created_at = alru_cache(1024, ttl=REVIEW_SECONDS)(self._run_created_at)

    async def follow_outages(self) -> None:
        """Asks for itself, so that a question of one caller's can't put the cluster `down`."""
        while await self.suspected.wait():
            try:
                await self._allows(User("system:anonymous"))
                self.down = False
                self.suspected.clear()
            except OutageError:
                self.down = True
                await asyncio.sleep(RETRY_SECONDS)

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
