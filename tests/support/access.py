"""The API's routes, and service accounts on the real API server to call them with."""

from types import SimpleNamespace

from runwake_processor.api.app import build_app
from runwake_processor.api.auth.gate import Gate
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.store.database import Database
from runwake_runtime.health import Readiness
from runwake_runtime.links import NO_LINKS
from tests.support.stack import unique_name

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def routes():
    """Every GET route of the app, and whether it is public."""
    gate = Gate(AccessSettings(), "127.0.0.1")
    app = build_app(Database("postgresql://unused"), Readiness(), gate, NO_LINKS)
    return {
        route.path_format: bool(handler.opt.get("public"))
        for route in app.routes
        for handler in route.route_handlers
        if "OPTIONS" not in handler.http_methods
    }


ROUTES = routes()
GUARDED = [path.removeprefix("/api/v1") for path, public in ROUTES.items() if not public]


def account(kube, namespace, audiences=()):
    """The token of a new service account that may list its namespace's pods."""
    name = unique_name()
    named = {"metadata": {"name": name}}
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    kube.create(accounts, named)
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    kube.create(f"{RBAC}/namespaces/{namespace}/roles", {**named, "rules": [rule]})
    binding = {
        "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    kube.create(f"{RBAC}/namespaces/{namespace}/rolebindings", named | binding)
    token = kube.create(f"{accounts}/{name}/token", {"spec": {"audiences": audiences}})
    return SimpleNamespace(name=name, token=token["status"]["token"], path=f"{accounts}/{name}")
