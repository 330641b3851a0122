"""Why a file is not YAML. A parser's own text would quote the file, credentials included."""

import json

import yaml

# What pasting leaves behind. The first two can't be seen, and parsers name none of them.
LEFTOVERS = {
    "\u00a0": "has a no-break space",
    "\t": "has a tab",
    "```": "has a Markdown fence",
}


def yaml_fault(file: object, content: bytes, error: yaml.YAMLError) -> str:
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return f"{file}: not UTF-8 text, nor UTF-16 with a byte order mark"
    lines = content.decode(json.detect_encoding(content), "replace").split("\n")
    last = error.problem_mark.line + 1
    # A parser may notice only on the next line.
    notes = (
        f" (line {number} {note})"
        for number in (last, last - 1)
        for leftover, note in LEFTOVERS.items()
        if leftover in "".join(lines[number - 1 : number])
    )
    return f"{file}, line {last}: {error.problem}{next(notes, '')}"
