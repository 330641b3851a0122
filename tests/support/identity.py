"""An identity provider on loopback, and a real oauth2-proxy that signs people in with it."""

import json
import secrets
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from runwake.local.client import answers
from runwake.local.install import CondaTools
from runwake.local.ports import LOOPBACK, free_port
from runwake.local.process import Command
from runwake.local.server import Server

CLIENT = "runwake"
OAUTH2_PROXY = CondaTools("oauth2-proxy", ("oauth2-proxy=7.15.1",))


class Key:
    def __init__(self, algorithm="ES256"):
        self.algorithm, self.id = algorithm, secrets.token_hex(4)
        if algorithm == "ES256":
            self.private = ec.generate_private_key(ec.SECP256R1())
        else:
            self.private = rsa.generate_private_key(65537, 2048)

    def public(self):
        fields = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.private.public_key(), True)
        return fields | {"kid": self.id, "alg": self.algorithm, "use": "sig"}


class Provider(ThreadingHTTPServer):
    """Signs with the last of `keys`. Whoever comes to sign in gets `person`'s claims at once."""

    def __init__(self, certificate=None):
        super().__init__((LOOPBACK, 0), _Handler)
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate.file, certificate.key)
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if certificate else 'http'}://{LOOPBACK}:{self.server_port}"
        self.keys = [Key("RS256")]
        self.person = {}
        self.down = False
        self.asked = []
        self.discovery = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A browser hangs up once on a certificate that it does not know."""

    def claims(self, **claims):
        """One that is None is left out."""
        usual = {"iss": self.url, "aud": CLIENT, "sub": "ann", "exp": int(time.time()) + 3600}
        return {name: value for name, value in (usual | claims).items() if value is not None}

    def token(self, key=None, **claims):
        key = key or self.keys[-1]
        headers = {"kid": key.id} if key.id else None
        return jwt.encode(self.claims(**claims), key.private, key.algorithm, headers)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        provider.asked.append(address.path)
        if provider.down:
            self._send(503)
        elif address.path == "/authorize":
            query = dict(parse_qsl(address.query))
            back = urlencode({"code": "any", "state": query["state"]})
            self._send(302, Location=f"{query['redirect_uri']}?{back}")
        elif address.path == "/keys":
            self._send(200, {"keys": [key.public() for key in provider.keys]})
        else:
            self._send(200, provider.discovery)

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        token = self.server.token(**self.server.person)
        self._send(200, {"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def _send(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class SignInProxy(Server):
    name = "oauth2-proxy"

    def __init__(self, directory, issuer, upstream, flags):
        super().__init__(directory)
        address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{address}"
        self.flags = [
            *flags,
            f"--oidc-issuer-url={issuer}",
            f"--upstream={upstream}",
            f"--http-address={address}",
            f"--redirect-url={self.url}/oauth2/callback",
            "--client-secret=unchecked",
            f"--cookie-secret={secrets.token_hex(16)}",
            "--cookie-secure=false",
        ]

    def is_ready(self):
        return answers(f"{self.url}/ping")

    def _prepare(self):
        return Command([OAUTH2_PROXY.program(self.name), *self.flags])
