"""Makes sure that the cluster at the address is still the one in the watcher's inventory.

The uid of kube-system decides. A watcher that may not read it goes by the cluster's CA. A CA can
be rotated, so another one means another cluster only if no uid that is remembered turns up there.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_schemas import CLUSTER_REPLACED
from runwake_watcher.decode.decoder import decode_metadata
from runwake_watcher.publish.inventory import Header
from runwake_watcher.watch.requests import METADATA_ONLY, pages
from runwake_watcher.watch.scopes import Scope

REVISION_WENT_BACK, HISTORY_REWRITTEN = "revision_went_back", "history_rewritten"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
FORMER_CAS = 16


class ContinuityError(Exception):
    """No watch's checkpoint holds any longer."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Identity:
    """`account_uid` is the watcher's service account's, and is read only for want of `uid`."""

    uid: str | None
    authority: str
    account_uid: str | None = None

    def matches(self, header: Header) -> bool:
        if self.uid and header.cluster_uid:
            return self.uid == header.cluster_uid
        if self.account_uid and self.account_uid == header.account_uid:
            return True
        return header.cluster_ca in (None, self.authority) or self.authority in header.former_cas

    def note_in(self, header: Header) -> None:
        if header.cluster_ca and header.cluster_ca != self.authority:
            # The record knows older objects by it.
            former = dict.fromkeys([*header.former_cas, header.cluster_ca])
            header.former_cas = list(former)[-FORMER_CAS:]
        header.cluster_uid, header.cluster_ca = self.uid or header.cluster_uid, self.authority
        header.account_uid = self.account_uid or header.account_uid


class ClusterCheck:
    """Watches that ask together share one check, which begins only after they have asked."""

    def __init__(self, kubernetes: Kubernetes, header: Header, scopes: Sequence[Scope]) -> None:
        self._arguments = kubernetes, header, scopes
        self._turn = asyncio.Lock()
        self._latest: asyncio.Task[None] | None = None

    async def confirm(self) -> None:
        too_early = self._latest
        async with self._turn:
            if self._latest is None or self._latest is too_early:
                self._latest = asyncio.create_task(confirm_cluster(*self._arguments))
            await self._latest


async def confirm_cluster(kubernetes: Kubernetes, header: Header, scopes: Iterable[Scope]) -> None:
    found = await read_identity(kubernetes)
    decided = found.uid and header.cluster_uid
    if not found.matches(header) and (decided or not await _has_known_object(kubernetes, scopes)):
        raise ContinuityError(CLUSTER_REPLACED)
    found.note_in(header)


async def read_identity(kubernetes: Kubernetes) -> Identity:
    if namespace := await _if_allowed(kubernetes, "GET", "/api/v1/namespaces/kube-system"):
        return Identity(decode_metadata(namespace).uid, kubernetes.authority)
    # Every account may ask this, and it stores nothing.
    review = await _if_allowed(kubernetes, "POST", WHO_AM_I, {"kind": "SelfSubjectReview"})
    user = orjson.loads(review)["status"]["userInfo"] if review else {}
    # A person's uid may be the same in every cluster.
    is_account = user.get("username", "").startswith("system:serviceaccount:")
    return Identity(None, kubernetes.authority, user.get("uid") if is_account else None)


async def _if_allowed(kubernetes: Kubernetes, method: str, path: str, body: Any = None) -> bytes:
    try:
        return await kubernetes.call(method, path, body=body)
    except RefusedError as error:
        # Kubernetes 1.27 does not have the review yet.
        if error.status.code != 403 and (error.status.code, path) != (404, WHO_AM_I):
            raise
        return b""


async def _has_known_object(kubernetes: Kubernetes, scopes: Iterable[Scope]) -> bool:
    for scope in filter(Scope.objects, scopes):
        path, known = scope.differ.resource.path(scope.namespace), scope.differ.entries
        try:
            async for page in pages(kubernetes, path, scope.selector, METADATA_ONLY):
                if any(decode_metadata(item).uid in known for item in page.items or ()):
                    return True
        except RefusedError as error:
            if error.status.code not in (403, 404):
                raise
    return False
