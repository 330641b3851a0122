"""Runs the fuzzer for a while: `make fuzz ARGS="--minutes 10"`."""

import argparse
import random
import sys
import time
import traceback
from itertools import count
from pathlib import Path

from runwake_runtime.logs import configure_logs
from tests.fuzz.cases import run_case
from tests.fuzz.seeds import seeds
from tests.support.caps import OverrunError

MOST_REPEATS = 50_000

parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
parser.add_argument("--minutes", type=float, default=5, help="0 runs one case")
parser.add_argument("--case", type=int, default=random.randrange(10**9), help="the first one")
parser.add_argument("recordings", nargs="*", type=Path, help="more folders of watch streams")
options = parser.parse_args()

configure_logs("error")
groups, failed = seeds(*options.recordings), []
deadline = time.monotonic() + 60 * options.minutes
for number in count(options.case):
    try:
        run_case(groups, number, MOST_REPEATS)
    except (Exception, OverrunError):
        failed.append(number)
        print(f"repeat with --minutes 0 --case {number}\n{traceback.format_exc(-5)}", flush=True)
    if time.monotonic() > deadline:
        break
print(f"cases {options.case} to {number}: {number - options.case + 1} run, {len(failed)} failed")
sys.exit(bool(failed))
