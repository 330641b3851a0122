"""The web page in a real browser, fed by a real API server, watcher and processor.

Every test also fails on a console error, or on a request to anywhere but the processor.
"""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import pytest_asyncio
from playwright.async_api import expect

from runwake.simulation import ArgoRun, Cluster, Schedule, VolcanoRun
from runwake.simulation.cluster import now
from runwake.simulation.objects import argo
from runwake_schemas import decode_event
from tests.support.browser import Visit, chromium
from tests.support.findings import recorded
from tests.support.log import Log
from tests.support.offline import events_of, recording
from tests.support.plots import at
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.stack import unique_name
from tests.support.waiting import TIMEOUT
from tests.support.workload import DAY, Workload

# The first test may have to install the browser.
pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]
expect.set_options(timeout=TIMEOUT * 1000)

MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b>'
TOKEN = "a-token-for-the-page-tests"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cluster(stack):
    async with Cluster.connect(stack.kubeconfig) as connected:
        yield connected


@pytest.fixture(scope="module")
def stoppable(stack):
    with Pipeline(stack) as running:
        yield running


@pytest.fixture
def fragile(stoppable):
    """A pipeline whose services a test may stop or set up differently."""
    stoppable.start()
    return stoppable


@pytest.fixture
def new_run(new_run):
    return lambda tasks=("main",), engine=ArgoRun, **options: new_run(engine, tasks, **options)


@pytest.fixture
def visit(browser):
    @asynccontextmanager
    async def open_page(pipeline, query="", processor=None, **options):
        origin = f"{(processor or pipeline.processor).url}/"
        async with await browser.new_context(**options) as context:
            context.set_default_timeout(TIMEOUT * 1000)
            tab = Visit(await context.new_page())
            await tab.page.goto(origin + query)
            yield tab.page, tab
            assert tab.unexpected_errors() == []
            assert [url for url in tab.requests if not url.startswith(origin)] == []

    return open_page


async def link_to(pipeline, run):
    await recorded(pipeline, "runs", "uid = $1", run.uid)
    return f"?run={run.uid}"


def run_names(page):
    return page.locator(".runs .name a")


def tasks(page):
    return page.get_by_role("listbox", name="Tasks").get_by_role("option")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def chip(page, text):
    return page.get_by_role("link", name=re.compile(rf"^{text}\b"))


def address(page):
    return {name: value for name, [value] in parse_qs(urlsplit(page.url).query).items()}


async def test_a_deleted_run_turns_terminated_without_a_reload(pipeline, new_run, visit):
    run = await new_run(["fetch", "train"])
    await run.play("fetch")
    await run.start("train")
    async with (
        visit(pipeline, f"?search={run.name}") as (listing, list_tab),
        visit(pipeline, await link_to(pipeline, run)) as (page, tab),
    ):
        await expect(listing.locator(".runs .badge")).to_contain_text("running")
        await expect(tasks(page)).to_contain_text(["succeededfetch", "runningtrain"])

        await run.delete()
        await run.drain()

        await expect(listing.locator(".runs .badge")).to_contain_text("terminated")
        await expect(chip(listing, "terminated")).to_contain_text("terminated 1")
        await expect(page.locator(".title .badge")).to_contain_text("terminated")
        await expect(region(page, "Cause")).to_contain_text("deleted before it finished")
        await expect(tasks(page)).to_contain_text(["succeededfetch", "terminatedtrain"])
        await expect(region(page, "History")).to_contain_text(re.compile("the run.terminated"))
        assert (list_tab.loads, tab.loads) == (1, 1)


async def test_markup_in_a_message_and_in_a_name_stays_text(pipeline, new_run, visit):
    run = await new_run()
    await run.set_node("main", "Failed", displayName=f"step{MARKUP}", message=f"task{MARKUP}")
    await run.end(False, f"run{MARKUP}")
    injected = "main img, main b:text('bold')"
    async with visit(pipeline, f"?search={run.name}") as (page, _):
        await expect(page.locator(".runs .why")).to_contain_text(f"run{MARKUP}")
        assert await page.locator(injected).count() == 0
        await run_names(page).click()
        await tasks(page).click()
        for part in ("Cause", "Chosen task", "History"):
            await expect(region(page, part)).to_contain_text(f"task{MARKUP}")
        await expect(tasks(page)).to_contain_text(f"step{MARKUP}")
        assert await page.locator(injected).count() == 0
        assert await page.evaluate("() => window.ran") is None


