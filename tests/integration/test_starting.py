"""A wrong setting gets one line that names it, and SIGTERM a clean stop."""

import json
from concurrent.futures import ThreadPoolExecutor

from runwake.local.ports import LOOPBACK, free_port
from tests.support.services import Pipeline, run_cli


def test_each_wrong_setting_gets_one_clear_line(stack, database_url, topic_prefix, tmp_path):
    nobody = f"{LOOPBACK}:{free_port()}"
    config = json.loads(stack.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = "hunter2"
    (tmp_path / "stranger").write_text(json.dumps(config))
    config["clusters"][0]["cluster"]["server"] = f"https://{nobody}"
    (tmp_path / "elsewhere").write_text(json.dumps(config))
    (tmp_path / "broken").write_text("users: [\n token: hunter2: {")
    kafka, database = "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS", "RUNWAKE_DATABASE_URL"
    mistakes = [
        ("watcher", {kafka: ""}, kafka),
        ("watcher", {kafka: "kafka://x"}, "host:port"),
        ("watcher", {kafka: nobody}, f"Kafka at {nobody}"),
        ("watcher", {"KUBECONFIG": str(tmp_path / "missing")}, "kubeconfig"),
        ("watcher", {"KUBECONFIG": str(tmp_path / "broken")}, "kubeconfig"),
        ("watcher", {"KUBECONFIG": str(tmp_path / "elsewhere")}, f"https://{nobody}"),
        ("watcher", {"KUBECONFIG": str(tmp_path / "stranger")}, "401"),
        ("watcher", {"RUNWAKE_SELECTOR": "a=(b"}, "--selector"),
        ("watcher", {"RUNWAKE_CLUSTER": "a/b"}, "cluster name"),
        ("watcher", {"RUNWAKE_LISTEN": "8080"}, "host:port"),
        ("processor", {database: ""}, database),
        ("processor", {database: "mysql://me:hunter2@x/y"}, "postgresql://"),
        ("processor", {database: f"postgresql://me:hunter2@{nobody}/x"}, f"PostgreSQL at {nobody}"),
        ("processor", {kafka: nobody}, f"Kafka at {nobody}"),
    ]
    right = stack.env | {database: database_url, "RUNWAKE_TOPIC_PREFIX": topic_prefix}

    def attempt(mistake):
        listen = {"RUNWAKE_LISTEN": f"{LOOPBACK}:{free_port()}"}
        return run_cli(mistake[0], env=right | listen | mistake[1], timeout=60)

    with ThreadPoolExecutor(7) as pool:
        for (_, _, named), result in zip(mistakes, pool.map(attempt, mistakes), strict=True):
            assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
            assert named in result.stderr
            assert "hunter2" not in result.stderr


def test_both_services_log_json_and_stop_cleanly(stack):
    with Pipeline(stack) as pipeline:
        for service in (pipeline.watcher, pipeline.processor):
            service.stop()
            lines = [json.loads(line) for line in service.output().splitlines()]
            assert service.exit_code == 0
            assert {line["level"] for line in lines} == {"info"}
            assert lines[-1]["event"] == f"{service.name} stopped"
