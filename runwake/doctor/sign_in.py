"""Whether the processor could check an ID token."""

from collections.abc import AsyncIterator
from pathlib import Path

from runwake.doctor import Check
from runwake_processor.api.auth.issuer import Issuer
from runwake_processor.api.auth.settings import OidcSettings


async def check_issuer(url: str, ca_file: Path | None) -> AsyncIterator[Check]:
    issuer = Issuer(OidcSettings(issuer_url=url, ca_file=ca_file))
    await issuer.refresh()
    yield Check("ok", f"{issuer} gives its signing keys")
