"""Searching the live list, by mouse and by keyboard, and what the page must never do."""

import re

from playwright.async_api import expect

from tests.support.page import (
    IN_A_BROWSER,
    address,
    chip,
    focus,
    link_to,
    region,
    run_names,
    tasks,
)
from tests.support.stack import unique_name

pytestmark = IN_A_BROWSER

MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b>'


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


async def test_dark_follows_the_system_until_the_reader_chooses(pipeline, visit):
    async with visit(pipeline, color_scheme="dark") as (page, _):
        body = page.locator("body")
        dark = await body.evaluate("body => getComputedStyle(body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", dark))) < 64
        await page.get_by_role("button", name="Theme").click()
        await page.reload()
        await expect(body).not_to_have_css("background-color", dark)


async def test_the_focus_stays_of_use_when_what_had_it_goes(pipeline, new_run, visit):
    family = unique_name("family")
    runs = [await new_run(name=f"{family}-{letter}") for letter in "ab"]
    for run in runs:
        await run.start("main")
    await new_run()
    async with visit(pipeline, "?state=running") as (page, _):
        await expect(run_names(page).filter(has_text=family)).to_have_count(2)
        await page.get_by_role("searchbox").fill(family)
        await page.keyboard.press("ArrowDown")
        await expect(run_names(page)).to_have_count(2)
        await expect(run_names(page).first).to_be_focused()

        focused = await focus(page).inner_text()
        leaving, staying = sorted(runs, key=lambda run: run.name != focused)
        await leaving.end()
        await expect(run_names(page)).to_have_text([staying.name])
        await expect(run_names(page)).to_be_focused()

        await page.keyboard.press("Enter")
        await tasks(page).click()
        await page.get_by_role("link", name="Close").press("Enter")
        await expect(page.get_by_role("listbox")).to_be_focused()


async def test_a_wrong_link_says_what_is_wrong(pipeline, new_run, visit):
    run = await new_run()
    link = await link_to(pipeline, run)
    async with visit(pipeline) as (page, tab):
        tab.expect_failed_requests("404")
        for query, message in {
            f"{link}&task=nope": "no task with the id “nope”",
            f"{link}/tasks": "is not a uid",
            "?run=..": "is not a uid",
            "?cluster=west": "No cluster named west",
            "?namspace=ml": "“namspace”, which means nothing here",
            "run/typo": "There is nothing at this address",
            "?view=reprot": "no view “reprot”",
            f"{link}&cluster=west": f"is in cluster {pipeline.cluster}, not in 'west'",
        }.items():
            await page.goto(f"{pipeline.api_url}/{query}")
            await expect(page.locator("body")).to_contain_text(message)
        await page.get_by_role("link", name="Look in every cluster").click()
        await expect(page.locator("h1")).to_have_text(run.name)
        for path in (run.uid, f"{run.uid}/", f"{run.uid}/tasks"):
            await page.goto(f"{pipeline.api_url}/runs/{path}")
            await expect(page.locator("h1")).to_have_text(run.name)
