"""The short form of `make chaos`."""

import pytest

from tests.chaos.proof import Settings, prove

# One slow start for each server, and no freeze of a watcher past its Lease: those take too long.
DECK = (
    *[(how, who) for how in ("kill", "terminate") for who in ("watcher", "processor")],
    *[(how, who) for how in ("cut", "stall") for who in ("kafka", "postgres", "apiserver")],
    ("pause", "watcher"),
    ("freeze", "processor"),
    ("restart", "kafka"),
    ("crash", "postgres"),
    ("expire", "apiserver"),
    ("restore", "postgres"),
)


@pytest.mark.timeout(600)
def test_the_record_matches_what_happened_under_faults(tmp_path):
    settings = Settings(
        seed=143,
        runs=90,
        faults=len(DECK),
        interval=1.7,
        deck=DECK,
        longest_stall=8,
        losses=("all topics",),
    )
    report = prove(settings, tmp_path)
    assert not report.problems, f"{report}\nThe logs are in {tmp_path}"
    assert len(report.faults) == len(DECK)
    assert report.figures["inferred deletions"] > 0
    assert report.counts["runs", "exact"] > settings.runs / 2
