"""Whether the API server would let this account do all that a service does."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import orjson

from runwake.acting.objects import LEASES
from runwake.doctor import Check
from runwake.doctor.mappings import check_in_cluster
from runwake_processor.api.auth.settings import AccessSettings
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_watcher.engines import built_in_engines, built_in_schedulers
from runwake_watcher.engines.contract import CLAIMS, EVENTS, NAMESPACES, PODS, Resource
from runwake_watcher.mappings import load_engines, load_mappings
from runwake_watcher.settings import lease_home
from runwake_watcher.watch.probes import served_verbs

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
DELEGATED = (
    Resource("authentication.k8s.io", "v1", "tokenreviews", "TokenReview"),
    Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview"),
)
READING = ("get", "list", "watch")
ELECTING = ("get", "create", "update")


@dataclass(frozen=True)
class WatcherScope:
    """The watcher's settings that decide which rights it needs."""

    namespaces: Sequence[str]
    mappings: Sequence[Path]
    leader_election: bool
    lease_namespace: str | None


def watched_resources(mappings: Sequence[Path] = ()) -> list[Resource]:
    engines = [*built_in_engines(), *load_engines(mappings)]
    schedules = [each.resource for each in built_in_schedulers()]
    return [PODS, CLAIMS, *(each.resource for each in engines), *schedules]


def detail_resources(mappings: Sequence[Path] = ()) -> list[Resource]:
    """Those that the watcher can do without, at the price of poorer causes."""
    links = {link for each in load_engines(mappings) for link in each.through} - {PODS}
    return [EVENTS, *sorted(links, key=lambda each: each.name)]


async def check_cluster(kubernetes: Kubernetes, scope: WatcherScope) -> AsyncIterator[Check]:
    resources = watched_resources(scope.mappings)
    async with kubernetes:
        try:
            served = [each for each in resources if await served_verbs(kubernetes, each)]
        except OutageError as error:
            fix = "check the address and credentials in KUBECONFIG, or --kubeconfig and --context"
            yield Check("failed", str(error), fix)
            return
        yield Check("ok", f"connected to {kubernetes.server}")
        for namespace in scope.namespaces or [""]:
            async for check in _check_reading(kubernetes, served, namespace):
                yield check
            for each in [*detail_resources(scope.mappings), *([] if namespace else [NAMESPACES])]:
                verbs = await _refused(kubernetes, each, ["list", "watch"], namespace)
                if verbs and await served_verbs(kubernetes, each):
                    finding = f"may not read {each.name}, so some causes will say less"
                    yield Check("warning", finding, _grant(verbs, [each], namespace))
        own = load_mappings(scope.mappings)
        for name, mapping in own.items():
            for check in (await check_in_cluster(kubernetes, mapping, scope.namespaces)).checks:
                named = check.finding if name in check.finding else f"{name}: {check.finding}"
                yield replace(check, finding=named)
        if absent := [
            each.name for each in resources if each not in served and each.name not in own
        ]:
            yield Check("ok", f"not installed, so not checked: {', '.join(absent)}")
        if await _refused(kubernetes, NAMESPACES, ["get"], "", "kube-system"):
            yield Check(
                "warning",
                "may not get the namespace kube-system, so the cluster is known mainly by its CA",
                _grant(["get"], [NAMESPACES], "") + ", with resourceNames [kube-system]",
            )
        if scope.leader_election:
            home = lease_home(scope.lease_namespace, kubernetes.own_namespace, scope.namespaces)
            if verbs := await _refused(kubernetes, LEASES, ELECTING, home):
                finding = f"may not hold a Lease in {home}, so only one replica may run"
                yield Check("warning", finding, _grant(verbs, [LEASES], home))
            else:
                yield Check("ok", f"may hold a Lease in {home}")


async def check_reviewing(access: AccessSettings) -> AsyncIterator[Check]:
    """For a processor that lets clusters review their users' tokens."""
    for cluster, context in access.contexts().items():
        async with Kubernetes(access.kubeconfig, context) as kubernetes:
            lacking = [
                each for each in DELEGATED if await _refused(kubernetes, each, ["create"], "")
            ]
            undated = await _refused(kubernetes, NAMESPACES, ["get"], "")
        if lacking:
            fix = _grant(["create"], lacking, "")
            yield Check("failed", f"may not review tokens in the cluster {cluster}", fix)
        else:
            yield Check("ok", f"may review tokens in the cluster {cluster}")
        if undated:
            yield Check(
                "warning",
                f"may not get namespaces in the cluster {cluster}, so tenants see nothing older "
                "than their namespace's oldest live object",
                _grant(undated, [NAMESPACES], ""),
            )


async def check_right(
    kubernetes: Kubernetes, resource: Resource, verbs: Sequence[str], namespace: str
) -> Check:
    what = f"{resource.name} in {namespace or 'all namespaces'}"
    if refused := await _refused(kubernetes, resource, verbs, namespace):
        fix = _grant(refused, [resource], namespace)
        return Check("failed", f"may not {', '.join(refused)} {what}", fix)
    return Check("ok", f"may {', '.join(verbs)} {what}")


async def _check_reading(
    kubernetes: Kubernetes, resources: Sequence[Resource], namespace: str
) -> AsyncIterator[Check]:
    where = f"in {namespace}" if namespace else "in all namespaces"
    refusals = await asyncio.gather(
        *(_refused(kubernetes, each, READING, namespace) for each in resources)
    )
    by_verbs: dict[tuple[str, ...], list[Resource]] = {}
    for resource, verbs in zip(resources, refusals, strict=True):
        by_verbs.setdefault(verbs, []).append(resource)
    for verbs, alike in sorted(by_verbs.items()):
        names = ", ".join(each.name for each in alike)
        if verbs:
            fix = _grant(verbs, alike, namespace) + ("" if namespace else ", or give --namespace")
            yield Check("failed", f"may not {', '.join(verbs)} {where}: {names}", fix)
        else:
            yield Check("ok", f"may read {where}: {names}")


async def _refused(
    kubernetes: Kubernetes, resource: Resource, verbs: Sequence[str], namespace: str, name: str = ""
) -> tuple[str, ...]:
    plural, _, part = resource.plural.partition("/")
    asked = {"group": resource.group, "resource": plural, "subresource": part, "name": name}
    refused = []
    for verb in verbs:
        review = {"spec": {"resourceAttributes": asked | {"verb": verb, "namespace": namespace}}}
        answer = orjson.loads(await kubernetes.call("POST", REVIEWS, body=review))
        if not answer["status"]["allowed"]:
            refused.append(verb)
    return tuple(refused)


def _grant(verbs: Sequence[str], resources: Sequence[Resource], namespace: str) -> str:
    role = f"a Role in {namespace}" if namespace else "a ClusterRole"
    names = ",".join(each.name for each in resources)
    return f"bind this account to {role} that allows {','.join(verbs)} on {names}"
