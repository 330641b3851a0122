"""No request to the API server can wait for ever."""

import asyncio
import json

import pytest

from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes


async def test_an_open_watch_fails_when_another_request_replaces_the_connections(stack, namespace):
    pods, watch = f"/api/v1/namespaces/{namespace}/pods", {"watch": "true"}

    async def follow(opened, **options):
        async with kubernetes.open("GET", pods, watch, **options) as response:
            opened.set()
            await response.content.readany()

    async with Kubernetes(stack.kubeconfig) as kubernetes:
        watch["resourceVersion"] = json.loads(await kubernetes.call("GET", pods))["metadata"][
            "resourceVersion"
        ]
        opened = asyncio.Event()
        patient = asyncio.create_task(follow(opened, read_seconds=600))
        await opened.wait()
        with pytest.raises(OutageError, match="no answer in time"):
            await follow(asyncio.Event(), read_seconds=0.5)
        with pytest.raises(OutageError, match="closed"):
            await asyncio.wait_for(patient, 20)
        assert await kubernetes.call("GET", pods)
