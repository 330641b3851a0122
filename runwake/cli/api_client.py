"""The API as commands use it. Every failure is one line that names the cause."""

import contextlib
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from runwake.cli.options import time_from
from runwake.cli.output import plain, warn
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.secret import Secret

if TYPE_CHECKING:
    import httpx

Item = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8080"
LARGEST_PAGE = 1000
ANSWER_SECONDS = 40
NAMESAKES = 20
STATUS_SECONDS = 2

ApiUrl = Annotated[
    str, typer.Option("--api-url", envvar="RUNWAKE_API_URL", help="The processor's address.")
]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Default: all that you may see.")
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="All that you may see, despite -n.")
]
Cluster = Annotated[str | None, typer.Option("--cluster", help="Default: all that you may see.")]
Deleted = Annotated[
    bool | None, typer.Option("--deleted/--live", help="Whether its object is gone.")
]
Limit = Annotated[int, typer.Option("--limit", min=0, help="At most this many; 0 for all.")]


class NotFoundError(UserError):
    """The API has no such thing, or none that this caller may see."""


@dataclass
class Api:
    """Paths are relative to /api/v1. Parameters that are None are left out."""

    http: "httpx.Client"
    warned: set[str] = field(default_factory=set)

    @classmethod
    def at(cls, url: str) -> "Api":
        import httpx

        try:
            base = httpx.URL(f"{url if '://' in url else f'http://{url}'}".rstrip("/") + "/api/v1")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or (base.port or 0) >= 2**16:
            raise UserError(f"the API's address must look like {DEFAULT_URL}")
        local = base.host in ("localhost", "127.0.0.1", "::1")
        return cls(httpx.Client(base_url=base, timeout=ANSWER_SECONDS, trust_env=not local))

    def get(self, path: str, **parameters: Any) -> Item:
        """Also warns, once for each cluster, if the answer may be out of date."""
        with self.open(path, parameters) as response:
            response.read()
        answer = self._json(response)
        if answer.get("observations") == [] and path != "/clusters" and "" not in self.warned:
            self.warned.add("")
            warn("no cluster that you may see has reported yet, so the record may lack anything")
        for seen in answer.get("observations") or [answer.get("observation")]:
            if seen and parameters.get("cluster") in (None, seen["cluster"]):
                self._warn_if_stale(seen)
        return answer

    def keep_warning(self, **place: str | None) -> None:
        """For a command that waits for changes, to which an outage looks like a quiet day."""
        stale: set[str] = set()
        while True:
            time.sleep(STATUS_SECONDS)
            with contextlib.suppress(UserError):
                seen = self.get("/status", **place)["observations"]
                before, stale = stale, {each["cluster"] for each in seen if each["stale"]}
                for cluster in before - stale:
                    self.warned.discard(cluster)
                    warn(f"cluster {cluster} is current again")

    def items(self, path: str, limit: int = 0, **parameters: Any) -> Iterator[Item]:
        """The items of a list, page by page. Says so on stderr if `limit` left some out."""
        found = self._pages(path, min(limit + 1, LARGEST_PAGE) if limit else None, parameters)
        yield from islice(found, limit or None)
        if next(found, None):
            warn(f"showing the first {limit}; --limit 0 shows all")

    @contextlib.contextmanager
    def open(self, path: str, parameters: Item, **headers: str) -> Iterator["httpx.Response"]:
        """A successful response whose body is still unread."""
        import httpx

        given = {name: value for name, value in parameters.items() if value is not None}
        if token := self._token():
            headers["Authorization"] = f"Bearer {token}"
        try:
            with self.http.stream("GET", path, params=given, headers=headers) as response:
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except (UnicodeError, httpx.InvalidURL) as error:
            raise UserError("an argument is too long, or is not valid UTF-8") from error
        except httpx.HTTPError as error:
            cause = f"{error}; is `runwake processor` running, and is RUNWAKE_API_URL right?"
            raise OutageError(str(self), cause) from error

    def __str__(self) -> str:
        return f"the API at {self.http.base_url.netloc.decode()}"

    def _pages(self, path: str, size: int | None, parameters: Item) -> Iterator[Item]:
        cursor = None
        while True:
            page = self.get(path, limit=size or LARGEST_PAGE, cursor=cursor, **parameters)
            yield from page["items"]
            if not (cursor := page["next"]):
                return

    def _token(self) -> str | None:
        """Read for each request, as a service account's file is replaced while a command waits."""
        if (secret := Secret.find("RUNWAKE_API_TOKEN")) is None:
            return None
        if not re.fullmatch(r"[!-~]+", token := secret.read().strip()):
            raise UserError(f"{secret.setting} must give one word of printable ASCII")
        return token

    def _json(self, response: "httpx.Response") -> Item:
        with contextlib.suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        cause = f"its answer ({response.status_code}) is not runwake's; is RUNWAKE_API_URL right?"
        raise OutageError(str(self), cause)

    def _refusal(self, response: "httpx.Response") -> UserError:
        detail = plain(self._json(response).get("detail", response.reason_phrase))
        if response.is_server_error:
            return OutageError(str(self), detail)
        if response.status_code == 401:
            return UserError(f"{detail}; set RUNWAKE_API_TOKEN or RUNWAKE_API_TOKEN_FILE")
        return NotFoundError(detail) if response.status_code == 404 else UserError(detail)

    def _warn_if_stale(self, seen: Item) -> None:
        if seen["cluster"] in self.warned:
            return
        if seen["stale"]:
            self.warned.add(seen["cluster"])
            last = f"; last observed {seen['observed_at'][:19]}Z" if seen["observed_at"] else ""
            warn(f"cluster {seen['cluster']} is stale: {seen['problem']}{last}")
        elif seen["cut_short"]:
            self.warned.add(seen["cluster"])
            warn("older runs may be hidden, as the processor may not get namespaces")


