"""Results as JSON, a Markdown table and a chart. A row that is run again replaces only itself."""

import math
from html import escape
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.results import Figure, Outcome

_VERDICTS = {True: "yes", False: "**no**", None: ""}
_COLOURS = {True: "#2b8a3e", False: "#c92a2a"}
_AXIS, _PIXELS_PER_DOUBLING, _DOUBLINGS, _LINE = 690, 36, 4, 22


def save(directory: Path, order: list[str], name: str, outcome: Outcome) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "results.json"
    known = msgspec.json.decode(path.read_bytes(), type=dict[str, Outcome]) if path.exists() else {}
    known[name] = outcome
    outcomes = {each: known[each] for each in order if each in known}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(outcomes), indent=1) + b"\n")
    (directory / "results.md").write_text(table(outcomes), encoding="utf-8")
    (directory / "results.svg").write_text(chart(outcomes), encoding="utf-8")


def table(outcomes: dict[str, Outcome]) -> str:
    lines = ["| Row | runwake | Beside | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
    notes = []
    for name, outcome in outcomes.items():
        if outcome.problem:
            lines.append(f"| {name} | does not count: {outcome.problem} | | | | **no** |")
        for figure in outcome.figures:
            scale = "" if outcome.scale == 1 else f" (at scale {outcome.scale:g})"
            lines.append(f"| {figure.title}{scale} | {' | '.join(_cells(figure))} |")
            if figure.note:
                notes.append(f"- {figure.title}: {figure.note}")
    machines = "; ".join(sorted({outcome.hardware for outcome in outcomes.values()}))
    legend = f"Medians, with the lowest and highest round in brackets. Measured on {machines}."
    return "\n".join([*lines, "", legend, "", *notes, ""])


def _cells(figure: Figure) -> list[str]:
    unit = "x" if figure.peer else f" {figure.unit}"
    return [
        f"{_spread(figure.samples)} {figure.unit}",
        f"{figure.peer}: {_spread(figure.peer_samples)}" if figure.peer else "",
        f"{_number(figure.judged)}x" if figure.peer else "",
        f"{figure.target[0]} {figure.target[1]:g}{unit}" if figure.target else "",
        _VERDICTS[figure.met],
    ]


def _spread(samples: list[float]) -> str:
    spread = f" ({_number(min(samples))} to {_number(max(samples))})" if samples[1:] else ""
    return _number(median(samples)) + spread


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def chart(outcomes: dict[str, Outcome]) -> str:
    """For each figure with a peer and a target, how many times better runwake is, on a log axis."""
    figures = [f for each in outcomes.values() for f in each.figures if f.peer and f.target]
    height, parts = _LINE * (len(figures) + 2), []
    for row, figure in enumerate(figures, 2):
        comparison, target = figure.target
        power, y = (1 if comparison == "at least" else -1), row * _LINE
        better = figure.judged**power
        end, goal = _position(better), _position(target**power)
        parts += [
            f'<text x="8" y="{y}">{escape(figure.title)}, beside {escape(figure.peer)}</text>',
            f'<path d="M{_AXIS} {y - 4}H{end}" stroke="{_COLOURS[figure.met]}" stroke-width="12"/>',
            f'<path d="M{goal} {y - 13}v18" stroke="#000" stroke-width="2"/>',
            f'<text x="{max(end, goal, _AXIS) + 6}" y="{y}">{_number(better)}x</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 {height}" '
            'font-family="sans-serif" font-size="12">',
            f'<rect width="940" height="{height}" fill="#fff"/>',
            '<text x="8" y="18" font-weight="bold">Times better than the peer, on a log scale. '
            "The black mark is the target.</text>",
            f'<path d="M{_AXIS} 26V{height}" stroke="#888"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _position(times: float) -> int:
    doublings = min(max(math.log2(times), -_DOUBLINGS / 2), _DOUBLINGS + 1)
    return round(_AXIS + doublings * _PIXELS_PER_DOUBLING)