async def test_the_page_forbids_other_sources_and_revalidates_its_files(pipeline, visit):
    async with visit(pipeline) as (page, _):
        policy = (await page.request.get(page.url)).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        script = await page.request.get(f"{pipeline.api_url}/static/main.js")
        known = {"If-None-Match": script.headers["etag"]}
        assert (await page.request.get(script.url, headers=known)).status == 304


async def test_filters_live_in_the_address_and_back_undoes_each(pipeline, new_run, visit):
    family = unique_name("family")
    good, bad = await new_run(name=f"{family}-a"), await new_run(name=f"{family}-b")
    await good.end()
    await bad.end(False)
    async with visit(pipeline) as (page, tab):
        search = page.get_by_role("searchbox")
        await search.press_sequentially(family)
        await page.wait_for_url(f"**/?search={family}")
        await expect(run_names(page)).to_have_count(2)
        await chip(page, "failed").click()
        await expect(run_names(page)).to_have_text([bad.name])
        assert address(page) == {"search": family, "state": "failed"}

        await page.reload()
        await expect(search).to_have_value(family)
        await expect(run_names(page)).to_have_text([bad.name])
        await run_names(page).click()
        await expect(page.get_by_role("heading", level=1)).to_have_text(bad.name)

        await page.go_back()
        await expect(run_names(page)).to_have_text([bad.name])
        await page.go_back()
        await expect(run_names(page)).to_have_count(2)
        await page.go_back()
        await expect(search).to_have_value("")

        await search.fill(good.uid)
        await expect(run_names(page)).to_have_text([good.name])
        await search.fill("no-such-run")
        await expect(page.get_by_text("No run matches")).to_be_visible()

        tab.expect_failed_requests("400", "404")
        await page.goto(f"{pipeline.api_url}/?label=a%3D%3D%3Db")
        await expect(page.get_by_role("main")).to_contain_text("is not a selector")
        await page.goto(f"{pipeline.api_url}/?run=unknown")
        await expect(page.get_by_text("No such run")).to_be_visible()


async def test_the_keyboard_alone_leads_from_a_search_to_an_attempt(pipeline, new_run, visit):
    run = await new_run(["fetch", "train"], retries=1)
    await run.play("fetch")
    await run.play("train", ok=False)
    await run.play("train", ok=False)
    await run.end()
    async with visit(pipeline) as (page, _):
        await page.keyboard.press("/")
        await page.keyboard.type(run.name)
        await page.wait_for_url(f"**/?search={run.name}")
        await expect(run_names(page)).to_have_text([run.name])
        await page.keyboard.press("ArrowDown")
        await page.keyboard.press("Enter")
        await expect(region(page, "Cause")).to_contain_text("exit code 1 on attempt 2")
        await expect(tasks(page)).to_contain_text(["fetch", "2 tries"])
        for _ in range(20):
            await page.keyboard.press("Tab")
            if await page.locator("[role=listbox]:focus-visible").count():
                break
        await page.keyboard.press("End")
        await expect(region(page, "Chosen task")).to_contain_text(run.pods["train"].name)
        await expect(region(page, "History")).to_contain_text("History of train")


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
    narrow = {"width": 360, "height": 740}
    overflow = "() => document.documentElement.scrollWidth - innerWidth"
    async with visit(pipeline, f"?search={run.name}", viewport=narrow) as (page, _):
        await expect(region(page, "Findings")).to_contain_text("stale cache")
        assert await page.evaluate(overflow) <= 0
        await run_names(page).click()
        await expect(region(page, "Cause")).to_contain_text(f"claim is missing ({claim})")
        await expect(region(page, "Findings").get_by_text("memoize", exact=True)).to_be_visible()
        await expect(tasks(page).locator(".mark")).to_have_text(["cached", "blocked"])
        await expect(tasks(page).locator(".bar.blocked")).to_have_count(1)
        assert await page.evaluate(overflow) <= 0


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
    schedule = await Schedule.cron_workflow(cluster, pipeline.namespace, unique_name("nightly"))
    parent = await new_run(owner=schedule)
    child = await new_run(owner=parent)
    async with visit(pipeline, await link_to(pipeline, child)) as (page, _):
        await page.get_by_role("link", name=parent.name).click()
        await expect(region(page, "Child runs")).to_contain_text(child.name)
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


