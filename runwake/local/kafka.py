"""One Apache Kafka node, both broker and KRaft controller, that keeps its log between starts."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from runwake.local.files import write_private
from runwake.local.install import CondaTools, MavenJars
from runwake.local.ports import LOOPBACK, kept_port
from runwake.local.process import Command
from runwake.local.server import Server

JAVA = CondaTools("java", ("openjdk=21.0.10",))
KAFKA = MavenJars("kafka", ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36"))

_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,"
        "SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL"
    ),
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
}


class Kafka(Server):
    """`properties` override the broker's; `format_flags` (say `--add-scram`) apply to new data."""

    name = "kafka"
    tools = (JAVA, KAFKA)

    def __init__(
        self,
        directory: Path,
        properties: Mapping[str, str] | None = None,
        format_flags: Sequence[str] = (),
    ) -> None:
        super().__init__(directory)
        self.port = kept_port(self.directory / "port")
        self.controller_port = kept_port(self.directory / "controller-port")
        self.servers = f"{LOOPBACK}:{self.port}"
        controller = f"{LOOPBACK}:{self.controller_port}"
        self.format_flags = list(format_flags)
        self.properties = {
            **_SINGLE_NODE,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{self.servers},CONTROLLER://{controller}",
            **(properties or {}),
        }

    def is_ready(self) -> bool:
        # Asking the broker would need credentials for whichever listeners it was given.
        return "Kafka Server started" in self.output()

    def _prepare(self) -> Command:
        settings = "server.properties"
        lines = (f"{key}={value}\n" for key, value in self.properties.items())
        write_private(self.directory / settings, "".join(lines))
        if not (self.directory / "data" / "meta.properties").exists():
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            flags = [f"--cluster-id={cluster_id}", "--config", settings, *self.format_flags]
            self._run_to_end(self._java("kafka.tools.StorageTool", "format", *flags))
        return self._java("kafka.Kafka", settings)

    def _java(self, *arguments: str) -> Command:
        options = [
            "-Xmx512m",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            # The optimizing compiler would nearly double the CPU that a start takes.
            "-XX:TieredStopAtLevel=1",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
        ]
        return Command(
            [JAVA.program("java"), *options, "-cp", KAFKA.class_path(), *arguments],
            env={"LC_ALL": "C.UTF-8"},
            cwd=self.directory,
        )
