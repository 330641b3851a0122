"""The webhook configurations. Each fails open, and none is called for a dry run.

`python -m runwake.guard.manifests` prints the chart's guards.yaml.
"""

import base64
import ssl
from collections.abc import Sequence
from pathlib import Path

import yaml
from yarl import URL

from runwake.acting.objects import LEASES, Document
from runwake.guard.catalog import NOTE_VERBS, Guard, Hook, all_guards, as_rule, run_resources
from runwake_runtime.errors import UserError

# Webhooks are called in the order of these names, and Kubeflow's is cache-webhook-kubeflow.
CONFIGURATION = "a-runwake-guard"
DOMAIN = "guard.runwake.io"
TIMEOUT_SECONDS = 5
KINDS = {True: "MutatingWebhookConfiguration", False: "ValidatingWebhookConfiguration"}


def configurations(
    guards: Sequence[Guard], url: str, ca_file: Path, namespaces: Sequence[str], name: str
) -> list[Document]:
    """Both kinds, even if one is empty, so that applying them also removes a guard's webhooks."""
    address, authority = _address(url), _authority(ca_file)
    among = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(namespaces)}
    scope = {"namespaceSelector": {"matchExpressions": [among]}} if namespaces else {}
    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": name},
            "webhooks": [
                _webhook(guard, hook)
                | {"clientConfig": {"url": str(address / guard.name), "caBundle": authority}}
                | scope
                for guard in guards
                for hook in guard.hooks
                if hook.mutates == mutates
            ],
        }
        for mutates, kind in KINDS.items()
    ]


def chart_data() -> str:
    guards = {
        guard.name: {
            "rules": [as_rule(resource, verbs=verbs) for resource, verbs in guard.rights],
            "noteRules": [as_rule(LEASES, verbs=NOTE_VERBS)] * guard.keeps_notes,
            **{
                kind: [_webhook(guard, hook) for hook in guard.hooks if hook.mutates == mutates]
                for mutates, kind in KINDS.items()
            },
        }
        for guard in all_guards(run_resources())
    }
    text = yaml.safe_dump(guards, sort_keys=False, default_flow_style=None, width=100)
    return f"# Made by: python -m runwake.guard.manifests\n{text}"


def _webhook(guard: Guard, hook: Hook) -> Document:
    key, _, value = hook.label.partition("=")
    exists = {"matchExpressions": [{"key": key, "operator": "Exists"}]}
    selector = {"matchLabels": {key: value}} if value else exists
    conditions = {"is-real": "!request.dryRun", "applies": hook.condition}
    return {
        "name": f"{hook.name}.{guard.name}.{DOMAIN}",
        "admissionReviewVersions": ["v1"],
        "failurePolicy": "Ignore",
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": TIMEOUT_SECONDS,
        "rules": [
            as_rule(each, apiVersions=[each.version], operations=[hook.operation])
            for each in hook.resources
        ],
        **({"objectSelector": selector} if key else {}),
        "matchConditions": [
            {"name": name, "expression": text} for name, text in conditions.items() if text
        ],
    }


def _address(url: str) -> URL:
    try:
        address = URL(url)
    except ValueError:
        address = URL()
    if address.scheme != "https" or not address.host or address.query or address.user:
        raise UserError("--url must be https://host[:port], where the API server reaches the guard")
    return address


def _authority(ca_file: Path) -> str:
    try:
        text = ca_file.read_text(encoding="utf-8-sig")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError, TypeError):
        raise UserError(f"--ca-file {ca_file} holds no PEM certificate") from None
    except OSError as error:
        raise UserError(f"can't read --ca-file {ca_file}: {error.strerror}") from None
    if "PRIVATE KEY" in text:
        raise UserError(f"--ca-file {ca_file} holds a private key; give only the certificate")
    return base64.b64encode(text.encode()).decode()


if __name__ == "__main__":
    print(chart_data(), end="")
