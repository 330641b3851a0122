"""Tests share one stack without meeting: each has its own database, topics and namespace."""

import secrets
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import asyncpg
from aiokafka.admin import AIOKafkaAdminClient

from runwake.local import KubeClient, KubeError
from runwake.local.blocking import run_blocking


def unique_name(stem="test"):
    """Valid as a database, a topic prefix and a Kubernetes name."""
    return f"{stem}{secrets.token_hex(5)}"


def query(database_url, sql, *arguments):
    """Run one statement on a connection of its own, and return the rows as dicts."""

    async def fetch():
        connection = await asyncpg.connect(database_url)
        try:
            return [dict(row) for row in await connection.fetch(sql, *arguments)]
        finally:
            await connection.close()

    return run_blocking(fetch())


@asynccontextmanager
async def kafka_admin(stack):
    admin = AIOKafkaAdminClient(bootstrap_servers=stack.kafka_servers)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


@contextmanager
def fresh_database(stack):
    """The URL of an empty database, which is dropped afterwards."""
    name = unique_name()
    query(stack.database_url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(stack.database_url)._replace(path=f"/{name}").geturl()
    finally:
        query(stack.database_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def fresh_topic_prefix(stack):
    """A prefix that no topic has yet. Topics under it are deleted afterwards."""
    prefix = unique_name()

    async def delete_topics():
        async with kafka_admin(stack) as admin:
            if topics := [name for name in await admin.list_topics() if name.startswith(prefix)]:
                await admin.delete_topics(topics)

    try:
        yield prefix
    finally:
        run_blocking(delete_topics())


@contextmanager
def fresh_namespace(stack):
    """The name of a new namespace, which is deleted afterwards."""
    kube = KubeClient(stack.kubeconfig)
    name = unique_name()
    kube.create("/api/v1/namespaces", {"metadata": {"name": name}})
    try:
        yield name
    finally:
        with suppress(KubeError):  # The test may have deleted it.
            kube.delete(f"/api/v1/namespaces/{name}")
            # No kubelet is there to confirm a graceful deletion.
            kube.delete(f"/api/v1/namespaces/{name}/pods", gracePeriodSeconds=0)


def replace_etcd_data(own, change):
    own.apiserver.kill()
    own.etcd.stop()
    change(own.etcd.directory / "data")
    own.etcd.start()
    own.apiserver.start()
