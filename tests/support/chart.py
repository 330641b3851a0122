"""Renders or installs the Helm chart, and runs what a pod would run as a plain process."""

import json
from pathlib import Path

import yaml

from runwake.local import Service
from runwake.local.files import write_private
from tests.support.programs import HELM, run

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "chart"
WORKLOADS = ("Deployment", "Job")
LEAST = {
    "image": {"repository": "runwake"},
    "cluster": "east",
    "kafka": {"bootstrapServers": "kafka:9092"},
    "database": {"url": {"secret": "database"}},
    "processor": {"auth": {"token": {"secret": "api"}}},
}


def helm(*arguments, values=None, **options):
    given = ["--values", "-"] if values else []
    return run(HELM.program("helm"), *arguments, *given, input=json.dumps(values), **options)


def render(values, namespace="runwake"):
    text = helm("template", "runwake", CHART, "--namespace", namespace, values=values).stdout
    return list(filter(None, yaml.safe_load_all(text)))


def pods_of(objects):
    """Pod templates by the name of their container."""
    templates = [each["spec"]["template"] for each in objects if each["kind"] in WORKLOADS]
    return {template["spec"]["containers"][0]["name"]: template for template in templates}


def kubeconfig_of(kube, administrators, namespace, account, path):
    """A kubeconfig with a real token of the account, in place of the one that a kubelet mounts."""
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    config = json.loads(administrators.read_text())
    config["users"][0]["user"] = {
        "token": kube.create(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]
    }
    write_private(path, json.dumps(config))
    return path


class Container:
    """A pod's arguments and environment, with its Secrets and ConfigMaps written under `home`."""

    def __init__(self, pod, home, stored):
        self.home, self.spec = home, pod["spec"]
        [self.container] = self.spec["containers"]
        self.args = self.container["args"]
        mounts = {each["name"]: each["mountPath"] for each in self.container["volumeMounts"]}
        for volume in self.spec["volumes"]:
            directory = home / mounts[volume["name"]].lstrip("/")
            directory.mkdir(parents=True)
            files = stored[volume["configMap"]["name"]] if "configMap" in volume else {}
            for source in volume.get("projected", {}).get("sources") or ():
                secret = stored[source["secret"]["name"]]
                files |= {item["path"]: secret[item["key"]] for item in source["secret"]["items"]}
            for name, text in files.items():
                (directory / name).write_text(text)
        self.env = {
            each["name"]: each["value"].replace("/etc/runwake/", f"{home}/etc/runwake/")
            for each in self.container["env"]
        }

    def service(self):
        """The one change is that it listens on a free port of loopback."""
        [port] = self.container["ports"]
        assert self.env["RUNWAKE_LISTEN"] == f":{port['containerPort']}"
        return Service(self.args[0], self.home / "service", self.env, self.args[1:])
