"""Single events of a cluster named `own`, which by default were seen 100 days ago."""

from datetime import UTC, datetime, timedelta

from runwake_schemas import (
    Act,
    ActEvent,
    Coverage,
    CoverageEvent,
    Exit,
    Gap,
    Pod,
    PodEvent,
    Run,
    RunEvent,
    Schedule,
    ScheduleEvent,
    Volume,
    VolumeEvent,
    source_of,
)

NOW = datetime.now(UTC)
OLD = NOW - timedelta(days=100)


def event(kind, uid, revision, action, time, data, **more):
    return kind(
        specversion="1.0",
        id=f"{kind.__name__}-{uid}-{revision}",
        source=source_of("own"),
        time=time,
        subject=uid,
        action=action,
        cluster="own",
        epoch=1,
        revision=str(revision),
        namespace="default",
        name=uid,
        data=data,
        **more,
    )


def run(uid, action="DELETED", time=OLD, state="succeeded"):
    view = Run(engine="job", kind="Job", state=state, unmarked_pods="one_task")
    return event(RunEvent, uid, 1, action, time, view)


def pod(run_uid, action="ADDED", time=OLD, ended=True, revision=1):
    view = Pod(stage="started", exit=Exit("completed", 0, None, OLD) if ended else None)
    return event(PodEvent, f"{run_uid}-pod", revision, action, time, view, runuid=run_uid)


def claim(uid, action="DELETED", time=OLD):
    return event(VolumeEvent, uid, 1, action, time, Volume())


def schedule(uid, action="DELETED", time=OLD):
    view = Schedule(engine="job", kind="CronJob", enabled=True)
    return event(ScheduleEvent, uid, 1, action, time, view)


def report(revision, time=OLD, **more):
    return event(CoverageEvent, "own", revision, "MODIFIED", time, Coverage(partitions=6, **more))


def gap(revision, reason, days_ago, namespace=None):
    """A gap of one day."""
    until = NOW - timedelta(days=days_ago)
    since = until - timedelta(days=1)
    found = Gap(resource="pods", reason=reason, since=since, until=until, namespace=namespace)
    return report(revision, gap=found)


def act(uid, time=OLD):
    told = Act(actor="deletions", kind="deletion", message="asked", user="somebody")
    return event(ActEvent, uid, 0, "ADDED", time, told)
