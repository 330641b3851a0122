"""One case of the fuzzer. The same number and seeds always give the same objects."""

import json
from random import Random

from runwake.simulation.objects import argo
from tests.fuzz.judging import judge
from tests.support.caps import capped
from tests.support.damage import OBJECT_BYTES, damaged, distorted

SECRETS = ("Plant3d", "Hidd3n")
# The dot and the slash are where an engine splits a name.
PLANTED = [
    form.format(".".join(SECRETS), "/".join(SECRETS))
    for form in ("run --token={0} now", "a.b(0:https://me:{1}@host/path)")
]


def run_case(groups, number, most):
    """`most` bounds how often a part of an object is repeated."""
    random = Random(number)
    kinds = sorted(groups)
    # Every kind gets its turn, and half of the cases go to those with the most to read.
    nested = [kind for kind in kinds if kind[0].endswith(("/Workflow", "/FlyteWorkflow"))]
    pool = nested if number % 2 else kinds
    body, owner = random.choice(groups[pool[number // 2 % len(pool)]])
    versions = [owner] if owner else []
    with capped():
        first, second = (_mutated(body, random, most) for _ in range(2))
        versions += [random.choice([body, first]), second]
        return judge(*map(_unversioned, versions), secrets=SECRETS)


def _mutated(original, random, most):
    body = dict(original)
    for _ in range(random.randint(1, 5)):
        # Most of a body is its spec, of which little is read.
        part = random.choice(["metadata", "status", "status", "status", random.choice(list(body))])
        if isinstance(body.get(part), dict):
            if random.random() < 0.4:
                changed = damaged(body[part], random)
            else:
                changed = distorted(body[part], random, PLANTED, most)
            if len(json.dumps(changed)) < OBJECT_BYTES:
                body[part] = changed
    # The API server vouches for these.
    identity = {key: original["metadata"].get(key, "") for key in ("uid", "name", "namespace")}
    body["metadata"] = body["metadata"] | identity
    has_nodes = body["kind"] == "Workflow" and "nodes" in body.get("status", {})
    if has_nodes and random.random() < 0.3:
        try:
            return argo.packed(body, "compressed")
        except TypeError:  # The encoder has limits on numbers and nesting.
            return body
    return body


def _unversioned(body):
    return body | {"metadata": body["metadata"] | {"resourceVersion": ""}}
