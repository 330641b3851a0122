"""The page on what real controllers wrote, each recording as a cluster of its own."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from runwake_schemas import decode_event
from tests.support.firefox import firefox
from tests.support.offline import EXPECTED, recording, records_of
from tests.support.page import (
    IN_A_BROWSER,
    OVERFLOW,
    PHONE,
    region,
    showing,
    tasks,
)
from tests.support.waiting import TIMEOUT

pytestmark = IN_A_BROWSER

SHOWN = [
    *list(EXPECTED)[::12],
    "argo/memoized-missing-claim",
    "argo/pending-pod-deleted",
    "flyte/image-pull-backoff",
    "job/indexed",
    "jobset/worker-oom-killed",
    "kubeflow/v2-succeeds",
    "trainer/worker-crash-loops",
]
BROKEN_WORDS = re.compile(r"undefined|NaN|\[object|Invalid Date|\bnull\b")


def cluster_of(name):
    return name.replace("/", "-")


@pytest.fixture(scope="module")
def site(stack):
    records = (records_of(recording(name), cluster_of(name)) for name in dict.fromkeys(SHOWN))
    with showing(stack, [decode_event(each) for log in records for each in log]) as recorded:
        yield recorded


def link(name, index=0):
    return f"?run={EXPECTED[name][index]['uid']}&cluster={cluster_of(name)}"


async def test_every_run_shows_its_state_and_its_tasks_in_whole_words(site, visit):
    async with visit(site, viewport=PHONE) as (page, _):
        for name in dict.fromkeys(SHOWN):
            run = EXPECTED[name][0]
            await page.goto(f"{site.api_url}/{link(name)}")
            await expect(page.locator(".title .badge")).to_contain_text(run["state"])
            await expect(page.locator(".loading:visible")).to_have_count(0)
            if "tasks" in run:
                await expect(tasks(page)).to_have_count(sum(run["tasks"].values()))
            if await tasks(page).count():
                await tasks(page).first.click()
                await expect(region(page, "Chosen task")).to_be_visible()
            assert not BROKEN_WORDS.findall(await page.get_by_role("main").inner_text()), name
            assert await page.evaluate(OVERFLOW) <= 0, name


async def test_nested_runs_are_one_story(site, visit):
    async with visit(site) as (page, _):
        await expect(page.locator(".runs")).to_contain_text("Nightly training (full)")
        await page.get_by_label("Cause").fill("out of memory")
        await page.keyboard.press("Enter")
        await expect(page.locator(".runs")).not_to_contain_text("Nightly training (full)")
        row = page.locator(".runs tr", has_text="jobset-worker-oom-killed")
        await expect(row).to_contain_text("ran out of memory")
        await row.get_by_role("link").click()
        await expect(region(page, "Child runs").locator("tbody tr")).to_have_count(3)
        await region(page, "Cause").get_by_role("link", name="Show task index-1").click()
        await expect(page.locator("h1")).to_have_text("train-worker-1")
        await expect(region(page, "Chosen task")).to_contain_text("in worker")


async def test_firefox_leads_from_a_search_to_the_attempt_that_failed(site):
    with firefox() as browser:

        def showing_text(selector, text):
            def find(_):
                found = browser.find_elements(By.CSS_SELECTOR, selector)
                return next((each for each in found if text in each.text), None)

            stale = [StaleElementReferenceException]
            return WebDriverWait(browser, TIMEOUT, 0.1, stale).until(find, f"{selector}: {text}")

        browser.get(f"{site.api_url}/?cluster=jobset-worker-oom-killed&since=2020-01-01")
        showing_text("#connection", "Live")
        showing_text("[data-time=since]", "2020-01-01 00:00:00")
        browser.find_element(By.NAME, "search").send_keys("train", Keys.ARROW_DOWN)
        showing_text(".runs a:focus", "train").send_keys(Keys.ENTER)
        showing_text(".cause a", "Show task index-1").click()
        showing_text(".task", "exit code 137 · in worker")
        showing_text(".history", "out of memory")
        assert browser.find_element(By.CSS_SELECTOR, ".rows .bar[data-state=failed]").is_displayed()


async def test_a_findings_times_are_in_the_readers_zone(site, visit):
    name = "argo/memoized-missing-claim"
    [finding] = site.get("/api/v1/findings", cluster=cluster_of(name), kind="stale_cache")["items"]
    went = datetime.fromisoformat(finding["evidence"]["went_at"]).astimezone(ZoneInfo("Asia/Tokyo"))
    async with visit(site, f"?cluster={cluster_of(name)}", timezone_id="Asia/Tokyo") as (page, _):
        await expect(region(page, "Findings")).to_contain_text(f"{went:%H:%M:%S}. Run first made")
        await expect(region(page, "Findings")).not_to_contain_text("UTC")


async def test_history_says_each_thing_once_and_a_killed_pod_got_past_nothing(site, visit):
    async with visit(site, link("argo/pending-pod-deleted"), viewport=PHONE) as (page, _):
        history = region(page, "History")
        await expect(history.get_by_text("its pod ended while blocked")).to_have_count(1)
        await expect(history.get_by_text("no longer blocked")).to_have_count(1)
        await expect(history).to_contain_text("blocked: node selector")
        await expect(history).not_to_contain_text("· node selector")
        details = await page.get_by_role("heading", name="Details").bounding_box()
        assert details["y"] < (await history.bounding_box())["y"]

        await page.goto(f"{site.api_url}/{link('job/indexed')}")
        await expect(page.locator(".subtitle")).to_contain_text("· Job")