def api_time(text: str | None) -> str | None:
    """A typed time, read in this machine's zone, as the API takes it."""
    instant = time_from(text)
    return instant.isoformat() if instant else None


def path_of(run: Item) -> str:
    return f"/runs/{quote(run['uid'], safe='')}"


def find_run(
    api: Api, name: str, namespace: str | None, cluster: str | None, at: str | None = None
) -> Item:
    """The newest run of that name (by then), else by uid, engine's id or display name."""
    page, wanted = find_namesakes(api, name, namespace, cluster, at)
    newest = newest_of(page["items"])
    if others := len(page["items"]) - 1:
        count = f"{others}{'+' if page['next'] else ''} other{'s' if others > 1 else ''}"
        called = (wanted or {}).get("display_name")
        listing = shlex.quote(called) if called else f"--name {newest['name']}"
        warn(
            f"this is the newest run named {called or newest['name']}, in {newest['namespace']}; "
            f"`runwake runs list {listing} -o wide` shows the {count}"
        )
    return newest


def find_namesakes(
    api: Api, name: str, namespace: str | None, cluster: str | None, at: str | None = None
) -> tuple[Item, Item | None]:
    """A page of the runs that go by this name, and the filter that found them; None for a uid."""
    if "/" in name:
        namespace, _, name = name.partition("/")
    if not name.strip(". "):
        raise UserError("give a run's name or uid")
    place = {"namespace": namespace, "cluster": cluster, "until": at}
    # A child run may have its parent's name, as a RayJob's Job does.
    for top in (True, None):
        if (page := api.get("/runs", name=name, top=top, limit=NAMESAKES, **place))["items"]:
            return page, place | {"name": name}
    with contextlib.suppress(NotFoundError):
        return {"items": [api.get(path_of({"uid": name}), cluster=cluster)]}, None
    for other_name in ({"engine_run_id": name}, {"display_name": name}):
        if (page := api.get("/runs", **other_name, limit=NAMESAKES, **place))["items"]:
            return page, place | other_name
    where = (f" in namespace {namespace}" if namespace else "") + (" by then" if at else "")
    raise NotFoundError(plain(f"no run is named {name!r}{where}; try `runwake runs list PART`"))


def newest_of(namesakes: list[Item]) -> Item:
    """Creation times are whole seconds, so a tie goes to the run that was deleted last, or not."""
    never = datetime.max.replace(tzinfo=UTC).isoformat()
    return max(
        namesakes,
        key=lambda run: [
            *map(datetime.fromisoformat, (run["created_at"], run["deleted_at"] or never))
        ],
    )
