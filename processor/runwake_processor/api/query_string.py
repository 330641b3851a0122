"""A route takes only the parameters that it declares, so no typing mistake widens an answer."""

from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from litestar.connection import ASGIConnection
from litestar.exceptions import ValidationException
from litestar.handlers import BaseRouteHandler

LONGEST_QUERY = 8192
LONGEST_NAME = 64


def check_query(connection: ASGIConnection[Any, Any, Any, Any], route: BaseRouteHandler) -> None:
    query = connection.scope["query_string"]
    if len(query) > LONGEST_QUERY:
        raise ValidationException(f"the query may have at most {LONGEST_QUERY} bytes")
    if b"%00" in query or "\0" in connection.scope["path"]:
        raise ValidationException("a parameter holds a NUL character")
    repeatable = _declared(route, tuple(connection.path_params))
    for name in connection.query_params:
        if name not in repeatable:
            raise ValidationException(_unknown(name[:LONGEST_NAME], sorted(repeatable)))
        if not repeatable[name] and len(set(connection.query_params.getall(name))) > 1:
            raise ValidationException(f"the parameter {name!r} may be given only once")


@lru_cache(maxsize=256)
def _declared(route: BaseRouteHandler, in_path: tuple[str, ...]) -> dict[str, bool]:
    """Each parameter of the handler and its dependencies, and whether it may be repeated."""
    model = route.create_kwargs_model(dict[str, Any].fromkeys(in_path))  # type: ignore[arg-type]
    return {each.field_alias: each.is_sequence for each in model.expected_query_params}


def _unknown(name: str, known: list[str]) -> str:
    near = get_close_matches(name.lower(), known, n=1)
    hint = f"; did you mean {near[0]!r}?" if near else "."
    return f"unknown parameter {name!r}{hint} This route takes {', '.join(known) or 'none'}"
