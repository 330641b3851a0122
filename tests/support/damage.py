"""Seeded damage to JSON documents."""

import json

# The largest request that the API server takes.
OBJECT_BYTES = 3 * 2**20
AWKWARD_PIECES = [*' .(/-\n\0"\\9é🙂', "(0)", "[0].", "kind: ", "://a:", "token=", "-driver"]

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
    document = _copy_of(document)
    for _ in range(random.randint(1, 3)):
        if places := list(_places(document, spare)):
            holder, key = random.choice(places)
            if random.random() < 0.2:
                del holder[key]
            else:
                holder[key] = _copy_of(random.choice(ODD_VALUES))
    return document


def _places(value, spare):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            if key not in spare:
                yield value, key
                yield from _places(value[key], spare)


def distorted(document, random, texts=(), most=2000):
    """A copy in which one part is repeated up to `most` times, nested, or put elsewhere.

    This finds what a wrong type can't: work that grows faster than the input, and cycles.
    """
    document = _copy_of(document)
    if not (places := list(_places(document, ()))):
        return document
    (holder, key), (other_holder, other_key) = random.choices(places, k=2)
    value, times = holder[key], round(most ** random.random())
    if isinstance(value, str):
        piece = random.choice(AWKWARD_PIECES) * times * random.choice([1, 50])
        cut = random.choice([0, len(value), random.randint(0, len(value))])
        stretched = value[:cut] + piece + value[cut:]
        holder[key] = random.choice([stretched, stretched, str(other_key), *texts])
    elif isinstance(value, int):
        holder[key] = random.choice([random.randrange(13), times, -times, 2**63 - 1, -(2**63)])
    elif value and isinstance(value, dict | list) and random.random() < 0.7:
        _multiply(value, times, random, texts)
    elif random.random() < 0.5:
        holder[key] = _copy_of(other_holder[other_key])
    else:
        for _ in range(min(times, 80)):
            holder[key] = {str(key)[:100]: holder[key]}
    return document


def _multiply(container, times, random, texts):
    key = random.choice(list(container) if isinstance(container, dict) else range(len(container)))
    item = random.choice([_copy_of(container[key]), {}])
    times = min(times, OBJECT_BYTES // len(json.dumps(item)))
    if isinstance(container, list):
        container += [item] * times
    else:
        stem = random.choice([key[:100], *texts])
        container |= {f"{stem} {number}": item for number in range(times)}


def _copy_of(value):
    return json.loads(json.dumps(value))
