"""The report's view."""

import re

from playwright.async_api import expect

from runwake_schemas import decode_event
from tests.support.page import (
    IN_A_BROWSER,
    region,
    run_names,
    showing,
)
from tests.support.plots import at
from tests.support.workload import DAY, Workload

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
