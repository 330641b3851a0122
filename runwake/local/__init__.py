"""Real Kafka, PostgreSQL and a Kubernetes control plane on loopback, with no Docker."""

from importlib.util import find_spec

from runwake_runtime.errors import UserError

if not all(find_spec(module) for module in ("jgo", "rattler")):
    raise UserError("the local stack is not installed: in the clone, run pip install '.[local]'")

from runwake.local.client import KubeClient, KubeError
from runwake.local.control_plane import ApiServer, ControllerManager, Etcd, Scheduler
from runwake.local.kafka import Kafka
from runwake.local.manifests import NODE_NAME, custom_resource_definition
from runwake.local.postgres import Postgres
from runwake.local.server import Server, ServerError
from runwake.local.services import Service
from runwake.local.stack import Addresses, Stack

__all__ = [
    "NODE_NAME",
    "Addresses",
    "ApiServer",
    "ControllerManager",
    "Etcd",
    "Kafka",
    "KubeClient",
    "KubeError",
    "Postgres",
    "Scheduler",
    "Server",
    "ServerError",
    "Service",
    "Stack",
    "custom_resource_definition",
]
