"""The report's view."""

import re
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from playwright.async_api import expect

from runwake_schemas import decode_event
from tests.support.page import (
    IN_A_BROWSER,
    region,
    run_names,
    showing,
)
from tests.support.plots import at
from tests.support.workload import DAY, HOUR, Workload

pytestmark = IN_A_BROWSER


async def test_the_report_finds_the_slow_step_and_the_bad_node_and_leads_to_their_runs(
    stack, visit
):
    workload = Workload(seed=2, runs=600, days=28)
    with showing(stack, map(decode_event, workload.plot.records())) as site:
        query = f"?view=report&by=label:team&since={at(14 * DAY)}&until={at(28 * DAY)}"
        async with visit(site, query) as (page, _):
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


async def test_steps_and_nodes_of_a_very_busy_period_are_of_its_end_and_say_so(stack, visit):
    async def crowd(route):
        report = await (await route.fetch()).json()
        report["items"] = [item | {"runs": 4000} for item in report["items"]]
        await route.fulfill(json=report)

    workload = Workload(seed=2, runs=100, days=7)
    with showing(stack, map(decode_event, workload.plot.records())) as site:
        async with visit(site, f"?view=report&since={at(0)}&until={at(7 * DAY)}") as (page, tab):
            steps = region(page, "Steps that got slower")
            await expect(steps).not_to_contain_text("Loading")
            await expect(steps).not_to_contain_text("Only the last")

            await page.route(re.compile("report.*by=day"), crowd)
            await page.reload()
            await expect(steps).to_contain_text("Only the last 2d 12h, with the newest 10,000 runs")
            asked = parse_qs(urlsplit([url for url in tab.requests if "by=step" in url][-1]).query)
            assert [*map(datetime.fromisoformat, asked["since"])] == [
                datetime.fromisoformat(at(7 * DAY - 60 * HOUR))
            ]