async def test_dark_follows_the_system_until_the_reader_chooses(pipeline, visit):
    async with visit(pipeline, color_scheme="dark") as (page, _):
        body = page.locator("body")
        dark = await body.evaluate("body => getComputedStyle(body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", dark))) < 64
        await page.get_by_role("button", name="Theme").click()
        await page.reload()
        await expect(body).not_to_have_css("background-color", dark)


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


async def test_a_token_signs_in_to_a_deep_link_and_is_never_in_a_url(fragile, cluster, visit):
    run = await ArgoRun.create(cluster, fragile.namespace, unique_name("run"))
    link = await link_to(fragile, run)
    guarded = fragile.add("processor")
    guarded.env["RUNWAKE_API_TOKEN"] = TOKEN
    guarded.start()
    async with visit(fragile, link, guarded) as (page, tab):
        tab.expect_failed_requests("401")
        field = page.get_by_label("Token")
        await field.fill("not-the-right-token")
        await field.press("Enter")
        await expect(page.get_by_text("the token is not valid")).to_be_visible()
        await field.fill(TOKEN)
        await field.press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text(run.name)

        await page.reload()
        await expect(page.locator("#connection")).to_contain_text("Live")
        await run.end()
        await expect(region(page, "Cause")).to_contain_text("The run succeeded.")

        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_text(run.name)).to_have_count(0)
        await page.reload()
        await expect(field).to_be_visible()
        assert [url for url in [*tab.requests, page.url] if TOKEN in url] == []
    guarded.stop()


async def test_nested_runs_are_one_story(stack, visit):
    events = [
        event
        for name in ("jobset/worker-oom-killed", "tekton/step-fails", "kubeflow/v2-succeeds")
        for event in events_of(recording(name))
    ]
    with Pipeline(stack, start=False) as site:
        publish(Log(site).kafka, events)
        site.processor.start()
        caught_up(site)
        async with visit(site, "") as (page, _):
            await expect(run_names(page)).to_have_count(3)
            await expect(page.locator(".runs")).to_contain_text("Nightly training (full)")
            await page.get_by_label("Cause").fill("out_of_memory")
            await page.keyboard.press("Enter")
            await expect(run_names(page)).to_have_text(["train"])
            await expect(page.locator(".runs .why")).to_contain_text("ran out of memory")
            await run_names(page).click()
            await expect(region(page, "Child runs").locator("tbody tr")).to_have_count(3)
            await region(page, "Cause").get_by_role("link", name="Show task index-1").click()
            await expect(page.locator("h1")).to_have_text("train-worker-1")
            await expect(region(page, "Chosen task")).to_contain_text("in worker")


async def test_the_report_finds_the_slow_step_and_the_bad_node_and_leads_to_their_runs(
    stack, visit
):
    workload = Workload(seed=2, runs=600, days=28)
    with Pipeline(stack, start=False) as site:
        publish(Log(site).kafka, map(decode_event, workload.plot.records()))
        site.processor.start()
        caught_up(site)
        address = f"?view=report&by=label:team&since={at(14 * DAY)}&until={at(28 * DAY)}"
        async with visit(site, address) as (page, _):
            steps, nodes = (
                region(page, "Steps that got slower"),
                region(page, "Nodes that fail more than their peers"),
            )
            await expect(steps.get_by_role("link").first).to_contain_text("train/")
            await expect(nodes.get_by_role("link")).to_have_text(["bad"])
            await expect(region(page, "Waste by cause")).to_contain_text("out of memory")
            await expect(region(page, "Cost").get_by_role("row")).to_have_count(4)

            await page.set_viewport_size({"width": 360, "height": 700})
            assert await page.evaluate("() => document.documentElement.scrollWidth") <= 360
            bar = region(page, "Outcomes").get_by_role("link", name="failed").first
            count = int((await bar.get_attribute("aria-label")).split()[-2])
            await bar.focus()
            await page.keyboard.press("Enter")
            await expect(run_names(page)).to_have_count(count)
            await run_names(page).first.click()
            await expect(page.locator("aside")).to_contain_text(re.compile("Waste.*cpu, failed"))
