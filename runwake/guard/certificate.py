"""The guard's certificate. It may be renewed in place, with no restart."""

import asyncio
import ssl
from pathlib import Path

from runwake_runtime.errors import UserError
from runwake_runtime.logs import log

RELOAD_SECONDS = 30


class Certificate:
    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self._files = cert_file, key_file
        self.tls = self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(RELOAD_SECONDS)
            try:
                # Tried on a spare context first: half a renewal would spoil the one in use.
                self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
                self._load(self.tls)
            except UserError as error:
                log.warning("keeping the old certificate", cause=str(error))

    def _load(self, tls: ssl.SSLContext) -> ssl.SSLContext:
        try:
            tls.load_cert_chain(*self._files, password="")
        except OSError as error:
            wrong = "they must be a PEM certificate and its key, with no password"
            cause = wrong if isinstance(error, ssl.SSLError) else error.strerror
            # The key itself may have been given in place of its file, so neither is shown.
            raise UserError(f"can't use --tls-cert-file and --tls-key-file: {cause}") from None
        return tls
