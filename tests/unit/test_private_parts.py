"""Libraries' private parts are where runwake expects them. Setting one that moved does nothing."""

import inspect
import ssl
import sys

import aiohttp
import asyncpg
from aiokafka import AIOKafkaClient, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer.fetcher import Fetcher, PartitionRecords
from aiokafka.protocol.metadata import MetadataRequest

from runwake_runtime.kafka import patches
from runwake_runtime.kafka.client import Kafka
from tests.support.programs import run


def test_aiokafka_reads_each_part_that_is_set():
    secrets = [f"_{name}" for name in Kafka("localhost:1").security.options()]
    readers = {
        PartitionRecords._unpack_records: ["_contains_abort_marker"],
        Fetcher._proc_fetch_request: ["_prefetch_backoff"],
        MetadataRequest.build: ["_allow_auto_topic_creation"],
        AIOKafkaClient.ready: ["_get_conn"],
        AIOKafkaClient._get_conn: ["_conns", *secrets],
    }
    for reader, parts in readers.items():
        assert [part for part in parts if f"self.{part}" not in inspect.getsource(reader)] == []
    assert errors.for_code(76) is patches.UnsupportedCompressionTypeError


async def test_the_admin_client_can_send_any_request():
    admin = AIOKafkaAdminClient(bootstrap_servers="127.0.0.1:1")
    assert inspect.iscoroutinefunction(patches.request_sender(admin))
    assert isinstance(patches.network_of(admin), AIOKafkaClient)


def test_asyncpg_names_statements_through_the_method_that_is_overridden():
    assert "self._get_unique_id('stmt')" in inspect.getsource(asyncpg.Connection._get_statement)


def test_the_kubernetes_client_loads_without_its_models_and_whole_afterwards():
    program = """
import sys
loaded = []
sys.addaudithook(lambda event, arguments: event == "import" and loaded.append(arguments[0]))
from runwake_runtime.kubernetes.slim_import import Configuration
Configuration()
print(any(".models.v1_" in name for name in loaded))
from kubernetes_asyncio.client import V1Pod
print(any(".models.v1_" in name for name in loaded))
"""
    assert run(sys.executable, "-c", program).stdout.split() == ["False", "True"]


async def test_aiohttp_keeps_a_connectors_tls_settings_where_they_are_read():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    async with aiohttp.TCPConnector(ssl=tls) as connector:
        assert connector._ssl is tls
