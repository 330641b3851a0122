"""The manifest that closes a run. It keeps all that the stored one holds."""

from datetime import UTC, datetime

from runwake.acting.objects import Document
from runwake_watcher.engines.kubeflow.marks import RUN_ID

CANCELED = "Canceled"
STATES = {CANCELED: "CANCELED", "Succeeded": "SUCCEEDED", "Failed": "FAILED", "Error": "FAILED"}
"""Kubeflow's state for each phase. Only Kubeflow knows the first."""
# With this label, Kubeflow takes a report as the order to delete the Workflow.
PERSISTED = "pipeline/persistedFinalState"
OPEN_NODES = (None, "", "Pending", "Running")
DELETED = "The Workflow was deleted"


def closed(stored: Document, run_id: str, phase: str, at: datetime, why: str | None) -> Document:
    end = {"finishedAt": f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
    labels = {**(stored["metadata"].get("labels") or {}), RUN_ID: run_id}
    labels.pop(PERSISTED, None)
    status = {**(stored.get("status") or {}), **end, "phase": phase, "message": why or ""}
    if nodes := status.get("nodes"):
        ending = (
            {"phase": "Failed", "message": DELETED} if phase != "Succeeded" else {"phase": phase}
        )
        status["nodes"] = {
            name: node | ending | end if node.get("phase") in OPEN_NODES else node
            for name, node in nodes.items()
        }
    manifest = stored | {"metadata": stored["metadata"] | {"labels": labels}, "status": status}
    if phase == CANCELED and (stored.get("spec") or {}).get("activeDeadlineSeconds") == 0:
        # Kubeflow would go on showing CANCELING.
        manifest["spec"] = stored["spec"] | {"activeDeadlineSeconds": None}
    return manifest
