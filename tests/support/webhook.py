"""A webhook on loopback that remembers what it is sent, and programs that run beside a test."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from runwake.local.services import child_environment


class Post(NamedTuple):
    at: float
    headers: dict
    body: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Set `answer` to a function from a body to (status, headers). Status 0 hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cr3t-path"
        self.posts = []
        self.answer = lambda body: (204, {})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def accepted(self):
        return [post for post in self.posts if post.status == 204]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status, headers = self.server.answer(body)
        received = {name.lower(): value for name, value in self.headers.items()}
        self.server.posts.append(Post(time.monotonic(), received, body, status))
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def program(command, env, output):
    """Runs until the block ends, adding its stdout and stderr to the file `output`."""
    with output.open("ab") as file:
        child = subprocess.Popen(
            command, env=child_environment({"no_proxy": "*", **env}), stdout=file, stderr=file
        )
    try:
        yield child
    finally:
        child.kill()
        child.wait()
