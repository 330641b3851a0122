"""An HTTP front for the real API server that answers chosen requests itself."""

import json
import ssl
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from runwake.local.ports import LOOPBACK


class Meddler:
    """`intercept(path, headers)` returns None to pass a request on, or a status code."""

    RETRY_AFTER = 2

    def __init__(self, kubeconfig):
        self._config = json.loads(kubeconfig.read_text())
        cluster, user = self._config["clusters"][0]["cluster"], self._config["users"][0]["user"]
        port = urlsplit(cluster["server"]).port
        self.intercept = lambda path, headers: None
        self.seen = []
        meddler, trust = self, ssl.create_default_context(cafile=cluster["certificate-authority"])

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                code = meddler.intercept(self.path, self.headers)
                meddler.seen.append((time.monotonic(), self.path, code))
                with suppress(OSError, HTTPException):
                    self.refuse(code) if code else self.forward(body)

            do_GET = do_POST = do_PUT = answer  # noqa: N815

            def refuse(self, code):
                self.send_response(code)
                if code == 429:
                    self.send_header("Retry-After", str(meddler.RETRY_AFTER))
                self.end_headers()
                self.wfile.write(json.dumps({"kind": "Status", "code": code}).encode())

            def forward(self, body):
                headers = {"Authorization": f"Bearer {user['token']}"}
                headers["Content-Type"] = "application/json"
                with closing(HTTPSConnection(LOOPBACK, port, context=trust)) as upstream:
                    upstream.request(self.command, self.path, body, headers)
                    response = upstream.getresponse()
                    self.send_response(response.status)
                    self.end_headers()
                    while chunk := response.read1():
                        self.wfile.write(chunk)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"

    def write_kubeconfig(self, path):
        self._config["clusters"][0]["cluster"]["server"] = self.url
        path.write_text(json.dumps(self._config))
        return path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
