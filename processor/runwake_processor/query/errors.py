"""Why a question has no answer. The API gives each its own status."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from runwake_runtime.errors import UserError


class NotFoundError(UserError):
    """There is no such thing, or none that the caller may see."""


class AmbiguousError(UserError):
    """There are several."""


class TooCostlyError(UserError):
    """The question was stopped at a limit of time or of rows."""


class InCluster(Protocol):
    cluster: str


T = TypeVar("T", bound=InCluster)


def only_one(found: Sequence[T], kind: str, uid: str) -> T:
    """A uid is in several clusters only if one was cloned, or recorded under two names."""
    if not found:
        raise NotFoundError(f"no {kind} has the uid {uid!r}")
    if len(found) > 1:
        clusters = ", ".join(each.cluster for each in found)
        raise AmbiguousError(f"this uid is in several clusters ({clusters}); name the cluster")
    return found[0]
