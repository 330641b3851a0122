"""`runs show`: the cause first, then the facts, then the task tree."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from runwake.cli import api_client
from runwake.cli.api_client import (
    DEFAULT_URL,
    Api,
    Item,
    NotFoundError,
    api_time,
    find_run,
    path_of,
)
from runwake.cli.findings import finding_lines
from runwake.cli.output import (
    Column,
    Output,
    Printer,
    coloured,
    in_local_time,
    local_time,
    pairs,
    plain,
    print_items,
    print_json,
    resource_hours,
    seconds_between,
    span,
)
from runwake.cli.runs.arguments import RUN_COLUMNS, At, RunName, run_columns
from runwake.cli.runs.schedule import show_schedule

LISTED_LINKS = 10
LISTED_ACTS = 20
LISTED_CHILDREN = 30
DEEPEST_NESTING = 8
ROUTINE_REASONS = (None, "completed")
TREE = [
    Column("TASK", "label"),
    Column("STATE", "state"),
    Column("DURATION", "seconds", show=span),
    Column("DETAIL", "detail"),
    Column("NODE", "node", wide=True),
    Column("IMAGES", "images", wide=True),
]


def _of_last_attempt(key: str, task: Item) -> object:
    value = task["attempts"][-1][key] if task["attempts"] else None
    return (
        pairs(value)
        if isinstance(value, dict)
        else " ".join(value)
        if isinstance(value, list)
        else value
    )


TASKS = [
    *(Column(key, key) for key in ("id", "group", "name", "state", "reason", "message")),
    Column("attempts", lambda task: len(task["attempts"])),
    Column("blocked", lambda task: task["blocked"] and task["blocked"]["cause"]),
    *(Column(key, key) for key in ("started_at", "finished_at", *RUN_COLUMNS)),
    *(Column(key, partial(_of_last_attempt, key)) for key in ("node", "requests", "images")),
]


def show_run(
    name: RunName,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    at: At = None,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Show a run: the cause in plain words, its tasks and their attempts."""
    api, time = Api.at(api_url), api_time(at)
    namespace = None if all_namespaces else namespace
    try:
        found = find_run(api, name, namespace, cluster, time)
    except NotFoundError:
        if time or not show_schedule(api, name, namespace, cluster, output):
            raise
        return
    run = api.get(path_of(found), cluster=found["cluster"], at=time)
    tasks = _tasks_of(api, run, time)
    if output == "json":
        print_json({**run, "tasks": tasks})
    elif output == "csv":
        print_items((task | run_columns(run) for task in tasks), TASKS, output, "")
    else:
        wide = output == "wide"
        nested = _descendants(api, run, time, wide)
        print_report(run, [*_tree(run, tasks, wide), *_unclaimed(run, wide), *nested], wide)


def _tasks_of(api: Api, run: Item, at: str | None) -> list[Item]:
    return list(api.items(f"{path_of(run)}/tasks", cluster=run["cluster"], at=at))


def _descendants(api: Api, run: Item, at: str | None, wide: bool, depth: int = 1) -> Iterator[Item]:
    """Each child run, oldest first, with its own tasks and children below it."""
    for listed in reversed(run["children"][:LISTED_CHILDREN] if depth <= DEEPEST_NESTING else []):
        with contextlib.suppress(NotFoundError):
            child = api.get(path_of(listed), cluster=run["cluster"], at=at)
            label, reason = f"{child['kind']} {child['name']}", child["cause"]["reason"]
            seconds, state = child["duration_seconds"], child["state"]
            yield _heading(label) | {"state": state, "seconds": seconds, "detail": reason}
            own = [*_tree(child, _tasks_of(api, child, at), wide), *_unclaimed(child, wide)]
            for row in chain(own, _descendants(api, child, at, wide, depth + 1)):
                yield row | {"label": f"  {row['label']}"}


def print_outcome(run: Item) -> None:
    _print_title(run)
    print(*map(plain, cause_lines(run)), sep="\n", flush=True)


def _print_title(run: Item) -> None:
    reason = "" if run["reason"] in ROUTINE_REASONS else f" ({plain(run['reason'])})"
    print(f"{plain(run['namespace'])}/{plain(run['name'])}: {coloured(run['state'])}{reason}")


def print_report(run: Item, rows: list[Item], wide: bool) -> None:
    _print_title(run)
    for section in SECTIONS:
        if lines := list(section(run)):
            print("", *map(plain, lines), sep="\n", flush=True)
    if rows:
        print()
        Printer(TREE, "wide" if wide else "table").print(rows)
    for row in rows:
        for link in row.get("links", ()) if wide or row["state"] == "failed" else ():
            print(plain(f"{link['name']} of {row['pod']}: {link['url']}"))


def cause_lines(run: Item) -> Iterator[str]:
    cause = run["cause"]
    yield cause["summary"]
    yield from (f"  {line}" for line in (cause["message"] or "").splitlines())
    yield from map(in_local_time, cause["notes"])


