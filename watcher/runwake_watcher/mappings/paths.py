"""Follows a JMESPath expression through an OpenAPI schema, to find the fields that it lacks.

JMESPath itself takes a misspelt field for an absent one. Where a schema says nothing, or an
expression makes values of its own, nothing is called missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

Schema = dict[str, Any]
ANYTHING: Schema = {}
TEXT: Schema = {"type": "string"}
OUTLINE_DEPTH = 20
OPEN = "x-kubernetes-preserve-unknown-fields"


@dataclass(frozen=True)
class Missing:
    name: str
    nearest: str | None
    at_top: bool


@dataclass
class Trace:
    """`unchecked` says that the expression went where the schema allows any field."""

    root: Schema
    named: dict[str, Schema] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)
    unchecked: bool = False

    def follow(self, node: dict[str, Any], at: Schema) -> Schema:
        """The schema of what this node of the syntax tree gives."""
        children = node["children"]
        match node["type"]:
            case "field":
                return self._field(at, node["value"])
            case "subexpression" | "index_expression" | "pipe":
                for child in children:
                    at = self.follow(child, at)
                return at
            case "identity" | "current" | "slice":
                return at
            case "index":
                return self._item(at)
            case "projection" | "filter_projection":
                item = self._item(self.follow(children[0], at))
                for condition in children[2:]:
                    self.follow(condition, item)
                return {"type": "array", "items": self.follow(children[1], item)}
            case "flatten":
                outer = self.follow(children[0], at)
                inner = self._item(outer)
                return inner if inner.get("type") == "array" else outer
            case "value_projection":
                values = self.follow(children[0], at).get("additionalProperties")
                return {"type": "array", "items": self.follow(children[1], self._resolved(values))}
            case "function_expression":
                return self._call(node["value"], children, at)
        for child in children:
            self.follow(child, at)
        return ANYTHING

    def _call(self, function: str, arguments: list[dict[str, Any]], at: Schema) -> Schema:
        """An argument such as `&time` is applied to each item of the list beside it."""
        given = [self.follow(each, at) for each in arguments if each["type"] != "expref"]
        first = given[0] if given else ANYTHING
        for each in arguments:
            if each["type"] == "expref":
                self.follow(each, self._item(first))
        if function in ("max_by", "min_by"):
            return self._item(first)
        return first if function in ("sort_by", "reverse") else ANYTHING

    def _field(self, at: Schema, name: str) -> Schema:
        fields = at.get("properties", {})
        if name in fields:
            return self._resolved(fields[name])
        if values := at.get("additionalProperties"):
            return self._resolved(values)
        if at.get(OPEN) or (at.get("type", "object") == "object" and "properties" not in at):
            self.unchecked = True
        else:
            nearest = next(iter(get_close_matches(name, fields, n=1)), None)
            self.missing.append(Missing(name, nearest, at is self.root))
        return ANYTHING

    def _item(self, of: Schema) -> Schema:
        return self._resolved(of.get("items"))

    def _resolved(self, schema: Any) -> Schema:
        """The API server wraps a reference in `allOf`."""
        if not isinstance(schema, dict):
            return ANYTHING
        reference = (schema.get("allOf") or [schema])[0].get("$ref")
        return self.named.get(reference.rpartition("/")[2], ANYTHING) if reference else schema


def outline(values: Sequence[Any], depth: int = OUTLINE_DEPTH) -> Schema:
    """A schema of just the fields that these values have between them."""
    objects = [each for each in values if isinstance(each, dict)]
    lists = [each for each in values if isinstance(each, list)]
    if not depth or (objects and lists):
        return ANYTHING
    if objects:
        fields: dict[str, list[Any]] = {}
        for name, value in (pair for each in objects for pair in each.items()):
            fields.setdefault(name, []).append(value)
        properties = {name: outline(found, depth - 1) for name, found in fields.items()}
        return {"type": "object", "properties": properties}
    if lists:
        return {"type": "array", "items": outline([v for each in lists for v in each], depth - 1)}
    return TEXT if any(each is not None for each in values) else ANYTHING
