"""Times what people use, as they use it: a command to its end, and the page until it shows all."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from playwright.async_api import Browser, Page

from benchmarks.bench import timed_command
from runwake.local.blocking import run_blocking
from tests.support.browser import chromium

PATIENCE_MS = 60_000
_APPEARANCE = """async ([selector, patience]) => {
  const end = performance.now() + patience;
  while (!document.querySelector(selector)) {
    if (performance.now() > end) throw new Error(`${selector} did not appear`);
    await new Promise(requestAnimationFrame);
  }
}"""

Samples = dict[str, list[float]]
"""Milliseconds, by the name of what was timed."""


class View(NamedTuple):
    """An address of the page. It has loaded once something matches the selector `shown`."""

    query: str
    shown: str


def time_commands(api_url: str, commands: Mapping[str, str], rounds: int) -> Samples:
    settings = {"RUNWAKE_API_URL": api_url}
    return {
        name: [1000 * timed_command(settings, *line.split())[0] for _ in range(rounds)]
        for name, line in commands.items()
    }


def time_views(api_url: str, views: Mapping[str, View], rounds: int) -> Samples:
    async def visit_all() -> Samples:
        async with chromium() as browser:
            return {
                name: [await _load(browser, api_url, view) for _ in range(rounds)]
                for name, view in views.items()
            }

    return run_blocking(visit_all())


async def _load(browser: Browser, api_url: str, view: View) -> float:
    async with await browser.new_context() as context:
        page = await context.new_page()
        began = time.perf_counter()
        await page.goto(f"{api_url}/{view.query}")
        await appearance_of(page, view.shown)
        return 1000 * (time.perf_counter() - began)


async def appearance_of(page: Page, selector: str) -> None:
    """Looks at every frame, where Playwright's own waiting would look ever more seldom."""
    await page.evaluate(_APPEARANCE, [selector, PATIENCE_MS])
