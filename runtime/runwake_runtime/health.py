"""Whether a service is ready, and the socket on which it says so."""

import socket

from runwake_runtime.errors import UserError


class Readiness:
    """Ready when no part of the service has a complaint."""

    def __init__(self) -> None:
        self._complaints: dict[str, str] = {}

    def complain(self, part: str, complaint: str) -> None:
        self._complaints[part] = complaint

    def clear(self, part: str) -> None:
        self._complaints.pop(part, None)

    def answer(self) -> tuple[int, str]:
        """The status code and text for /readyz."""
        if not self._complaints:
            return 200, "ready\n"
        return 503, "".join(f"{part}: {text}\n" for part, text in self._complaints.items())


def listen_on(address: str) -> socket.socket:
    """Bind host:port. An empty host means every interface."""
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise UserError(f"the address to listen on must be host:port, not {address!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UserError(f"can't listen on {address}: {cause}; choose another --listen") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
