"""Opening the web page, and finding its parts as a reader would."""

import re
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from tests.support.browser import Visit
from tests.support.findings import recorded
from tests.support.log import Log
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.waiting import TIMEOUT

# The first test may have to install the browser.
IN_A_BROWSER = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]
PHONE = {"width": 360, "height": 640}
OVERFLOW = "() => document.documentElement.scrollWidth - innerWidth"
WATCHING = '[{"resource": "pods", "status": "watching"}]'

expect.set_options(timeout=TIMEOUT * 1000)


@asynccontextmanager
async def visiting(browser, pipeline, query="", processor=None, **options):
    origin = f"{(processor or pipeline.processor).url}/"
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(TIMEOUT * 1000)
        tab = Visit(await context.new_page())
        await tab.page.goto(origin + query)
        yield tab.page, tab
        assert tab.unexpected_errors() == []
        assert [url for url in tab.requests if not url.startswith(origin)] == []


@contextmanager
def showing(stack, events):
    """A processor that has folded these events, and takes their clusters to be watched still."""
    with Pipeline(stack, start=False) as site:
        publish(Log(site).kafka, events)
        site.processor.start()
        caught_up(site)
        site.query(
            "INSERT INTO clusters (name, retired, reported_at, watches, facts) "
            "SELECT DISTINCT cluster, false, now() + interval '1 day', $1::jsonb, ''::bytea "
            "FROM runs",
            WATCHING,
        )
        yield site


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


def focus(page):
    return page.locator(":focus")
