"""What must hold whatever was missed. Each check yields one line for each breach."""

import json
from collections import Counter

from tests.support.services import run_cli

TRACEBACK = "Traceback (most recent call last)"


def doubled(what, keys):
    for key, count in Counter(keys).items():
        if count > 1:
            yield f"{what} {key} is there {count} times"


def check_history(history, runs):
    yield from doubled("history row", (row["id"] for row in history))
    yield from doubled("history position", ((row["run_uid"], row["sequence"]) for row in history))
    last = {}
    # A pod that no task claims has history only for its troubles, so it has no chain.
    for row in (row for row in history if row["subject"] != "pod"):
        subject = (row["run_uid"], row["task_id"])
        if row["previous"] != last.get(subject):
            yield f"history of {subject} leaves {row['previous']} after {last.get(subject)}"
        last[subject] = row["state"]
    for uid, run in runs.items():
        for row in (run, *run["tasks"].values()):
            subject = (uid, row.get("id"))
            if last.get(subject) != row["state"]:
                yield f"history of {subject} ends {last.get(subject)}, but it is {row['state']}"


def check_feed(changes, history):
    yield from doubled("change", (change["id"] for change in changes))
    last = {}
    for change in changes:
        run, sequence = change["run_uid"], change["sequence"]
        if sequence <= last.get(run, 0):
            yield f"change {sequence} of run {run} was sent after its change {last[run]}"
        last[run] = sequence

    def essence(row):
        return row["id"], row["run_uid"], row["sequence"], row["previous"], row["state"]

    sent = {essence(change) for change in changes if change["trigger"] != "confirmed"}
    kept = set(map(essence, history))
    for what, lacking in (("never sent", kept - sent), ("sent, but not history", sent - kept)):
        if lacking:
            yield f"{len(lacking)} changes were {what}, such as {min(lacking)}"


def check_logs(rig):
    for replica in rig.replicas:
        lines = replica.service.log.read_text(errors="replace").splitlines()
        for ending, count in Counter(_traceback_endings(lines)).items():
            yield f"{replica.name} logged a traceback {count} times: {ending}"
    # History's key refuses an event folded twice, but the offsets should have stopped it before.
    for line in rig.stack.postgres.log.read_text(errors="replace").splitlines():
        if "ERROR" in line and "violates" in line:
            yield f"PostgreSQL had to refuse a write: {line}"


def _traceback_endings(lines):
    for number, line in enumerate(lines):
        if TRACEBACK not in line:
            continue
        if line.startswith("{"):
            yield json.loads(line).get("exception", line).strip().splitlines()[-1]
        else:
            yield next((after for after in lines[number + 1 :] if not after.startswith(" ")), line)


def check_audit(env, reader, run):
    """The audit agrees with the record, and stops agreeing once a row is changed by hand."""
    audit = run_cli("audit", env=env)
    if audit.returncode != 0:
        yield f"runwake audit exited {audit.returncode}: {(audit.stdout + audit.stderr)[-1000:]}"
    reader.rows("set_state", run["uid"], "suspended")
    audit = run_cli("audit", env=env)
    reader.rows("set_state", run["uid"], run["state"])
    if audit.returncode != 1 or run["uid"] not in audit.stdout + audit.stderr:
        yield f"runwake audit exited {audit.returncode} and did not name changed run {run['uid']}"
