"""A stock Firefox that can reach only loopback. Playwright needs commands that the ESR lacks."""

import os
import socket
from contextlib import contextmanager
from unittest.mock import patch

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

from runwake.local.install import CondaTools
from runwake.local.ports import LOOPBACK
from tests.support.browser import find_browser

DRIVER = CondaTools("geckodriver", ("geckodriver=0.37.1",))


@contextmanager
def firefox():
    """It looks up no name, and sends all but loopback to a proxy: a port of ours that refuses."""
    program, env = find_browser("RUNWAKE_TEST_FIREFOX", "firefox-esr")
    options = FirefoxOptions()
    options.binary_location = str(program)
    options.add_argument("--headless")
    # Given a driver, Selenium downloads nothing. With this variable, Firefox would sooner crash
    # than connect to another machine.
    env |= {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    service = FirefoxService(str(DRIVER.program("geckodriver")), env=env)
    with socket.socket() as refusing:
        refusing.bind((LOOPBACK, 0))
        for name, value in {
            "network.dns.disabled": True,
            "network.proxy.type": 1,
            "network.proxy.socks": LOOPBACK,
            "network.proxy.socks_port": refusing.getsockname()[1],
            "network.proxy.socks5_remote_dns": True,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
        }.items():
            options.set_preference(name, value)
        with patch.dict(os.environ, no_proxy="*"), Firefox(options, service) as browser:
            yield browser
