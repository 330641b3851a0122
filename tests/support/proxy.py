"""A network that fails on request: a TCP proxy between two loopback ports."""

import socket
import threading
from contextlib import suppress

from runwake.local.ports import LOOPBACK, free_port


class Proxy:
    """`with Proxy(server.port) as proxy:` forwards `proxy.port` to the server, on threads."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.accepted = 0
        self._links = set()
        self._refusing = False
        self._stalled = False
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = socket.create_server((LOOPBACK, self.port))
        self._acceptor = _in_background(self._accept)
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def cut(self, *, refuse=False):
        """Close every connection. With `refuse`, close new ones too, until `restore`."""
        with self._lock:
            self._refusing = refuse
            for link in self._links:
                link.cut()

    def stall(self, *, new=True):
        """Hold all bytes, with connections left open. `new=False` lets new connections work."""
        with self._lock:
            self._stalled = new
            for link in self._links:
                link.flowing.clear()

    def restore(self):
        """Deliver what was held, and take new connections."""
        with self._lock:
            self._refusing = self._stalled = False
            for link in self._links:
                link.flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                _in_background(self._serve, client)

    def _serve(self, client):
        target = (LOOPBACK, self.target_port)
        with suppress(OSError), client, socket.create_connection(target) as server:
            link = _Link(client, server)
            with self._lock:
                if self._refusing or self._listener.fileno() < 0:
                    return
                if not self._stalled:
                    link.flowing.set()
                self._links.add(link)
            link.carry()
            with self._lock:
                self._links.remove(link)


class _Link:
    def __init__(self, client, server):
        self.ends = (client, server)
        self.flowing = threading.Event()
        for end in self.ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def carry(self):
        replies = _in_background(self._pump, *reversed(self.ends))
        self._pump(*self.ends)
        replies.join()

    def cut(self):
        for end in self.ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def _pump(self, source, sink):
        try:
            while chunk := source.recv(65536):
                self.flowing.wait()
                sink.sendall(chunk)
            # A stalled link hides the other side's leaving as well.
            self.flowing.wait()
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            self.flowing.wait()
            self.cut()


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
