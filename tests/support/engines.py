"""Runs an engine on plain dicts, decoded as the watcher decodes them."""

import msgspec

from runwake_watcher.decode.kubernetes_types import Metadata


def reading_of(engine, **fields):
    raw = msgspec.Raw(msgspec.json.encode({"metadata": {"name": "run"}} | fields))
    decoded = engine.decode(raw) if engine.decode else msgspec.json.decode(raw, type=engine.shape)
    return engine.read(decoded)


def run_of(engine, **fields):
    return reading_of(engine, **fields).run


def pod_metadata(**fields):
    return msgspec.convert(fields, Metadata)


def condition(kind, status="True", **fields):
    return {"type": kind, "status": status, **fields}
