"""Plain, blocking requests to servers on this machine, which never go by way of a proxy."""

import json
import ssl
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

_DIRECT = build_opener(ProxyHandler({}))


def read_url(url: str, timeout: float = 30) -> bytes:
    with _DIRECT.open(url, timeout=timeout) as response:
        body: bytes = response.read()
    return body


def answers(url: str) -> bool:
    try:
        read_url(url, timeout=2)
    except (OSError, HTTPException):
        return False
    return True


class KubeError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class KubeClient:
    """Speaks JSON to the local API server, given the kubeconfig that the stack wrote."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._server = cluster["server"]
        self._token = config["users"][0]["user"]["token"]
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=trust))

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def create(self, path: str, body: object) -> Any:
        return self.request("POST", path, body)

    def patch(self, path: str, body: object) -> Any:
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def apply(self, path: str, body: object) -> Any:
        """Create the object at `path`, or bring it in line with `body`."""
        path += "?fieldManager=runwake-local&force=true"
        return self.request("PATCH", path, body, "application/apply-patch+yaml")

    def delete(self, path: str, **options: object) -> Any:
        return self.request("DELETE", path, options or None)

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Any:
        request = Request(
            self._server + path,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            method=method,
        )
        try:
            with self._opener.open(request, timeout=30) as response:
                is_json = response.headers.get_content_type() == "application/json"
                return json.load(response) if is_json else response.read().decode()
        except HTTPError as error:
            with error:
                raise KubeError(error.code, error.read().decode(errors="replace")) from None
