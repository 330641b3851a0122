"""Posts some news, signed, until it is accepted or time is up. No message here holds the URL."""

import asyncio
import base64
import contextlib
import hmac
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

import aiohttp
import tenacity
from yarl import URL

from runwake.notifier.filters import News
from runwake.notifier.formats import FORMATS, FormatName, id_of
from runwake.notifier.messages import Style
from runwake_runtime.errors import UserError
from runwake_runtime.logs import log
from runwake_runtime.secret import read_secret_file

REQUEST_SECONDS = 15
LONGEST_BACKOFF_SECONDS = 60
LONGEST_RETRY_AFTER_SECONDS = 3600
RETRIED_STATUSES = frozenset({408, 425, 429, *range(500, 600)})


class NotDeliveredError(Exception):
    """The receiver did not take a change."""


class _NotYetError(NotDeliveredError):
    """The receiver did not take a change, but may do so later."""


@dataclass(frozen=True, kw_only=True)
class Webhook:
    url: str = field(repr=False)
    key: bytes | None = field(default=None, repr=False)
    format: FormatName = "cloudevents"
    style: Style = field(default_factory=Style)
    give_up_seconds: float = 3600

    def __post_init__(self) -> None:
        try:
            url = URL(self.url)
            valid = url.scheme in ("http", "https") and url.host and len(self.url.split()) == 1
        except ValueError:
            valid = False
        if not valid:
            raise UserError("the webhook's URL must be one http:// or https:// address")


def secret_from(name: str, given: str | None, file: Path | None) -> str | None:
    """No message names the file, in case the secret itself was given in its place."""
    if file is None:
        return (given or "").strip() or None
    if given:
        raise UserError(f"the {name} is given both directly and as a file; keep one")
    try:
        return read_secret_file(file)
    except ValueError as error:
        raise UserError(f"can't read the {name} file: {error}") from None


def signing_key(secret: str) -> bytes:
    """As in Standard Webhooks, base64 after "whsec_". Any other text is the key itself."""
    if not secret.startswith("whsec_"):
        return os.fsencode(secret)
    with contextlib.suppress(ValueError):
        encoded = secret.removeprefix("whsec_")
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    raise UserError("a secret that starts with whsec_ must go on in base64")


def signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def retry_after(header: str, now: float) -> float:
    """The seconds that a Retry-After header asks for, be it a number or a date."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - now if date else float(header)
    except (ValueError, OverflowError):
        return 0
    return min(seconds, LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else 0


class Poster:
    def __init__(self, webhook: Webhook, session: aiohttp.ClientSession) -> None:
        self._webhook, self._session = webhook, session
        # Retry-After holds for the next change too, if this one is given up.
        self._quiet_until = 0.0

    async def post(self, *batch: News) -> None:
        """As one request. Raises NotDeliveredError with the last cause."""

        def report(state: tenacity.RetryCallState) -> None:
            cause = state.outcome.exception() if state.outcome else None
            log.warning("will try the webhook again", change=id_of(batch), cause=str(cause))

        async for attempt in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(_NotYetError),
            wait=tenacity.wait_exponential(multiplier=0.5, max=LONGEST_BACKOFF_SECONDS)
            + tenacity.wait_random(0, 0.5),
            stop=tenacity.stop_after_delay(self._webhook.give_up_seconds),
            before_sleep=report,
            reraise=True,
        ):
            with attempt:
                await asyncio.sleep(max(0, self._quiet_until - time.monotonic()))
                await self._post_once(batch)

    async def _post_once(self, batch: Sequence[News]) -> None:
        its_format, message_id = FORMATS[self._webhook.format], id_of(batch)
        body = its_format.render(batch, self._webhook.style)
        timestamp = str(int(time.time()))
        headers = {
            "content-type": its_format.content_type,
            "user-agent": "runwake",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
        }
        if self._webhook.key:
            headers["webhook-signature"] = signature(self._webhook.key, message_id, timestamp, body)
        try:
            async with self._session.post(
                self._webhook.url,
                data=body,
                headers=headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),
            ) as response:
                status, pause = response.status, response.headers.get("retry-after", "")
                # Reading a short answer keeps the connection for the next change.
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    await response.content.read(2**16)
        except (aiohttp.ClientError, OSError) as error:
            raise _NotYetError(_cause_of(error)) from None
        except ValueError:
            raise NotDeliveredError(
                "the change's id or the URL's password is unfit for a header"
            ) from None
        if status in RETRIED_STATUSES:
            self._quiet_until = time.monotonic() + retry_after(pause, time.time())
            raise _NotYetError(f"HTTP {status}")
        if not 200 <= status < 300:
            raise NotDeliveredError(f"HTTP {status}")


def _cause_of(error: Exception) -> str:
    """aiohttp's own messages quote the URL."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "the server's certificate is not trusted"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host's name is not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
