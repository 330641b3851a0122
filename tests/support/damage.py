"""Seeded damage to JSON documents."""

import copy

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    2**31,
    2**70,
    1.5,
    "",
    "x",
    "a\0b",
    "é" * 5000,
    "0001-01-01T00:00:00+14:00",
    "9999-12-31T23:59:59-12:00",
    "9999-12-30T23:59:59Z",
    "2027-01-01T00:00:00",
    [],
    [None],
    ["x"],
    {},
    {"a\0": {}},
]


def damaged(document, random, spare=()):
    """A copy in which a few values are missing or odd. Keys in `spare` are left alone."""
    document = copy.deepcopy(document)
    for _ in range(random.randint(1, 3)):
        if places := list(_places(document, spare)):
            holder, key = random.choice(places)
            if random.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    return document


def _places(value, spare):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            if key not in spare:
                yield value, key
                yield from _places(value[key], spare)
