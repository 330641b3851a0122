"""Tables, JSON and CSV. Text from a cluster stays text in a terminal and in a spreadsheet."""

import contextlib
import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import typer

Format = Literal["table", "wide", "json", "csv"]
Output = Annotated[Format, typer.Option("--output", "-o", case_sensitive=False)]
TableOrJson = Annotated[
    Literal["table", "json"], typer.Option("--output", "-o", case_sensitive=False)
]
TextOrJson = Annotated[
    Literal["text", "json"], typer.Option("--output", "-o", case_sensitive=False)
]

COLOURS = {
    "succeeded": "green",
    "running": "cyan",
    "failed": "red",
    "stale": "red",
    "terminated": "magenta",
    "suspended": "yellow",
    "untracked": "yellow",
}
BYTE_RESOURCES = ("memory", "ephemeral-storage")
# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Column:
    """`value` is an item's key, or a function of the item. A table passes it through `show`.

    CSV has every column, with the values as they are, under `key` if there is one. A table
    leaves out a `sparse` column that none of its first items fills, and any that is `csv_only`.
    """

    header: str
    value: str | Callable[[dict[str, Any]], Any]
    wide: bool = False
    show: Callable[[Any], str] | None = None
    sparse: bool = False
    csv_only: bool = False

    @property
    def key(self) -> str:
        return self.value if isinstance(self.value, str) else self.header.lower().replace(" ", "_")

    def of(self, item: dict[str, Any]) -> Any:
        return item[self.value] if isinstance(self.value, str) else self.value(item)

    def cell(self, item: dict[str, Any]) -> str:
        value = self.of(item)
        if value is None or value == "":
            return "-"
        return plain(self.show(value) if self.show else value)


class Printer:
    """Prints items in batches under one header, as --watch needs."""

    def __init__(self, columns: Sequence[Column], output: Format) -> None:
        self._output = output
        shown = [each for each in columns if output == "csv" or not each.csv_only]
        self._columns = [each for each in shown if output != "table" or not each.wide]
        self._widths: list[int] = []
        if output == "csv":
            _write_csv(column.key for column in columns)

    def print(self, items: Iterable[dict[str, Any]]) -> int:
        """JSON comes as one item a line. Returns how many there were."""
        if self._output in ("table", "wide"):
            items = list(items)
            if items and not self._widths:
                self._columns = [
                    each for each in self._columns if not each.sparse or any(map(each.of, items))
                ]
            return self._table([[each.cell(item) for each in self._columns] for item in items])
        count = 0
        for item in items:
            count += 1
            if self._output == "json":
                print(json.dumps(item))
            else:
                _write_csv(column.of(item) for column in self._columns)
        sys.stdout.flush()
        return count

    def _table(self, rows: list[list[str]]) -> int:
        from rich.cells import cell_len

        if not rows:
            return 0
        headers = [column.header for column in self._columns]
        lines = rows if self._widths else [headers, *rows]
        widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
        self._widths = list(map(max, widths, self._widths or widths))
        for line in lines:
            cells = (
                (coloured(cell) if header == "STATE" else cell) + " " * (width - cell_len(cell))
                for header, cell, width in zip(headers, line, self._widths, strict=True)
            )
            print("   ".join(cells).rstrip())
        sys.stdout.flush()
        return len(rows)


def print_items(
    items: Iterable[dict[str, Any]], columns: Sequence[Column], output: Format, empty: str
) -> None:
    """JSON comes as {"items": [...]}. An empty table is only the line `empty`, on stderr."""
    if output == "json":
        print_json({"items": list(items)})
    elif not Printer(columns, output).print(items) and output != "csv":
        print(empty, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def warn(text: str) -> None:
    print(f"runwake: {plain(text)}", file=sys.stderr)


def plain(value: object) -> str:
    """One line, in which whatever a terminal would obey is shown as an escape."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def coloured(state: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if wanted and state in COLOURS and os.environ.get("TERM") != "dumb":
        return typer.style(state, fg=COLOURS[state])
    return state


def seconds_between(start: str | None, end: str | None = None) -> int | None:
    """With no end, until now."""
    if start is None:
        return None
    until = datetime.fromisoformat(end) if end else datetime.now(UTC)
    return max(0, round((until - datetime.fromisoformat(start)).total_seconds()))


def span(seconds: int) -> str:
    """The two largest units, as kubectl has them: 45s, 3m20s, 5h, 2d4h."""
    parts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "m": seconds // 60 % 60}
    units = [*parts.items(), ("s", seconds % 60)]
    first = next((index for index, (_, count) in enumerate(units) if count), 3)
    return "".join(f"{count}{unit}" for unit, count in units[first : first + 2] if count) or "0s"


def pairs(values: dict[str, Any] | None) -> str | None:
    return None if values is None else ",".join(f"{key}={value}" for key, value in values.items())


def resource_hours(hours: dict[str, float]) -> str:
    """Such as `12.0 cpu, 48.0 GiB memory`."""
    scaled = (
        (amount / 2**30, f"GiB {name}") if name in BYTE_RESOURCES else (amount, name)
        for name, amount in hours.items()
    )
    return ", ".join(f"{amount:,.{3 if amount < 1 else 1}f} {name}" for amount, name in scaled)


def age(time: str) -> str:
    return span(seconds_between(time) or 0)


def local_time(time: str) -> str:
    moment = datetime.fromisoformat(time)
    # The calendar's first and last days may not exist in this zone.
    return f"{moment.astimezone() if 1 < moment.year < 9999 else moment:%Y-%m-%d %H:%M:%S %Z}"


def in_local_time(sentence: str) -> str:
    """The processor words its times in UTC."""

    def local(found: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            return local_time(f"{found[1]}Z")
        return found[0]

    return re.sub(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC", local, sentence)


def _write_csv(values: Iterable[object]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerow(map(csv_cell, values))


def csv_cell(value: object) -> str:
    text = "" if value is None else plain(value)
    is_formula = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
