"""For tests that aim one query at every route, each of which refuses what it does not take."""

from runwake_processor.api.app import API, build_app
from runwake_processor.api.auth.gate import Gate
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.store.database import Database
from runwake_runtime.health import Readiness
from runwake_runtime.links import NO_LINKS

_GATE = Gate(AccessSettings(), "127.0.0.1")
_PATHS = build_app(
    Database("postgresql://unused"), Readiness(), _GATE, NO_LINKS
).openapi_schema.paths


def taken_by(path, queries):
    """Each query without the parameters that the route does not declare."""
    declared = _PATHS[API + path].get.parameters or ()
    names = {each.name for each in declared if each.param_in == "query"}
    return [{name: query[name] for name in names & query.keys()} for query in queries]
