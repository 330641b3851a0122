"""A real Chromium that can reach only loopback, unpacked into the cache on first use."""

import os
import shutil
from contextlib import asynccontextmanager
from xml.sax.saxutils import escape

from playwright.async_api import Error, async_playwright

from tests.support.programs import DebianPackages, libraries_in

FONTS = "fonts-dejavu-core"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]


def find_browser(setting, *packages):
    """The program, which is named as the first package, and what it needs in its environment."""
    name = packages[0]
    if found := os.environ.get(setting) or shutil.which(name):
        return found, dict(os.environ)
    if not shutil.which("apt-get"):
        raise OSError(f"without apt-get, put {name} on PATH or name it in {setting}")
    prefix = DebianPackages(name, (*packages, FONTS)).install()
    # A browser can't lay out text without a font, and the machine may have none.
    fonts = prefix / "fonts.conf"
    place = escape(str(prefix))
    fonts.write_text(
        f"<fontconfig><dir>{place}/usr/share/fonts</dir>"
        f"<cachedir>{place}/font-cache</cachedir></fontconfig>"
    )
    env = {**os.environ, **libraries_in(prefix), "FONTCONFIG_FILE": str(fonts)}
    return prefix / "usr/lib" / name / name, env


@asynccontextmanager
async def chromium():
    program, env = find_browser("RUNWAKE_TEST_CHROMIUM", "chromium", "chromium-common")
    options = {"executable_path": program, "args": FLAGS, "env": env}
    async with async_playwright() as playwright:
        try:
            browser = await playwright.chromium.launch(
                chromium_sandbox=os.geteuid() != 0, **options
            )
        except Error as error:
            # Its sandbox needs user namespaces, which many containers withhold.
            if "sandbox" not in str(error).lower():
                raise
            browser = await playwright.chromium.launch(chromium_sandbox=False, **options)
        async with browser:
            yield browser


class Visit:
    """One tab, with what it asked for and what it complained of."""

    def __init__(self, page):
        self.page = page
        self.requests = []
        self.errors = []
        self.expected_errors = []
        self.loads = 0
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._on_console)
        page.on("load", self._on_load)

    def expect_failed_requests(self, *causes):
        """Chromium logs each request that fails, whatever the page does about it."""
        self.expected_errors += causes

    def unexpected_errors(self):
        return [
            error
            for error in self.errors
            if not (
                error.startswith("Failed to load resource")
                and any(cause in error for cause in self.expected_errors)
            )
        ]

    def _on_console(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _on_load(self, _):
        self.loads += 1
