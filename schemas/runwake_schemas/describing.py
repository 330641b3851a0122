"""The contract for other languages, made from the types so that it can't drift from them.

`python -m runwake_schemas.describing schemas` rewrites the files.
"""

import argparse
import json
from pathlib import Path
from typing import Any, get_args

import msgspec

from runwake_schemas.changes import ChangeEvent
from runwake_schemas.codec import HEADERS
from runwake_schemas.events import Event
from runwake_schemas.findings import FindingEvent

CONTENT_TYPE = dict(HEADERS)["content-type"].decode()
TOPICS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "events": ("The log of what the watchers saw.", get_args(Event)),
    "changes": ("Each actionable change once, in order within its run.", (ChangeEvent,)),
    "findings": ("Each finding once when it is raised, and once when it clears.", (FindingEvent,)),
}
KEY = "The cluster's name, a slash, and a finding's id or a uid: the run's, if there is a run."


def documents() -> dict[str, bytes]:
    """The content of each file, by its path under schemas/."""
    return {
        "json/event.json": _json_schema(Event, "events"),
        "json/change.json": _json_schema(ChangeEvent, "changes"),
        "json/finding.json": _json_schema(FindingEvent, "findings"),
        "asyncapi.yaml": msgspec.yaml.encode(_asyncapi()),
    }


def _json_schema(record: Any, topic: str) -> bytes:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A record of runwake.{topic}",
        "description": TOPICS[topic][0],
        **msgspec.json.schema(record),
    }
    # OpenAPI's keyword, which strict validators refuse. Each `type` says the same.
    schema.pop("discriminator", None)
    return f"{json.dumps(schema, indent=2)}\n".encode()


def _asyncapi() -> dict[str, Any]:
    records = [record for _, kinds in TOPICS.values() for record in kinds]
    _, schemas = msgspec.json.schema_components(records, ref_template="#/components/schemas/{name}")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "runwake",
            "version": "1",
            "description": "CloudEvents 1.0 on Kafka. Read with isolation.level=read_committed.",
        },
        "defaultContentType": CONTENT_TYPE,
        "channels": {
            topic: {
                "address": f"{{prefix}}.{topic}",
                "description": meaning,
                "parameters": {"prefix": {"default": "runwake"}},
                "messages": {kind.__name__: _message(kind) for kind in kinds},
            }
            for topic, (meaning, kinds) in TOPICS.items()
        },
        "operations": {
            f"send{topic.title()}": {"action": "send", "channel": {"$ref": f"#/channels/{topic}"}}
            for topic in TOPICS
        },
        "components": {"schemas": schemas},
    }


def _message(kind: Any) -> dict[str, Any]:
    return {
        "name": kind.__struct_config__.tag,
        "headers": {"type": "object", "properties": {"content-type": {"const": CONTENT_TYPE}}},
        "payload": {"$ref": f"#/components/schemas/{kind.__name__}"},
        "bindings": {"kafka": {"key": {"type": "string", "description": KEY}}},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="schemas")
    folder = parser.parse_args().folder
    for name, content in documents().items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
