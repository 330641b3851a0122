"""A live run's page: its timeline, its attempts and its history."""

from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from runwake.simulation import Schedule, VolcanoRun
from runwake.simulation.cluster import now
from runwake.simulation.objects import argo
from tests.support.findings import recorded
from tests.support.page import (
    IN_A_BROWSER,
    OVERFLOW,
    PHONE,
    chip,
    link_to,
    region,
    run_names,
    tasks,
)
from tests.support.stack import unique_name

pytestmark = IN_A_BROWSER


async def test_a_stale_cache_shows_its_remedy_and_its_marks_on_a_narrow_window(
    pipeline, new_run, visit
):
    first = await new_run(["make", "drop"])
    claim = await first.create_claim("make")
    await first.delete_claim("drop", claim)
    await first.end()
    await first.collect_pods()
    run = await new_run(["make", "train"])
    await run.reuse_claim("make", claim)
    await run.launch("train", placement="scheduler", claims=[claim])
    async with visit(pipeline, f"?search={run.name}", viewport=PHONE) as (page, _):
        await expect(region(page, "Findings")).to_contain_text("stale cache")
        assert await page.evaluate(OVERFLOW) <= 0
        await run_names(page).click()
        await expect(region(page, "Cause")).to_contain_text(f"claim is missing ({claim})")
        await expect(region(page, "Findings").get_by_text("memoize", exact=True)).to_be_visible()
        await expect(tasks(page).locator(".mark")).to_have_text(["cached", "blocked"])
        await expect(tasks(page).locator(".bar.blocked")).to_have_count(1)
        assert await page.evaluate(OVERFLOW) <= 0


async def test_a_repeat_and_a_provisional_outcome_are_marked(pipeline, new_run, visit):
    volcano, retrying = await new_run(["short", "long"], VolcanoRun), await new_run(retries=1)
    await volcano.start("long")
    await volcano.play("short")
    await volcano.repeat("short")
    await retrying.play("main", ok=False)
    async with visit(pipeline, await link_to(pipeline, volcano)) as (page, tab):
        await expect(tasks(page).filter(has_text="short")).to_contain_text("repeated")
        await region(page, "Findings").get_by_role("link", name="Show the task").click()
        await expect(region(page, "Chosen task").locator("tbody tr")).to_have_count(2)
        assert sum("/changes?" in url for url in tab.requests) == 1
        await page.goto(f"{pipeline.api_url}/{await link_to(pipeline, retrying)}")
        await expect(tasks(page)).to_contain_text("provisional")


async def test_a_run_links_to_its_schedule_parent_and_children(pipeline, cluster, new_run, visit):
    began = datetime.now(UTC)
    schedule = await Schedule.cron_workflow(cluster, pipeline.namespace, unique_name("nightly"))
    parent = await new_run(owner=schedule)
    child = await new_run(owner=parent)
    async with visit(pipeline, await link_to(pipeline, child)) as (page, _):
        await page.get_by_role("link", name=parent.name).click()
        await expect(region(page, "Child runs")).to_contain_text(child.name)
        shown = await page.locator("dt:text('Next firing') + dd time").get_attribute("datetime")
        due = pipeline.get(f"/api/v1/runs/{parent.uid}")["schedule"]["next_firing_at"]
        assert began < datetime.fromisoformat(shown) <= datetime.fromisoformat(due)
        await page.locator("a[href*=owner]", has_text=schedule.name).click()
        await expect(run_names(page)).to_have_text([parent.name])


def with_shards(workflow, count, phase):
    """Nodes `shard-0` and on, in one write."""
    empty = workflow | {"status": {"nodes": {}}}
    nodes = dict(workflow["status"]["nodes"])
    began = workflow["status"]["startedAt"]
    fields = {"boundaryID": argo.node_id(workflow, ""), "startedAt": began}
    for number in range(count):
        nodes |= argo.with_node(empty, f"shard-{number}", phase, now(), **fields)["status"]["nodes"]
    return workflow | {"status": workflow["status"] | {"nodes": nodes}}


async def test_ten_thousand_tasks_make_few_rows_and_a_burst_rereads_few(pipeline, new_run, visit):
    run = await new_run()
    run.storage = "compressed"
    await run.apply(lambda workflow: with_shards(workflow, 10_000, "Running"))
    await recorded(pipeline, "runs", "uid = $1 AND task_counts->>'running' = '10000'", run.uid)
    async with visit(pipeline, f"?run={run.uid}") as (page, tab):
        await expect(chip(page, "running")).to_contain_text("10,000")
        await expect(page.get_by_text("Loading tasks")).to_have_count(0)
        assert await tasks(page).count() < 30
        assert await page.locator("main *").count() < 3000

        tab.requests.clear()
        await run.apply(lambda workflow: with_shards(workflow, 3000, "Succeeded"))
        await expect(chip(page, "succeeded")).to_contain_text("3,000")
        await expect(tasks(page).first).to_contain_text("succeededshard-0")
        task_reads = [url for url in tab.requests if "/tasks?" in url]
        assert len(task_reads) < 50
        assert all("name=" in url for url in task_reads)

        await page.get_by_role("listbox").press("End")
        await expect(tasks(page).filter(has_text="shard-9999")).to_be_in_viewport()
        assert await tasks(page).count() < 30
        await page.get_by_label("Find a task").fill("shard-4321")
        await expect(tasks(page)).to_have_count(1)


