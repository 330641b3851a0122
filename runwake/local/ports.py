"""A port handed out here is free now, and no outgoing connection takes it during a restart."""

import random
import socket
from pathlib import Path

from runwake.local.files import write_private

LOOPBACK = "127.0.0.1"

# Below the range from which Linux gives ports to outgoing connections.
_CANDIDATES = range(12000, 32000)
_reservations: dict[int, socket.socket] = {}


def free_port() -> int:
    while True:
        # Not the module's shared generator: two processes may have given it the same seed.
        port = random.SystemRandom().choice(_CANDIDATES)
        if port not in _reservations and _is_free(port) and _reserve(port):
            return port


def kept_port(path: Path) -> int:
    """The port recorded in `path` if it is still free, so that addresses outlast a restart."""
    if path.exists() and _is_free(port := int(path.read_text())):
        _reserve(port)
        return port
    port = free_port()
    write_private(path, str(port))
    return port


def _reserve(port: int) -> bool:
    """Keep other processes from choosing the port, even while its server is down.

    An abstract socket's name can be bound only once on a machine, and goes with its process.
    """
    reservation = socket.socket(socket.AF_UNIX)
    try:
        reservation.bind(f"\0runwake-port-{port}")
    except OSError:
        reservation.close()
        return False
    _reservations[port] = reservation
    return True


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True
