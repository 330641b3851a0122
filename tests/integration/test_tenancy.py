"""Nothing links two namespaces, and a reused name shows nothing of its earlier holder."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from runwake.local.services import running
from runwake_processor.api.routes import runs
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import QUERIES as RUN_QUERIES
from runwake_processor.query.visibility import Visibility
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate
from runwake_processor.store.outbox import pack_changes, unpack_changes
from runwake_schemas import (
    Blocked,
    Coverage,
    CoverageEvent,
    Owner,
    Pod,
    PodEvent,
    Run,
    RunEvent,
    Schedule,
    ScheduleEvent,
    Task,
    TaskEvent,
    Volume,
    VolumeEvent,
    Watch,
    source_of,
)
from tests.support.access import GUARDED, RBAC, account
from tests.support.api import api_client, listening
from tests.support.declared import taken_by
from tests.support.log import Log
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline, run_cli
from tests.support.stack import unique_name
from tests.support.waiting import eventually

OPERATOR = "an-operators-long-token"
SECRET = "classified"
ELSEWHERE = "elsewhere"
EARLIER_UIDS = ["old-run", "old-schedule", f"{SECRET}-claim"]


class Story:
    """Events of one namespace. Objects are created at `time`, and last seen then too."""

    def __init__(self, cluster, namespace, time, prefix=""):
        self.cluster, self.namespace, self.time, self.prefix = cluster, namespace, time, prefix
        self.events = []

    def add(self, kind, uid, data, name=None, **more):
        fields = {"action": "ADDED", "time": self.time} | more
        self.events.append(
            kind(
                specversion="1.0",
                id=unique_name(),
                source=source_of(self.cluster),
                subject=uid,
                cluster=self.cluster,
                epoch=1,
                revision=str(len(self.events) + 1),
                namespace=self.namespace,
                name=name or self.prefix + uid,
                data=data,
                **fields,
            )
        )

    def run(self, uid, owner=None, action="ADDED", **more):
        view = Run(engine="argo", kind="Workflow", state="running", created_at=self.time, **more)
        self.add(RunEvent, uid, replace(view, owner=owned_by(owner)), action=action)

    def schedule(self, uid, **more):
        view = Schedule(engine="argo", kind="CronWorkflow", enabled=True, created_at=self.time)
        self.add(ScheduleEvent, uid, view, **more)

    def claim(self, uid, name=None, owner=None, **more):
        view = Volume(phase="Bound", owner=owned_by(owner), created_at=self.time)
        self.add(VolumeEvent, uid, view, name, **more)

    def step(self, run, claim, cached=False):
        task = Task(id="t", name=f"{self.prefix}step", state="succeeded", finished_at=self.time)
        self.add(TaskEvent, run, replace(task, made_claims=(claim,), cached=cached))

    def pod(self, uid, run, claim, blocked=None):
        view = Pod(stage="started", phase="Running", started_at=self.time)
        if blocked:
            view = Pod(stage="created", phase="Pending", blocked=Blocked(blocked, claim))
        self.add(PodEvent, uid, replace(view, created_at=self.time, claims=(claim,)), runuid=run)


def owned_by(uid):
    return Owner("Workflow", "owner", uid) if uid else None


def events_of(cluster, namespace, now):
    earlier = Story(cluster, namespace, now - timedelta(hours=2), f"{SECRET}-")
    earlier.schedule("old-schedule", action="DELETED")
    earlier.claim(f"{SECRET}-claim", "data", action="DELETED")
    earlier.run("old-run", "old-schedule", engine_run_id="same")
    earlier.step("old-run", "data")
    earlier.pod("old-pod", "old-run", "data")
    earlier.add(RunEvent, "old-run", None, action="DELETED", inferred=True)
    # Found gone only after the name has changed hands.
    earlier.run("old-late")
    earlier.add(RunEvent, "old-late", None, action="DELETED", inferred=True, time=now)

    own = Story(cluster, namespace, now)
    own.schedule("own-schedule")
    own.run("own", "old-schedule", engine_run_id="same")
    own.run("own-child", "own")
    own.run("own-scheduled", "own-schedule")
    own.step("own", "data", cached=True)
    own.claim("own-claim", owner="old-run")
    own.pod("own-pod", "old-late", "own-claim")
    watches = [
        Watch(resource=name, status="watching") for name in ("pods", "persistentvolumeclaims")
    ]
    own.add(CoverageEvent, cluster, Coverage(partitions=6, watches=tuple(watches)))
    own.time -= timedelta(minutes=1)  # Long enough ago to be a finding.
    own.pod("own-waiting", "own", "data", blocked="missing_claim")

    copies = Story(cluster, ELSEWHERE, now - timedelta(hours=2))
    copies.run("copied-child", "own")
    copies.run("copied-scheduled", "own-schedule")
    copies.claim("copied-claim", owner="own")
    copies.pod("copied-pod", "own", "copied-claim")
    copies.pod("copied-waiting", "own", "copied-claim", blocked="image_pull")
    return earlier.events + own.events + copies.events


def age_some_changes(pipeline):
    """An earlier version stored changes without their run's time of creation."""
    for row in pipeline.query("SELECT * FROM outbox"):
        aged = [
            (offset, replace(change, run_created_at=None) if change.sequence == 1 else change)
            for offset, change in unpack_changes(row["changes"])
        ]
        update = "UPDATE outbox SET changes = $1 WHERE (partition, next_offset) = ($2, $3)"
        pipeline.query(update, pack_changes(aged), row["partition"], row["next_offset"])


