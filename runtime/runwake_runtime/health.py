"""Whether a service is ready, and the socket on which it says so."""

import socket
import time

from runwake_runtime.errors import UserError

# Longer than a part needs to start again and meet the same bug, so readiness does not flap.
FAILURE_SECONDS = 30


class Readiness:
    """Ready when no part of the service has a complaint, or has lately failed."""

    def __init__(self) -> None:
        self._complaints: dict[str, str] = {}
        self._failed_at: dict[str, float] = {}

    def fail(self, part: str) -> None:
        """Unlike a complaint, this is not cleared by the part. It wears off."""
        self._failed_at[part] = time.monotonic()

    def complain(self, part: str, complaint: str) -> None:
        self._complaints[part] = complaint

    def clear(self, part: str) -> None:
        self._complaints.pop(part, None)

    def answer(self) -> tuple[int, str]:
        """The status code and text for /readyz."""
        complaints = self._complaints | {
            part: "it failed unexpectedly; the log has the traceback"
            for part, failed_at in self._failed_at.copy().items()
            if time.monotonic() - failed_at < FAILURE_SECONDS
        }
        if not complaints:
            return 200, "ready\n"
        return 503, "".join(f"{part}: {text}\n" for part, text in complaints.items())


def listen_on(address: str) -> socket.socket:
    """Bind host:port. An empty host means every interface, of IPv4 and IPv6 alike."""
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise UserError(f"the address to listen on must be host:port, not {address!r}")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host.strip("[]"), int(port)), family=family, dualstack_ipv6=both
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UserError(f"can't listen on {address}: {cause}; choose another --listen") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
