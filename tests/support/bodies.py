"""The least that makes an object of each kind, for tests that fill in something odd."""

import base64
import json
from itertools import chain

import cramjam

from runwake.simulation.objects import meta, pods


def stored(kind, **fields):
    body = kind.named("ns", "run")
    return (
        body | fields | {"metadata": body["metadata"] | {"uid": "u"} | fields.get("metadata", {})}
    )


def workflow(nodes=None, **fields):
    return stored(meta.WORKFLOW, status={"phase": "Running", "nodes": nodes}, **fields)


def compressed(pieces):
    """Takes the JSON in pieces, so that the test itself never holds a huge one whole."""
    stream = cramjam.zstd.Compressor()
    for piece in pieces:
        stream.compress(piece.encode())
    packed = bytes(stream.finish())
    status = {"phase": "Running", "compressedNodes": base64.b64encode(packed).decode()}
    return stored(meta.WORKFLOW, status=status)


def many(count, body, stem="n", **others):
    """Compressed nodes that are alike, except that each has its number in place of #."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    nodes = (f',"{stem}{n}":{text.replace("#", str(n))}' for n in range(count))
    return compressed(chain([json.dumps({"root": {"type": "DAG"}} | others)[:-1]], nodes, "}"))


def flyte(statuses, **fields):
    return stored(meta.FLYTE_WORKFLOW, status={"phase": 1, "nodeStatus": statuses}, **fields)


def pod_of(owner, **fields):
    body = pods.pod(owner, "pod", pods.spec([pods.container("main")]), {}, {})
    return meta.merged(meta.merged(body, {"metadata": {"uid": "p"}}), fields)
