"""Guards that run with only the chart's rights, for one namespace, and users to act as."""

import json
from contextlib import ExitStack, contextmanager

from runwake.local import KubeClient
from runwake.local.guard import registered
from runwake.local.server import wait_until_ready
from tests.support.chart import kubeconfig_of, render

LEAST = {
    "image": {"repository": "runwake"},
    "cluster": "east",
    "kafka": {"bootstrapServers": "kafka:9092"},
    "watcher": {"enabled": False},
    "processor": {"enabled": False},
}


def chart_account(stack, namespace, service, path, **own):
    """The kubeconfig of the account that the chart makes for a service in this one namespace."""
    kube = KubeClient(stack.kubeconfig)
    values = LEAST | {service: {"enabled": True, "namespaces": [namespace], **own}}
    for each in render(values, namespace):
        if each["kind"] in ("ServiceAccount", "Role", "RoleBinding"):
            api = "/api/v1" if each["kind"] == "ServiceAccount" else f"/apis/{each['apiVersion']}"
            plural, name = f"{each['kind'].lower()}s", each["metadata"]["name"]
            kube.apply(f"{api}/namespaces/{namespace}/{plural}/{name}", each)
    return kubeconfig_of(kube, stack.kubeconfig, namespace, f"runwake-{service}", path)


def guard_settings(stack, namespace, guards, path):
    own = {"guards": guards.split(","), "tls": {"secret": "tls", "ca": "unused"}}
    return {
        "KUBECONFIG": str(chart_account(stack, namespace, "guard", path, **own)),
        "RUNWAKE_NAMESPACES": namespace,
        "RUNWAKE_LEASE_NAMESPACE": namespace,
    }


@contextmanager
def guarding(kube, namespace, first, second=None):
    """With a second replica, each deletion goes to the first and each creation to the second."""
    replicas = [first, second] if second else [first]
    with ExitStack() as held:
        for guard in replicas:
            held.callback(guard.stop)
            guard.launch()
        mutating, validating = first.configurations(namespace)
        if second:
            mutating = second.configurations(namespace)[0]
        wait_until_ready(replicas)
        held.enter_context(registered(kube, [mutating, validating], namespace))
        try:
            yield
        finally:
            print(*(guard.output() for guard in replicas))


def as_user(stack, user):
    """A client that may do anything, under this name."""
    client = KubeClient(stack.kubeconfig)
    client._opener.addheaders = [
        ("Impersonate-User", user),
        ("Impersonate-Group", "system:masters"),
    ]
    return client


def logged(service, **fields):
    lines = (json.loads(line) for line in service.output().splitlines() if line.startswith("{"))
    return [line for line in lines if fields.items() <= line.items()]
