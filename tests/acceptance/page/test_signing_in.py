"""Signing in with a token, and what the page says to somebody who may see nothing."""

import pytest
from playwright.async_api import expect

from runwake.simulation import ArgoRun
from tests.support.page import (
    IN_A_BROWSER,
    link_to,
    region,
)
from tests.support.services import Pipeline
from tests.support.stack import unique_name

pytestmark = IN_A_BROWSER

TOKEN = "a-token-for-the-page-tests"


@pytest.fixture(scope="module")
def guarded(stack):
    with Pipeline(stack, env={"RUNWAKE_API_TOKEN": TOKEN}, start=False) as site:
        site.processor.args += ["--auth-kubernetes", site.cluster]
        site.start()
        yield site


async def test_a_token_signs_in_to_a_deep_link_and_is_never_in_a_url(guarded, cluster, visit):
    run = await ArgoRun.create(cluster, guarded.namespace, unique_name("run"))
    link = await link_to(guarded, run)
    async with visit(guarded, link) as (page, tab):
        tab.expect_failed_requests("401")
        field = page.get_by_label("Token")
        await field.fill("not-the-right-token")
        await field.press("Enter")
        await expect(page.get_by_text("the token is not valid")).to_be_visible()
        await field.fill(TOKEN)
        await field.press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text(run.name)
        await expect(page.get_by_role("heading", level=1)).to_be_focused()

        await page.reload()
        await expect(page.locator("#connection")).to_contain_text("Live")
        await run.end()
        await expect(region(page, "Cause")).to_contain_text("The run succeeded.")

        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_text(run.name)).to_have_count(0)
        await page.reload()
        await expect(field).to_be_visible()
        assert [url for url in [*tab.requests, page.url] if TOKEN in url] == []


async def test_a_token_that_may_see_nothing_is_told_so(guarded, kube, visit):
    accounts = f"/api/v1/namespaces/{guarded.namespace}/serviceaccounts"
    kube.create(accounts, {"metadata": {"name": "nobody"}})
    token = kube.create(f"{accounts}/nobody/token", {"spec": {}})["status"]["token"]
    async with visit(guarded) as (page, tab):
        tab.expect_failed_requests("401")
        await page.get_by_label("Token").fill(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("main")).to_contain_text("You may see no namespace")
        await expect(page.locator("#connection")).not_to_contain_text("Live")
