"""Whether the guard and the reconciler could do all that they are set to do."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

import orjson

from runwake.acting.objects import LEASES
from runwake.doctor import Check
from runwake.doctor.cluster import check_right
from runwake.guard.catalog import NOTE_VERBS, Guard
from runwake.guard.manifests import DOMAIN, KINDS
from runwake.reconciler.closing import WORKFLOWS
from runwake.reconciler.kubeflow_api import Kubeflow
from runwake.reconciler.sweeping import unfinished_runs
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_watcher.engines.contract import Resource
from runwake_watcher.watch.probes import served_verbs

REPORTS = Resource("pipelines.kubeflow.org", "", "workflows", "Workflow")


async def check_guard(
    kubernetes: Kubernetes, guards: Sequence[Guard], namespaces: Sequence[str], home: str | None
) -> AsyncIterator[Check]:
    async with kubernetes:
        registered = await _webhook_names(kubernetes)
        for guard in guards:
            needs = [
                (resource, verbs, namespace)
                for resource, verbs in guard.rights
                for namespace in namespaces or [""]
            ]
            needs += [(LEASES, NOTE_VERBS, home or kubernetes.own_namespace)] * guard.keeps_notes
            checks = [await check_right(kubernetes, *need) for need in needs]
            lacking = [check for check in checks if check.verdict != "ok"]
            for check in lacking or [Check("ok", f"has every right that {guard.name} needs")]:
                yield check
            wanted = {f"{hook.name}.{guard.name}.{DOMAIN}" for hook in guard.hooks}
            if registered is None:
                continue
            if wanted <= registered:
                yield Check("ok", f"the webhooks of {guard.name} are registered")
            else:
                fix = "apply what `runwake guard manifests` prints"
                yield Check("failed", f"the webhooks of {guard.name} are not all registered", fix)


async def _webhook_names(kubernetes: Kubernetes) -> set[str] | None:
    """None if this account may not look, as the guard's own need not."""
    names: set[str] = set()
    for kind in KINDS.values():
        try:
            body = await kubernetes.call(
                "GET", f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}s"
            )
        except RefusedError as error:
            if error.status.code == 403:
                return None
            raise
        listed = orjson.loads(body)["items"]
        names.update(hook["name"] for each in listed for hook in each.get("webhooks", ()))
    return names


async def check_reconciler(
    kubernetes: Kubernetes, kubeflow: Kubeflow, namespaces: Sequence[str]
) -> AsyncIterator[Check]:
    async with kubernetes, kubeflow.connected():
        if not await served_verbs(kubernetes, WORKFLOWS):
            fix = "use the kubeconfig of Kubeflow's own cluster"
            yield Check("failed", f"{kubernetes.server} has no {WORKFLOWS.name}", fix)
        for namespace in namespaces or [""]:
            yield await check_right(kubernetes, WORKFLOWS, ["list"], namespace)
        if kubeflow.token:
            # Only a warning, because the token may be another account's.
            check = await check_right(kubernetes, REPORTS, ["report"], "")
            yield check if check.verdict == "ok" else replace(check, verdict="warning")
        runs, refusals = await unfinished_runs(kubeflow, kubernetes, namespaces)
        yield Check("ok", f"{kubeflow} lists {len(runs)} unfinished runs")
        for namespace, refusal in refusals.items():
            yield Check(
                "failed", f"in {namespace}: {Check.of(refusal).finding}", Check.of(refusal).fix
            )
