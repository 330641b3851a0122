"""The real CronJob controller, held up by Forbid: from the finding to a webhook and a consumer."""

import json
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

import runwake
from runwake.local.services import runwake_command
from runwake.simulation.objects import schedules
from tests.support.contract import check_record
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.webhook import Receiver, program


@pytest.mark.timeout(300)
async def test_it_is_raised_once_and_cleared_once_across_restarts(stack, kube, tmp_path):
    with Pipeline(stack) as site, Receiver() as hook:
        route = {"name": "all", "url": hook.url, "format": "alertmanager"}
        route["match"] = {"finding": "missed_schedule", "namespace": site.namespace}
        (tmp_path / "routes.yaml").write_text(json.dumps({"routes": [route]}))
        command = runwake_command("notify", "--routes", tmp_path / "routes.yaml")
        with program(command, site.env, tmp_path / "log"):
            cron_job = schedules.cron_job(site.namespace, "minutely", "* * * * *")
            cron_job["spec"]["concurrencyPolicy"] = "Forbid"
            path = f"/apis/batch/v1/namespaces/{site.namespace}/cronjobs"
            kube.create(path, cron_job)
            # The controller then makes up for a firing at once. No node runs that Job's pod.
            earlier = f"{datetime.now(UTC) - timedelta(minutes=2):%Y-%m-%dT%H:%M:00Z}"
            kube.patch(f"{path}/minutely/status", {"status": {"lastScheduleTime": earlier}})
            eventually(lambda: hook.posts, timeout=200)

            [finding] = site.get("/api/v1/findings", kind="missed_schedule")["items"]
            assert finding["evidence"]["cause"] == "earlier_run"
            assert f"its earlier run {finding['evidence']['held_by']} is open" in finding["summary"]
            scraped = site.metrics(site.processor)
            assert scraped("runwake_active_findings", run_namespace=site.namespace) >= 1

            site.processor.kill()
            site.processor.start()
            kube.patch(f"{path}/minutely", {"spec": {"suspend": True}})
            eventually(lambda: len(hook.posts) > 1, timeout=90)

        [firing], [resolved] = (post.json for post in hook.posts)
        assert firing["labels"] == resolved["labels"]
        assert firing["labels"]["alertname"] == "RunwakeMissedSchedule"
        ends = [datetime.fromisoformat(alert["endsAt"]) for alert in (resolved, firing)]
        assert ends[0] <= datetime.now(UTC) < ends[1]

        records = Log(site).records("findings")
        told = [json.loads(record.value)["data"] for record in records]
        own = [each["status"] for each in told if each["finding_id"] == finding["id"]]
        assert own == ["raised", "cleared"]
        for record in records:
            check_record("finding", record.headers, record.key, record.value)
        settings = {"servers": stack.kafka_servers, "topic_prefix": site.topic_prefix}
        async with aclosing(runwake.findings("mine", **settings)) as feed:
            assert (await anext(feed)).id == told[0]["id"]