@pytest.fixture(scope="module")
def record(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(
            Log(pipeline).kafka, events_of(pipeline.cluster, pipeline.namespace, datetime.now(UTC))
        )
        pipeline.processor.env |= {
            "RUNWAKE_API_TOKEN": OPERATOR,
            "RUNWAKE_AUTH_KUBERNETES": pipeline.cluster,
        }
        pipeline.processor.start()
        caught_up(pipeline)
        age_some_changes(pipeline)
        yield pipeline


@pytest.fixture(scope="module")
def delegator(record, stack, kube):
    """A processor whose account has only system:auth-delegator."""
    own = account(kube, record.namespace)
    binding = {
        "metadata": {"name": own.name},
        "roleRef": {"kind": "ClusterRole", "name": "system:auth-delegator"},
        "subjects": [{"kind": "ServiceAccount", "name": own.name, "namespace": record.namespace}],
    }
    config = json.loads(stack.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = own.token
    path = record.directory / "kubeconfig"
    path.write_text(json.dumps(config))
    service = record.add("processor")
    service.env = record.processor.env | {"KUBECONFIG": str(path)}
    with ExitStack() as cleanup:
        kube.create(f"{RBAC}/clusterrolebindings", binding)
        cleanup.callback(kube.delete, f"{RBAC}/clusterrolebindings/{own.name}")
        cleanup.enter_context(running(service))
        yield service


@pytest.fixture(scope="module")
def operator(record):
    with api_client(record.processor, OPERATOR) as client:
        yield client


@pytest.fixture(scope="module", params=["may get namespaces", "may only review"])
def tenant(request, record, kube):
    cut_short = request.param == "may only review"
    service = request.getfixturevalue("delegator") if cut_short else record.processor
    with api_client(service, account(kube, record.namespace).token) as client:
        yield SimpleNamespace(client=client, get=client.get, cut_short=cut_short)


def uids(items):
    return {item["uid"] for item in items}


def test_an_owner_reference_links_nothing_across_namespaces(operator):
    def get(path, **params):
        return operator.get(path, params=params).json()

    assert uids(get("/runs/own")["children"]) == {"own-child"}
    assert uids(get("/runs", owner="own")["items"]) == {"own-child"}
    assert get("/counts", owner="own-schedule")["total"] == 1
    assert get("/runs/own-child")["parent"]["uid"] == "own"
    assert get("/runs/copied-child")["parent"] is None
    assert get("/runs/own-scheduled")["schedule"]["uid"] == "own-schedule"
    assert get("/runs/copied-scheduled")["schedule"] is None


def test_a_copied_claim_or_pod_is_no_part_of_the_run_that_it_names(operator):
    claim = operator.get("/volumes/copied-claim").json()
    assert (claim["created_by"], claim["mounted_by"]) == (None, [])
    findings = operator.get("/findings", params={"run": "own"})
    assert findings.json()["items"]
    assert "copied" not in findings.text


@pytest.mark.parametrize("path", [path for path in GUARDED if path != "/changes"])
def test_no_route_shows_the_earlier_holder(record, tenant, path):
    named = {"namespace": record.namespace, "name": "data"}
    for uid in ["own", "own-claim", *EARLIER_UIDS] if "{uid}" in path else [""]:
        for params in taken_by(path, [{}, named]) if path.startswith("/volumes") else [{}]:
            answer = tenant.get(path.format(uid=uid), params=params)
            assert answer.status_code < 500
            if uid in EARLIER_UIDS:
                assert answer.status_code == 404
            else:
                assert SECRET not in answer.text


def test_the_new_holder_sees_their_own_and_the_operator_both(record, tenant, operator):
    assert {"own", "own-child"} <= uids(tenant.get("/runs").json()["items"])
    assert tenant.get("/counts", params={"search": SECRET}).json()["total"] == 0
    assert operator.get("/counts", params={"search": SECRET}).json()["total"] == 2
    assert uids(tenant.get("/schedules").json()["items"]) == {"own-schedule"}
    assert uids(tenant.get("/volumes").json()["items"]) == {"own-claim"}

    def maker(caller):
        [finding] = caller.get("/findings", params={"kind": "stale_cache"}).json()["items"]
        return finding["evidence"]["made_by"]

    assert maker(operator)["run_uid"] == "old-run"
    assert maker(tenant) is None
    check = tenant.get("/volumes/check", params={"namespace": record.namespace, "name": "data"})
    expected = ("unknown", "cut_short") if tenant.cut_short else ("gone", "never_seen")
    assert (check.json()["answer"], check.json()["reason"]) == expected


def test_a_report_counts_what_its_caller_may_list(record, tenant, operator):
    def counted(caller):
        items = caller.get("/report", params={"by": "namespace"}).json()["items"]
        return {item["key"]: item["runs"] for item in items}

    own = tenant.get("/counts", params={"top": "true"}).json()["total"]
    assert counted(tenant) == {record.namespace: own}
    assert counted(operator)[record.namespace] == own + 2
    assert ELSEWHERE in counted(operator)


def test_the_stream_holds_only_the_new_holders_changes(record, tenant):
    last = Story(record.cluster, record.namespace, datetime.now(UTC))
    last.run(uid := unique_name("own"))
    with listening(tenant.client, "v1") as stream:
        publish(Log(record).kafka, last.events)
        changes = [each.data for each in stream.until(lambda each: each.data["run_uid"] == uid)]

    assert all(change["run_uid"].startswith("own") for change in changes)
    assert {1, 2} <= {change["sequence"] for change in changes if change["run_uid"] == "own"}


def test_without_the_right_a_record_that_is_behind_proves_nothing(record, delegator, kube):
    """Its objects may have gone, and the name changed hands, unseen."""
    moved = "UPDATE clusters SET reported_at = reported_at + $1"
    created_at = record.query("SELECT created_at FROM runs WHERE uid = 'own'")[0]["created_at"]
    eventually(lambda: datetime.now(UTC) - created_at > timedelta(seconds=1))
    record.query(moved, -timedelta(hours=1))
    try:
        with api_client(delegator, account(kube, record.namespace).token) as client:
            assert client.get("/runs/own").status_code == 404
            assert client.get("/runs").json()["observations"][0]["stale"]
    finally:
        record.query(moved, timedelta(hours=1))


def test_the_missing_right_is_named_once_in_the_log_and_by_the_doctor(record, delegator, kube):
    for _ in range(2):
        with api_client(delegator, account(kube, record.namespace).token) as client:
            assert client.get("/runs/own").status_code == 200
    assert delegator.output().count("get on namespaces") == 1

    def logins(service):
        checks = json.loads(run_cli("doctor", "processor", "-o", "json", env=service.env).stdout)
        return [check for check in checks if check["area"] == "API logins"]

    assert {check["verdict"] for check in logins(record.processor)} == {"ok"}
    [warning] = [check for check in logins(delegator) if check["verdict"] != "ok"]
    assert warning["verdict"] == "warning"
    assert "get on namespaces" in warning["fix"]


MANY_RUNS = """
INSERT INTO runs (uid, cluster, namespace, name, engine, kind, state, attempt, labels, partial,
                  task_counts, created_at, updated_at, facts)
SELECT n, 'east', 'team-' || n % 20, n, 'job', 'Job', 'succeeded', 1, '{}', false, '{}',
       timestamptz '2020-01-01Z' + n * interval '1 minute', now(), ''
FROM generate_series(1, 10000) AS n;
ANALYZE runs
"""


async def test_each_namespace_has_its_own_beginning_and_one_is_read_in_order(database_url):
    database = Database(database_url)
    await migrate(database)
    start, minute = datetime(2020, 1, 1, tzinfo=UTC), timedelta(minutes=1)
    filters = vars(await runs.provide_filter())
    page = dict.fromkeys(["after_uid", "after_created_at", "after_cluster"]) | {"limit": 10}
    async with database.pool(1) as pool:
        await pool.execute(MANY_RUNS)

        async def read(query, held):
            async with Record(database, pool, Visibility(clusters={"east": held})).open() as reader:
                rows = await reader.rows(query, **filters, **page)
                return [row.get("uid") or row[0] for row in rows]

        two = {"team-1": start + 9961 * minute, "team-2": start + 9963 * minute}
        assert await read(RUN_QUERIES["list"], two) == ["9982", "9981", "9961"]
        plan = "\n".join(await read(f"EXPLAIN {RUN_QUERIES['list']}", {"team-1": start + minute}))
        assert "Index Scan Backward" in plan
