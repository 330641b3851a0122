"""What a mapping may say. Anything else is refused when the mapping is loaded."""

from typing import Annotated, Any, Literal

import jmespath
from jmespath.exceptions import ArityError, JMESPathError, UnknownFunctionError
from msgspec import Meta, Struct

from runwake_runtime.errors import one_line
from runwake_schemas import WORD_LIMIT

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_GROUP_VERSION = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*/{_DNS_LABEL}"

State = Literal["pending", "running", "suspended", "succeeded", "failed", "terminated"]
Slug = Annotated[str, Meta(pattern=r"^[a-z][-_a-z0-9]*\Z", max_length=WORD_LIMIT)]
TERMINATION_REASONS = ("cancelled", "deleted", "stopped")


class Expression:
    """A JMESPath expression."""

    def __init__(self, source: object) -> None:
        if not isinstance(source, str):
            raise ValueError("expected a JMESPath expression; quote one that starts with [ or {")
        self._source = source
        try:
            self._compiled = jmespath.compile(source)
        except JMESPathError as error:
            raise ValueError(one_line(error).removesuffix(" ^")) from None
        try:
            self._compiled.search({})
        except (ArityError, UnknownFunctionError) as error:
            raise ValueError(one_line(error)) from None
        except (JMESPathError, TypeError):
            pass  # It needs fields that the trial document lacks.

    def __str__(self) -> str:
        return " ".join(self._source.split())

    @property
    def tree(self) -> Any:
        return self._compiled.parsed

    def values(self, document: Any) -> list[str]:
        """What it finds, as text. Objects are left out, so no path can copy a manifest."""
        try:
            found = self._compiled.search(document)
        except (ValueError, TypeError, ArithmeticError):
            # The library's own message quotes the object's values.
            raise ValueError(f"`{self._source}` met a value of the wrong type") from None
        values = found if isinstance(found, list) else [found]
        return [str(each) for each in values if isinstance(each, str | int | float) and each != ""]


class Section(Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    """Base for any part of a mapping."""


class MappedResource(Section, frozen=True):
    api_version: Annotated[str, Meta(pattern=rf"^{_GROUP_VERSION}\Z", max_length=WORD_LIMIT)]
    kind: Annotated[str, Meta(pattern=r"^[A-Za-z][-A-Za-z0-9]*\Z", max_length=63)]
    plural: Annotated[str, Meta(pattern=rf"^{_DNS_LABEL}\Z", max_length=63)]


class Meaning(Section, frozen=True):
    state: State
    reason: Slug | None = None
    queued: bool = False

    def __post_init__(self) -> None:
        if self.state == "terminated" and self.reason not in (None, *TERMINATION_REASONS):
            raise ValueError(
                f"a terminated run's reason is one of {', '.join(TERMINATION_REASONS)}"
            )


class Link(MappedResource, frozen=True):
    api_version: Annotated[str, Meta(pattern=rf"^(v1|{_GROUP_VERSION})\Z", max_length=WORD_LIMIT)]


class Pods(Section, frozen=True):
    through: Annotated[tuple[Link, ...], Meta(max_length=8)] = ()
    task: Expression | None = None
    otherwise: Literal["unclaimed", "one_task", "task_each"] = "task_each"
    main_containers: tuple[str, ...] = ()


class Mapping(Section, frozen=True):
    engine: Slug
    resource: MappedResource
    phase: Expression
    states: Annotated[dict[str, Meaning], Meta(min_length=1)]
    message: Expression | None = None
    started_at: Expression | None = None
    finished_at: Expression | None = None
    stop_requested: Expression | None = None
    pipeline: Expression | None = None
    tolerated: Expression | None = None
    cleanup: Expression | None = None
    skipped_tasks: Expression | None = None
    pods: Pods = Pods()
