"""The page, the API and the command line say when the record is behind, and why."""

from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from playwright.async_api import expect

from runwake.local.kafka import Kafka
from runwake.simulation import ArgoRun
from tests.support.findings import recorded
from tests.support.page import (
    IN_A_BROWSER,
    link_to,
    region,
    run_names,
    tasks,
)
from tests.support.services import Pipeline
from tests.support.stack import unique_name

pytestmark = IN_A_BROWSER


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as own:
        yield own


@pytest.fixture(scope="module")
def stoppable(stack, kafka):
    with Pipeline(stack, env={"RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": kafka.servers}) as site:
        yield site


@pytest.fixture
def fragile(stoppable):
    """A pipeline whose services a test may stop or set up differently."""
    stoppable.start()
    return stoppable


async def test_a_silent_watcher_raises_a_banner_and_a_gap_is_shaded(fragile, cluster, visit):
    run = await ArgoRun.create(cluster, fragile.namespace, unique_name("run"))
    await run.start("main")
    link = await link_to(fragile, run)
    await recorded(fragile, "tasks", "run_uid = $1", run.uid)
    async with visit(fragile) as (listing, _), visit(fragile, link) as (page, _):
        await expect(tasks(page)).to_have_count(1)
        await expect(listing.get_by_role("alert")).to_be_empty()
        await expect(page.locator(".gaps .gap")).to_have_count(0)

        fragile.watcher.kill()
        # Stands in for the minutes of silence after which a cluster is stale.
        fragile.query(
            "UPDATE clusters SET reported_at = $1", datetime.now(UTC) - timedelta(minutes=10)
        )
        for each in (listing, page):
            await expect(each.get_by_role("alert")).to_contain_text(f"{fragile.cluster} is stale")
            await expect(each.locator("#connection")).to_contain_text("Not up to date")
        await expect(page.locator(".gaps .gap")).to_have_count(1)
        await expect(region(page, "Timeline")).to_contain_text("Not observed")

        fragile.start()
        for each in (listing, page):
            await expect(each.get_by_role("alert")).to_be_empty()

        # Two resources went unseen at the same time, which is one stretch on the timeline.
        fragile.query(
            "INSERT INTO gaps (event_id, cluster, resource, reason, since, until) "
            "SELECT resource, $1, resource, 'expired', now() - interval '2 seconds', now() "
            "FROM unnest(ARRAY['pods', 'workflows']) resource",
            fragile.cluster,
        )
        await expect(region(page, "Timeline")).to_contain_text("(expired)")
        await expect(page.locator(".gaps .gap")).to_have_count(1)


async def test_the_page_says_that_the_processor_is_away_and_catches_up(fragile, cluster, visit):
    run = await ArgoRun.create(cluster, fragile.namespace, unique_name("run"))
    await run.start("main")
    async with visit(fragile, await link_to(fragile, run)) as (page, tab):
        await expect(tasks(page)).to_contain_text("running")
        tab.expect_failed_requests("net::ERR_", "503")
        fragile.processor.kill()
        await expect(page.get_by_role("alert")).to_contain_text("does not answer")
        await expect(tasks(page)).to_contain_text("running")

        await run.finish("main")
        await run.end()
        fragile.start()
        await expect(region(page, "Cause")).to_contain_text("The run succeeded.")
        await expect(tasks(page)).to_contain_text("succeeded")
        await expect(page.get_by_role("alert")).to_be_empty()
        await expect(page.locator("#connection")).to_contain_text("Live")
        assert tab.loads == 1


async def test_a_backlog_is_not_live(fragile, cluster, visit):
    async with visit(fragile) as (page, _):
        await expect(page.locator("#connection")).to_contain_text("Live")
        holder = await asyncpg.connect(fragile.database_url)
        await holder.execute("BEGIN; LOCK history IN EXCLUSIVE MODE")
        run = await ArgoRun.create(cluster, fragile.namespace, unique_name("run"))
        await expect(page.get_by_role("alert")).to_contain_text("has not caught up")
        await expect(page.locator("#connection")).to_contain_text("Not up to date")
        await holder.close()
        await expect(run_names(page).filter(has_text=run.name)).to_be_visible()
        await expect(page.locator("#connection")).to_contain_text("Live")


async def test_a_dead_kafka_is_named_before_the_watcher_looks_silent(fragile, kafka, visit):
    problem = "the processor can't reach Kafka"
    async with visit(fragile) as (listing, _), visit(fragile, "?view=report") as (report, _):
        await expect(listing.locator("#connection")).to_contain_text("Live")
        kafka.kill()
        # So that no passing of time can make the cluster stale.
        fragile.query("UPDATE clusters SET reported_at = now() + interval '1 hour'")
        for page in (listing, report):
            await expect(page.get_by_role("alert")).to_contain_text(f"Not up to date: {problem}")
            await expect(page.locator("#connection")).to_contain_text("Not up to date")
        [seen] = fragile.get("/api/v1/runs")["observations"]
        assert (seen["stale"], seen["problem"], seen["behind_seconds"]) == (True, problem, None)

        fragile.query("UPDATE clusters SET reported_at = now() - interval '1 hour'")
        answer = fragile.cli("findings")
        assert problem in answer.stderr
        assert "Restore Kafka" in answer.stdout
        await expect(region(listing, "Findings")).to_contain_text(problem)
        await expect(listing.locator("body")).not_to_contain_text("watcher")

        kafka.start()
        await expect(listing.locator("#connection")).to_contain_text("Live")
