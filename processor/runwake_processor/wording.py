"""Words that the summaries share."""

from datetime import UTC, datetime, timedelta

import humanize

from runwake_processor.findings.model import Row


def span(length: timedelta) -> str:
    return humanize.naturaldelta(length)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def waiting_ones(row: Row) -> str:
    """The subject of a sentence about pods that wait for the same thing, with its verb."""
    first = f"Task {row['task_name']}" if row["task_name"] else f"Pod {row['pod']}"
    others = row["pods"] - 1
    if others:
        return f"{first} and {others:,} other {'pod' if others == 1 else 'pods'} are"
    return f"{first} is"
