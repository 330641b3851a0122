"""`python -m benchmarks`: runs the chosen rows, and fails if any leaves a wrong state."""

import argparse
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks import report
from benchmarks.bench import ROOT, Bench
from benchmarks.results import Outcome, WrongStateError
from benchmarks.rows import ON_REQUEST, ROWS
from runwake.local import Addresses, ServerError, Stack
from runwake.local.services import interrupt_on_termination
from runwake_runtime.errors import UserError

RESULTS = Path(__file__).with_name("results")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure runwake beside its peers.",
        epilog=f"Rows: {', '.join(ROWS)}. By default, all but {' and '.join(ON_REQUEST)}.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row, a family such as pods, or all")
    add("--scale", type=float, default=1, help="multiplies every size; default: 1")
    add("--rounds", type=int, default=3, help="default: 3")
    add("--stack", type=Path, metavar="DIR", help="use the stack of `runwake local up --dir DIR`")
    add("--profile", choices=["cprofile", "py-spy"], help="save profiles, and no results")
    add("--output", type=Path, metavar="DIR", help="default: benchmarks/results, at scale 1 only")
    options = parser.parse_args()
    if not (0 < options.scale < float("inf") and options.rounds > 0):
        parser.error("--scale and --rounds must be above zero")
    if sys.platform != "linux":
        parser.error("the benchmarks read CPU and memory as Linux reports them")
    if options.profile == "py-spy" and not shutil.which("py-spy"):
        parser.error("py-spy is not on the PATH")
    families = [
        [row for row in ROWS if name == "all" or f"{row}-".startswith(f"{name}-")]
        for name in options.rows
    ]
    if not all(families):
        parser.error(f"no row is named {options.rows[families.index([])]!r}; see --help")
    usual = [row for row in ROWS if row not in ON_REQUEST]
    options.rows = [row for family in families for row in family] or usual
    return options


def main() -> int:
    options, outcomes = parse(), {}
    output = options.output or (RESULTS if options.scale == 1 else None)
    interrupt_on_termination()
    # A new topic has no leader for a moment, and aiokafka warns of each retry.
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    # The services are measured with their default settings.
    for key in [key for key in os.environ if re.match("RUNWAKE_(?!CACHE_DIR)", key)]:
        del os.environ[key]
    with _stack(options.stack) as stack:
        for name in options.rows:
            print(f"Measuring {name}", file=sys.stderr)
            outcomes[name] = _measure(name, stack, options)
            print(f"  took {outcomes[name].seconds} s", file=sys.stderr)
            if output and not options.profile:
                report.save(output, list(ROWS), name, outcomes[name])
    print(report.table(outcomes))
    return any(outcome.problem for outcome in outcomes.values())


@contextmanager
def _stack(running: Path | None) -> Iterator[Addresses]:
    if running:
        yield Stack.attach(running)
        return
    with tempfile.TemporaryDirectory(prefix="runwake-bench-") as directory:
        # Under root, PostgreSQL runs as nobody.
        Path(directory).chmod(0o711)
        with Stack(Path(directory) / "stack") as stack:
            yield stack


def _measure(name: str, stack: Addresses, options: argparse.Namespace) -> Outcome:
    began, figures, problem = time.monotonic(), [], None
    profiles = (options.output or RESULTS) / "profiles" / name
    with tempfile.TemporaryDirectory(prefix="runwake-bench-") as scratch:
        bench = Bench(
            stack, Path(scratch), options.scale, options.rounds, options.profile, profiles
        )
        try:
            figures = ROWS[name](bench)
        except (WrongStateError, ServerError, subprocess.CalledProcessError) as error:
            problem = str(error)
    if options.profile:
        print(f"  profiles are in {profiles}", file=sys.stderr)
    return Outcome(
        figures=figures,
        problem=problem,
        scale=options.scale,
        seconds=round(time.monotonic() - began),
        measured_at=f"{datetime.now(UTC):%Y-%m-%d}",
        commit=subprocess.getoutput("git describe --always --dirty")
        if (ROOT / ".git").exists()
        else "",
        hardware=_hardware(),
    )


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UserError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
