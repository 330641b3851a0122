"""Checks a record as a reader in another language would: by the published schema and the SDK."""

import json
from functools import cache
from pathlib import Path

from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka_event
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[2]


@cache
def validator(name):
    schema = json.loads((ROOT / "schemas" / "json" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def check_record(name, headers, key, value):
    """`name` is "event", "change" or "finding". Returns the SDK's reading."""
    document = json.loads(value)
    validator(name).validate(document)
    event = from_kafka_event(KafkaMessage(dict(headers), key, value))
    assert (event.get_id(), event.get_data()) == (document["id"], document.get("data"))
    return event
