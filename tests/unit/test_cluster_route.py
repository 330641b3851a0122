"""The way to an API server is chosen as kubectl chooses it. Nothing here connects."""

import json

import pytest

from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes.kubeconfig import Kubeconfig
from runwake_runtime.kubernetes.proxies import proxy_for

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("192.0.2.1:443", "", False),
        ("192.0.2.1:443", "a.invalid, 192.0.2.0/24", True),
        ("192.0.2.1:443", "198.51.100.0/24,192.0.2.10", False),
        ("192.0.2.1:6443", "192.0.2.1:6443", True),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]", "192.0.2.0/24", False),
        ("api.corp.invalid", "corp.invalid", True),
        ("api.corp.invalid", ".corp.invalid", True),
        ("api.corp.invalid", "*.CORP.invalid", True),
        ("api.corp.invalid", "corp.invalid:443", True),
        ("api.corp.invalid", "corp.invalid:6443,orp.invalid,", False),
        ("api.corp.invalid", "a.invalid,*", True),
        ("localhost:6443", "", True),
        ("127.0.0.1:6443", "", True),
    ],
)
def test_no_proxy_takes_networks_and_names(host, no_proxy, direct):
    chosen = proxy_for(f"https://{host}", "", {"https_proxy": PROXY, "NO_PROXY": no_proxy})
    assert (chosen and str(chosen)) == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("proxy_url", "environment", "chosen"),
    [
        ("socks5://own.invalid", {"HTTPS_PROXY": PROXY, "NO_PROXY": "*"}, "socks5://own.invalid"),
        ("", {"HTTPS_PROXY": "proxy.invalid:3128", "https_proxy": "other.invalid"}, PROXY),
        ("", {"HTTP_PROXY": PROXY}, "None"),
    ],
)
def test_the_clusters_own_proxy_comes_first(proxy_url, environment, chosen):
    assert str(proxy_for("https://api.invalid", proxy_url, environment)) == chosen


def test_credentials_never_cross_a_network_unencrypted(tmp_path):
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": "http://api.invalid"}}],
        "users": [{"name": "it", "user": {"token": "hunter2"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    with pytest.raises(UserError, match="would go unencrypted to its server; use https"):
        Kubeconfig(tmp_path / "config").read()