async def test_the_newest_of_many_changes_are_one_step_away_and_live(pipeline, new_run, visit):
    run = await new_run()
    await run.apply(lambda workflow: with_shards(workflow, 320, "Running"))
    await recorded(pipeline, "runs", "uid = $1 AND task_counts->>'running' = '320'", run.uid)
    async with visit(pipeline, f"?run={run.uid}") as (page, _):
        history = region(page, "History")
        last = history.locator("tbody tr").last
        await history.get_by_role("button", name="Show the newest").click()
        await expect(history).not_to_contain_text("Newer changes follow")
        await expect(last).to_be_in_viewport()
        await run.set_node("latecomer", "Failed", message="the last word")
        await expect(last).to_contain_text("the last word")
        await history.get_by_role("button", name="Earlier").click()
        await expect(history).not_to_contain_text("the last word")
        await history.get_by_role("button", name="Later").click()
        await expect(last).to_contain_text("the last word")
        await history.get_by_role("button", name="Oldest").click()
        await expect(history.locator("tbody tr").first).to_contain_text("the run")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 500}])
async def test_a_chosen_task_and_its_attempt_come_into_view(pipeline, new_run, visit, viewport):
    run = await new_run()
    await run.apply(lambda workflow: with_shards(workflow, 30, "Succeeded"))
    await run.play("main")
    await run.end()
    await run.collect_pods()
    await recorded(pipeline, "pods", "run_uid = $1 AND deleted_at IS NOT NULL", run.uid)
    [task] = pipeline.get(f"/api/v1/runs/{run.uid}/tasks", name="main")["items"]
    async with visit(pipeline, f"?run={run.uid}&task={task['id']}", viewport=viewport) as (page, _):
        panel, chosen = region(page, "Chosen task"), page.get_by_role("option", selected=True)
        await expect(chosen).to_be_in_viewport(ratio=0.9)
        await expect(panel.get_by_role("heading", name="main")).to_be_in_viewport()
        await expect(panel.locator("tbody td").nth(2)).to_have_text("exit code 0")
        await expect(panel.locator("[data-label] time")).to_have_count(2)
        cut_off = "table => table.scrollWidth - table.clientWidth"
        assert await panel.locator(".wide-table").evaluate(cut_off) <= 0

        await page.goto(f"{pipeline.api_url}/?run={run.uid}")
        await tasks(page).first.click()
        await expect(panel.get_by_role("heading")).to_be_in_viewport()
        await expect(chosen).to_be_in_viewport(ratio=0.9)


async def test_long_names_show_the_part_that_differs(pipeline, new_run, visit):
    run = await new_run()
    alike = "process-the-nightly-partition(bucket:s3-company-data-lake-production,file:"
    for part in ("a17", "b52"):
        await run.set_node(f"{alike}{part},format:parquet-with-snappy-compression)", "Running")
    readable = """(label, text) => {
        const node = [...label.querySelectorAll(".name > span")].find(
            (span) => span.textContent.includes(text)).firstChild;
        const range = new Range();
        range.setStart(node, node.data.indexOf(text));
        range.setEnd(node, node.data.indexOf(text) + text.length);
        const edges = [node.parentElement, label].map((box) => box.getBoundingClientRect().right);
        return range.getBoundingClientRect().right <= Math.min(...edges);
    }"""
    async with visit(pipeline, await link_to(pipeline, run), viewport=PHONE) as (page, _):
        await expect(tasks(page)).to_have_count(2)
        for part in ("a17", "b52"):
            label = tasks(page).filter(has_text=part).locator(".label")
            assert await label.evaluate(readable, part)


async def test_a_past_block_is_striped_and_a_terminated_task_stops_growing(
    pipeline, new_run, visit
):
    run = await new_run()
    pod = await run.launch("main")
    await pod.waiting("ErrImagePull", "no such image")
    await recorded(pipeline, "tasks", "run_uid = $1 AND blocked_cause IS NOT NULL", run.uid)
    await run.start("main")
    await recorded(pipeline, "tasks", "run_uid = $1 AND state = 'running'", run.uid)
    await run.delete()
    await recorded(pipeline, "tasks", "run_uid = $1 AND state = 'terminated'", run.uid)
    await recorded(pipeline, "pods", "run_uid = $1 AND state = 'running'", run.uid)
    async with visit(pipeline, f"?run={run.uid}") as (page, _):
        await expect(tasks(page).locator(".bar.blocked")).to_have_count(1)
        await expect(tasks(page).locator(".bar[data-state]")).to_have_attribute(
            "data-state", "terminated"
        )
