"""Requests whose status and headers matter, and the live stream read one event at a time."""

import json
from contextlib import contextmanager
from typing import NamedTuple

import httpx

from runwake.local.blocking import run_blocking
from runwake.simulation import Cluster
from tests.support.waiting import eventually


class Event(NamedTuple):
    name: str
    id: str
    data: dict


def api_client(service, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(
        base_url=f"{service.url}/api/v1", headers=headers, timeout=60, trust_env=False
    )


@contextmanager
def listening(client, last_id=None, **params):
    """The events after `ready`, without `alive`. `.ready` is the id that the stream began at."""
    headers = {"Last-Event-ID": last_id} if last_id else {}
    with client.stream("GET", "/changes", params=params, headers=headers) as response:
        assert response.status_code == 200
        assert response.headers["content-type"].startswith("text/event-stream")
        yield Stream(response)


class Stream:
    def __init__(self, response):
        self._events = self._parse(response)
        first = next(self._events)
        assert first.name == "ready"
        self.ready = first.id

    def __iter__(self):
        return (event for event in self._events if event.name != "alive")

    def until(self, condition):
        """Every event up to and including the first that meets the condition."""
        seen = []
        for event in self:
            seen.append(event)
            if condition(event):
                return seen
        raise AssertionError(f"the stream ended after {seen}")

    def until_end_of(self, uid):
        return self.until(
            lambda event: (
                (event.data.get("run_uid"), event.data.get("subject"), event.data.get("final"))
                == (uid, "run", True)
            )
        )

    @staticmethod
    def _parse(response):
        fields = {}
        for line in response.iter_lines():
            if line:
                name, _, fields[name] = line.partition(": ")
            else:
                yield Event(fields["event"], fields["id"], json.loads(fields["data"]))


def play(stack, scene):
    """Run `async def scene(cluster)` from code that is not async."""

    async def connected():
        async with Cluster.connect(stack.kubeconfig) as cluster:
            return await scene(cluster)

    return run_blocking(connected())


def view_once(pipeline, uid, **expected):
    """A run's view, once it has these values."""

    def check():
        view = pipeline.get(f"/api/v1/runs/{uid}")
        assert {key: view[key] for key in expected} == expected
        return view

    return eventually(check)
