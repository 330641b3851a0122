"""The list on a bad day: more runs and findings than fit on a page, at known times."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from runwake_schemas import decode_event
from tests.support.page import (
    IN_A_BROWSER,
    chip,
    region,
    run_names,
    showing,
)
from tests.support.plots import START, Plot, waiting
from tests.support.services import run_cli

pytestmark = IN_A_BROWSER

NOW = datetime.now(UTC).replace(microsecond=0)
# Where it is about noon, so that no test meets midnight, and which is not UTC.
ZONE = f"Etc/GMT{NOW.hour - 12 or -1:+}"
MIDNIGHT = NOW.astimezone(ZoneInfo(ZONE)).replace(hour=0, minute=0, second=0)
HOURS = {"long-ago": -24.1, "last-night": -23.9, "at-dawn": 0.1, "at-ten": 9.9}
STUCK, HEALTHY = 110, 135


def crowd():
    """Stuck Jobs, then enough Workflows to push them off the first pages."""
    plot = Plot()

    def add(kind, name, time, namespace="ml", **fields):
        plot.now = (time - START).total_seconds()
        return plot.add(kind, name, metadata={"namespace": namespace}, **fields)

    def add_stuck(name, time, namespace):
        job = add("Job", name, time, namespace, status={"active": 1})
        broken = waiting("main", "InvalidImageName")
        plot.pod(job, f"{name}-pod", broken, metadata={"namespace": namespace})

    done = {"status": {"phase": "Succeeded"}}
    for name, hours in HOURS.items():
        add("Workflow", name, MIDNIGHT + timedelta(hours=hours), "times", **done)
    began = NOW - timedelta(minutes=30)
    add_stuck("stuck-0", began, "ads")
    for number in range(STUCK):
        add_stuck(f"stuck-{number}", began + timedelta(seconds=1 + number), "ml")
    for number in range(HEALTHY):
        add("Workflow", f"fine-{number}", began + timedelta(seconds=200 + number), **done)
    add("Workflow", "ageing", began, "ageing", **done)
    return map(decode_event, plot.records())


@pytest.fixture(scope="module")
def site(stack):
    with showing(stack, crowd()) as crowded:
        yield crowded


def findings(page):
    return region(page, "Findings")


async def test_a_day_begins_at_the_readers_midnight_and_the_time_is_shown(site, visit):
    async with visit(site, "?namespace=times", timezone_id=ZONE) as (page, tab):
        field, understood = page.get_by_label("Created since"), page.locator("[data-time=since]")
        for text, hours in {"today": 0, "yesterday": -24, "09:00": 9}.items():
            await field.fill(text)
            await field.press("Enter")
            meant = MIDNIGHT + timedelta(hours=hours)
            await expect(understood).to_contain_text(f"{meant:%Y-%m-%d %H:%M:%S}")
            later = [name for name in reversed(HOURS) if HOURS[name] > hours]
            await expect(run_names(page)).to_have_text(later)
        tab.expect_failed_requests("400")
        await field.fill("soonish")
        await field.press("Enter")
        await expect(page.get_by_role("main")).to_contain_text("'soonish' is not a time")
        await expect(understood).to_have_text("not understood")
    async with visit(site, "?view=report&since=09:00", timezone_id="Europe/Berlin") as (page, _):
        await expect(page.locator("[data-time=since]")).to_contain_text("09:00:00 GMT+")

    env = {"RUNWAKE_API_URL": site.api_url, "TZ": ZONE}
    listed = run_cli("runs", "list", "-n", "times", "--since", "today", "-o", "json", env=env)
    assert [run["name"] for run in json.loads(listed.stdout)["items"]] == ["at-ten", "at-dawn"]
    yesterday = site.get("/api/v1/time", text="yesterday", zone=ZONE)["time"]
    assert datetime.fromisoformat(yesterday) == MIDNIGHT - timedelta(days=1)


@pytest.mark.parametrize("query", ["", "&since=2h", "&engine=Job", "&search=stuck"])
async def test_no_finding_is_hidden_by_a_filter_or_a_page(site, visit, query):
    async with visit(site, f"?namespace=ml{query}") as (page, _):
        await expect(findings(page).get_by_role("heading")).to_have_text(f"{STUCK} findings")
        await expect(findings(page)).to_contain_text("1 more outside the filters")
        subjects = findings(page).locator(".subject")
        first = await subjects.all_text_contents()
        await findings(page).get_by_text(f"{STUCK - 3} more").click()
        await findings(page).get_by_role("button", name="Next findings").click()
        await expect(subjects).to_have_count(STUCK - 100)
        assert len({*first, *await subjects.all_text_contents()}) == STUCK


async def test_every_stuck_run_is_marked_and_a_filter_admits_what_it_leaves_out(site, visit):
    async with visit(site, "?engine=job") as (page, _):
        await expect(run_names(page).first).to_have_text(f"stuck-{STUCK - 1}")
        await expect(page.locator(".runs .warning")).to_have_text(["stuck"] * 50)
        for namespace in ("ads", "ml"):
            await expect(findings(page)).to_contain_text(f"{namespace} / stuck-0:")
        await page.goto(f"{site.api_url}/?engine=Argo")
        await expect(run_names(page).first).to_have_text(f"fine-{HEALTHY - 1}")
        await findings(page).get_by_role("link", name=f"{STUCK + 1} more outside").click()
        await expect(findings(page).get_by_role("heading")).to_have_text(f"{STUCK + 1} findings")


async def test_counts_follow_the_rows_as_a_run_ages_out(site, visit):
    async with visit(site, "?namespace=ageing&since=2h") as (page, _):
        await expect(chip(page, "all")).to_have_text("all 1")
        site.query("UPDATE runs SET created_at = now() - interval '3 h' WHERE name = 'ageing'")
        await expect(run_names(page)).to_have_count(0)
        await expect(chip(page, "all")).to_have_text("all 0")


async def test_the_start_of_a_uid_finds_its_run_and_keeps_its_counts_under_a_state(site, visit):
    site.query("UPDATE runs SET uid = '7f3a9c52-0d36' WHERE name = 'long-ago'")
    async with visit(site, "?search=7F3A9") as (page, _):
        await expect(run_names(page)).to_have_text(["long-ago"])
        await chip(page, "failed").click()
        await expect(page.get_by_text("No run matches")).to_be_visible()
        await page.reload()
        await expect(chip(page, "succeeded")).to_contain_text("succeeded 1")


async def test_a_page_opens_at_its_top_leads_back_and_keeps_the_place(site, visit):
    def newest_on(number):
        return f"fine-{HEALTHY - 1 - 50 * number}"

    async with visit(site, "?namespace=ml") as (page, _):
        for number in (1, 2):
            await page.get_by_role("link", name="Older runs").click()
            await expect(run_names(page).first).to_have_text(newest_on(number))
            await expect(run_names(page).first).to_be_in_viewport()

        await expect(findings(page)).to_be_visible()
        row = run_names(page).nth(40)
        await row.click()
        await expect(region(page, "Cause")).to_be_visible()
        for come_back in (page.go_back, page.reload):
            await come_back()
            await expect(findings(page)).to_be_visible()
            await expect(row).to_be_in_viewport()

        for number in (1, 0):
            await page.get_by_role("link", name="Newer runs").click()
            await expect(run_names(page).first).to_have_text(newest_on(number))
