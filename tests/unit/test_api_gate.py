"""Without authentication, run data is served to this machine only."""

import pytest
from litestar.testing import TestClient

from runwake_processor.api.app import build_app
from runwake_processor.api.auth.gate import Gate
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.store.database import Database
from runwake_runtime.errors import UserError
from runwake_runtime.health import Readiness
from runwake_runtime.links import NO_LINKS
from runwake_runtime.secret import Secret


def get(address, path, host="localhost"):
    """In process: no socket is opened, and these requests never reach the database."""
    gate = Gate(AccessSettings(), address)
    with TestClient(
        build_app(Database("postgresql://unused"), Readiness(), gate, NO_LINKS)
    ) as client:
        return client.get(path, headers={"Host": host})


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
def test_another_address_serves_health_but_no_run_data(address):
    refused = get(address, "/api/v1/runs")

    assert refused.status_code == 403
    assert "RUNWAKE_API_TOKEN" in refused.json()["detail"]
    assert get(address, "/healthz").status_code == 200


@pytest.mark.parametrize(
    ("host", "admitted"),
    [
        ("localhost:8080", True),
        ("127.0.0.1", True),
        ("[::1]:8080", True),
        ("rebound.example", False),
        ("127.0.0.1.rebound.example", False),
        ("[", False),
    ],
)
def test_loopback_refuses_a_foreign_host(host, admitted):
    answer = get("127.0.0.1", "/api/v1/runs?limit=0", host)

    assert answer.status_code == (400 if admitted else 403)


@pytest.mark.parametrize(
    "settings",
    [
        {"token": Secret("RUNWAKE_API_TOKEN", "short")},
        {"clusters": ["east", "west"]},
        {"clusters": ["east=one", "west=one"]},
        {"clusters": ["east=one", "east=two"]},
        {"clusters": ["=one"]},
    ],
)
def test_unsafe_settings_are_refused(settings):
    with pytest.raises(UserError):
        AccessSettings(**settings)
