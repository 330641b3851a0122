"""The address that the chart gives each service answers a kubelet of either IP family."""

import socket

import pytest

from runwake_runtime.health import listen_on


def test_an_empty_host_takes_every_family_that_the_machine_has():
    loopbacks = ["127.0.0.1", "::1"] if socket.has_dualstack_ipv6() else ["127.0.0.1"]
    with listen_on(":0") as listener:
        for host in loopbacks:
            with socket.create_connection((host, listener.getsockname()[1])) as client:
                assert client.getpeername()[0] == host


def test_an_empty_host_still_works_without_ipv6(monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)
    with listen_on(":0") as listener:
        assert listener.getsockname()[0] == "0.0.0.0"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_given_host_is_not_widened(host):
    with listen_on(f"{host}:0") as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