def _fact_lines(run: Item) -> Iterator[str]:
    seen, owner, usage = run["observation"], run["owner"], run["usage"]
    more_children, finished = len(run["children"]) > LISTED_CHILDREN, _time(run["finished_at"])
    if run["seen_late"]:
        finished = f"before {finished} (seen late)" if finished else "unknown"
    facts: list[tuple[str, Any]] = [
        ("As of", _time(run["at"])),
        ("Display name", run["display_name"]),
        ("Uid", run["uid"]),
        ("Engine", f"{run['engine']} {run['kind']}" + _aside(run["phase"])),
        ("Engine run id", run["engine_run_id"]),
        ("Cluster", run["cluster"] + _aside(_observed(seen))),
        (
            "Schedule" if run["schedule"] else "Parent" if run["parent"] else "Owner",
            owner and f"{owner['kind']} {owner['name']}",
        ),
        ("Pipeline", run["pipeline"] != run["name"] and run["pipeline"]),
        ("Created", _time(run["created_at"])),
        ("Queued for", run["queue_seconds"] and span(run["queue_seconds"])),
        ("Usually takes", run["usual_duration_seconds"] and span(run["usual_duration_seconds"])),
        ("Finished", finished),
        ("Deleted", _time(run["deleted_at"])),
        ("Deleted by", run["deleted_by"]),
        ("Tasks", ", ".join(f"{count} {state}" for state, count in run["task_counts"].items())),
        (
            "Hours",
            resource_hours(usage["hours"]) + _aside(usage["unknown_attempts"] and "some unknown"),
        ),
        *(("Wasted", f"{resource_hours(hours)} ({why})") for why, hours in usage["waste"].items()),
        *(("Link", f"{link['name']}: {link['url']}") for link in run["links"]),
        ("More children", more_children and f"runwake runs list --owner {run['uid']}"),
        *(("Same run id", _link(other)) for other in run["related"][:LISTED_LINKS]),
        *(("Not watched", gap) for gap in _gaps(run)[-LISTED_LINKS:]),
    ]
    yield from (f"{label + ':':15}{value}" for label, value in facts if value)


def _act_lines(run: Item) -> Iterator[str]:
    for act in run["acts"][-LISTED_ACTS:]:
        yield f"{_time(act['time'])}  {act['actor']}: {act['message']}"


SECTIONS: list[Callable[[Item], Iterator[str]]] = [
    cause_lines,
    finding_lines,
    _fact_lines,
    _act_lines,
]


def _observed(seen: Item) -> str:
    last = f"last observed {_time(seen['observed_at'])}" if seen["observed_at"] else "not observed"
    return ("retired, " if seen["retired"] else "STALE, " if seen["stale"] else "") + last


def _gaps(run: Item) -> list[str]:
    return [
        f"{gap['resource']}, {_time(gap['since']) or '?'} to {_time(gap['until'])}"
        + _aside(gap["reason"])
        for gap in run["gaps"]
    ]


def _tree(run: Item, tasks: list[Item], wide: bool) -> Iterator[Item]:
    """Groups and tasks come in the order in which they started."""
    branches: dict[tuple[str, ...], dict[Any, Item | None]] = defaultdict(dict)
    for task in sorted(tasks, key=lambda task: (task["started_at"] or "~", task["name"])):
        path = tuple(task["group"].split("/", 20)) if task["group"] else ()
        for depth, step in enumerate(path):
            branches[path[:depth]].setdefault(step, None)
        branches[path][task["id"], "task"] = task

    def walk(path: tuple[str, ...]) -> Iterator[Item]:
        indent = "  " * len(path)
        for step, task in branches[path].items():
            if task is None:
                yield _heading(f"{indent}{step}/")
                yield from walk((*path, step))
                continue
            yield _row(run, indent + task["name"], task)
            pods = task["attempts"]
            if wide or len(pods) > 1 or any(map(_is_notable, pods)):
                for pod in pods:
                    yield _row(run, f"{indent}  #{pod['attempt']} {pod['name']}", pod)

    return walk(())


def _unclaimed(run: Item, wide: bool) -> Iterator[Item]:
    if pods := [pod for pod in run["unclaimed_pods"] if wide or pod["state"] != "succeeded"]:
        yield _heading("(pods of no task)")
        yield from (_row(run, f"  {pod['name']}", pod) for pod in pods)


def _is_notable(pod: Item) -> bool:
    return bool(pod["state"] == "failed" or pod["terminating_since"] or pod["restarts"])


def _heading(label: str) -> Item:
    return {
        "label": label,
        "state": " ",
        "seconds": None,
        "detail": " ",
        "node": " ",
        "images": " ",
    }


def _row(run: Item, label: str, work: Item) -> Item:
    """For a task or a pod."""
    blocked, crash = work["blocked"], work.get("crash")
    details: list[Any] = [
        work.get("repeat") and "repeat",
        work.get("stand_in") and "stand-in",
        blocked and f"blocked: {blocked['cause']}{_aside(blocked['detail'])}",
        not blocked and work["reason"] not in ROUTINE_REASONS and work["reason"],
        work.get("exit_code") and f"exit code {work['exit_code']}",
        work.get("container") and f"in {work['container']}",
        work.get("restarts") and f"{work['restarts']} restarts",
        crash and f"{crash['container']} crashed: {crash['reason']}",
        work.get("role") == "tolerated" and "tolerated",
        work.get("provisional") and "provisional",
        work.get("disagreement") and f"the engine says {work['disagreement']}",
        work.get("terminating_since") and f"terminating, due {_time(work['terminating_since'])}",
    ]
    return {
        "label": label,
        "state": work["state"],
        "seconds": seconds_between(work["started_at"], work["finished_at"] or run["at"]),
        "detail": ", ".join(filter(None, details)),
        "node": work.get("node"),
        "pod": work["name"],
        "links": work.get("links", ()),
        "images": " ".join(work.get("images") or ()),
    }


def _link(run: Item) -> str:
    return f"{run['name']} ({run['state']}, {run['uid']})"


def _time(time: str | None) -> str | None:
    return time and local_time(time)


def _aside(text: str | None) -> str:
    return f" ({text})" if text else ""
