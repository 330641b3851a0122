"""A token is an identity provider's or one cluster's. An outage is never told as a bad token."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from litestar.exceptions import ServiceUnavailableException

from runwake_processor.api.auth.errors import BadTokenError, ForeignTokenError
from runwake_processor.api.auth.id_tokens import IdTokens
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.api.auth.tenants import Reviewers, Tenant
from runwake_processor.query.reader import Record
from runwake_runtime.errors import OutageError

UNCHECKED = (
    "the token can't be checked, as the identity provider can't be used; "
    "the processor's log has the cause"
)


class Logins:
    def __init__(self, settings: AccessSettings) -> None:
        self.reviewers = Reviewers(settings)
        self._id_tokens = IdTokens(settings.oidc) if settings.oidc.issuer_url else None

    @contextlib.asynccontextmanager
    async def running(self, record: Record) -> AsyncIterator[None]:
        async with self.reviewers.running(record), contextlib.AsyncExitStack() as chores:
            if self._id_tokens:
                chores.callback(asyncio.create_task(self._id_tokens.issuer.keep_fresh()).cancel)
            yield

    async def identify(self, token: str) -> Tenant:
        refusal = "the token is not valid"
        if self._id_tokens:
            try:
                return self.reviewers.everywhere(await self._id_tokens.user(token))
            except ForeignTokenError as error:
                refusal += f": {error}"
            except OutageError as error:
                raise ServiceUnavailableException(UNCHECKED) from error
        if tenant := await self.reviewers.identify(token):
            return tenant
        if len(self.reviewers.clusters) > 1:
            refusal += "; send a cluster's own token as CLUSTER/TOKEN"
        raise BadTokenError(refusal)
