"""Keyset paging: a deep page costs what the first does, and new rows shift nothing."""

import base64
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from runwake_processor.query.observation import Observation, observations
from runwake_processor.query.reader import Reader
from runwake_runtime.errors import UserError

T = TypeVar("T")
K = TypeVar("K")


class Page(Struct, Generic[T]):
    """Pass `next` as `cursor` for the following page. `observations` says how fresh this is."""

    items: list[T]
    next: str | None
    observations: list[Observation]


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str | None = None

    def after(self, key: type[K]) -> K | None:
        """The sort key of the last item that the caller has."""
        if not self.cursor:
            return None
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self.cursor + "=="), type=key)
        except (ValueError, RecursionError) as error:
            raise UserError("cursor is not the `next` of this list") from error

    async def read(
        self, reader: Reader, view: type[T], key: type[Struct], query: str, /, **parameters: object
    ) -> Page[T]:
        """`key` names the sort columns. The query gets each as `:after_NAME`, and `:limit`."""
        after = self.after(key)
        last = asdict(after) if after else dict.fromkeys(key.__struct_fields__)
        parameters |= {f"after_{name}": value for name, value in last.items()}
        rows = await reader.documents(query, limit=self.limit + 1, **parameters)
        namespace = parameters.get("namespace")
        more, rows = len(rows) > self.limit, rows[: self.limit]
        return Page(
            [msgspec.json.decode(row, type=view) for row in rows],
            cursor_of(msgspec.json.decode(rows[-1], type=key)) if more else None,
            await observations(reader, namespace if isinstance(namespace, str) else None),
        )


def cursor_of(key: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(key)).decode().rstrip("=")
