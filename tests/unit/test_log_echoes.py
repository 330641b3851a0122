"""An error that was reported as an outage does not come back as a traceback."""

import subprocess
import sys

SCRIPT = """
import asyncio
from aiokafka.errors import ProducerFenced
from runwake_runtime.logs import configure_logs

async def leave_unawaited():
    for error in (ProducerFenced(), ZeroDivisionError()):
        asyncio.get_running_loop().create_future().set_exception(error)

configure_logs()
asyncio.run(leave_unawaited())
"""


def test_only_kafkas_unawaited_errors_are_kept_out_of_the_log():
    logged = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stderr
    assert "ZeroDivisionError" in logged
    assert "ProducerFenced" not in logged
