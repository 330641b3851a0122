"""A cached step whose volume claim is gone, from the real API server to the command line."""

import json
from datetime import UTC, datetime
from urllib.error import HTTPError

import pytest

from runwake.simulation import ArgoRun, KubeflowV1Run, KubeflowV2Run, create_claim
from runwake.simulation.cluster import now
from runwake.simulation.objects.meta import CLAIM
from tests.support.findings import findings_after, findings_now, kinds, raised, recorded
from tests.support.stack import unique_name
from tests.support.waiting import eventually_async

STEPS = ["make", "train", "drop"]
CACHES = [ArgoRun, KubeflowV1Run, KubeflowV2Run]
ADVICE = {ArgoRun: "memoize", KubeflowV1Run: "P0D", KubeflowV2Run: "set_caching_options"}


@pytest.fixture
def new_run(new_run):
    return lambda engine: new_run(engine, STEPS)


async def next_second():
    """Kubernetes keeps whole seconds, and these steps must be told apart by their times."""
    began = now()
    await eventually_async(lambda: now() != began)


async def train(run, claim):
    await run.launch("train", claims=[claim])
    await run.play("train")


async def first_run(pipeline, run, drop=True, collect=True):
    claim = await run.create_claim("make")
    await train(run, claim)
    if drop:
        await run.delete_claim("drop", claim)
    await run.end()
    if collect:
        await run.collect_pods()
    gone = "deleted_at" if collect else "deletion_requested_at"
    await recorded(pipeline, "volumes", f"name = $1 AND {gone if drop else 'uid'} NOTNULL", claim)
    await recorded(pipeline, "runs", "uid = $1 AND state = 'succeeded'", run.uid)
    await next_second()
    return claim


async def block_on(run, claim):
    pod = await run.launch("train", placement="scheduler", claims=[claim])
    return await pod.wait_unschedulable()


async def hit_is_recorded(pipeline, run):
    await recorded(pipeline, "tasks", "run_uid = $1 AND made_claims NOTNULL", run.uid)


def check(pipeline, claim, **more):
    return pipeline.get("/api/v1/volumes/check", namespace=pipeline.namespace, name=claim, **more)


@pytest.mark.parametrize("engine", CACHES)
async def test_a_hit_on_a_deleted_claim_is_named_at_once_and_a_new_claim_clears_it(
    pipeline, cluster, new_run, engine
):
    first = await new_run(engine)
    claim = await first_run(pipeline, first)
    second = await new_run(engine)
    await second.reuse_claim("make", claim)

    [stale] = await raised(pipeline, second, "stale_cache")
    evidence = stale["evidence"]
    assert (stale["task_name"], evidence["claim"]) == ("make", claim)
    assert (evidence["made_by"]["run_uid"], evidence["made_by"]["task_name"]) == (first.uid, "make")
    went_at = datetime.fromisoformat(evidence["went_at"])
    assert went_at < datetime.now(UTC)
    assert all(part in stale["summary"] for part in ("make", claim, first.name, f"{went_at:%T}"))
    assert ADVICE[engine] in stale["remedy"]

    message = await block_on(second, claim)
    assert f'persistentvolumeclaim "{claim}" not found' in message
    still_stale, missing = await raised(pipeline, second, "stale_cache", "missing_volume")
    assert still_stale["id"] == stale["id"]
    assert (missing["task_name"], missing["evidence"]["claim"]) == ("train", claim)
    [task] = pipeline.get(f"/api/v1/runs/{second.uid}/tasks", name="train")["items"]
    assert (task["blocked"]["cause"], task["blocked"]["detail"]) == ("missing_claim", claim)
    assert findings_now(pipeline, first) == []

    await create_claim(cluster, pipeline.namespace, claim)
    await raised(pipeline, second)
    await recorded(pipeline, "pods", "run_uid = $1 AND claims NOTNULL AND node NOTNULL", second.uid)
    [task] = pipeline.get(f"/api/v1/runs/{second.uid}/tasks", name="train")["items"]
    assert task["blocked"] is None


async def test_a_claim_that_old_pods_keep_terminating_counts_as_gone(pipeline, new_run):
    claim = await first_run(pipeline, await new_run(ArgoRun), collect=False)
    second = await new_run(ArgoRun)
    await second.reuse_claim("make", claim)
    assert "is being deleted" in await block_on(second, claim)
    stale, missing = await raised(pipeline, second, "stale_cache", "missing_volume")
    assert stale["evidence"]["claim_state"] == "terminating"
    assert "finished pods" in missing["remedy"]
    assert check(pipeline, claim)["answer"] == "gone"
    await second.delete()
    await raised(pipeline, second)


async def test_a_hit_that_shows_no_name_is_suspected_once_a_pod_waits(pipeline, new_run):
    first = await new_run(KubeflowV2Run)
    claim = await first_run(pipeline, first)
    second = await new_run(KubeflowV2Run)
    await second.cache_hit("make")
    await second.cache_hit("drop")
    await recorded(pipeline, "tasks", "run_uid = $1 AND name = 'drop' AND cached", second.uid)
    assert await findings_after(pipeline, second, hours=1) == []
    await block_on(second, claim)
    stale, _ = await raised(pipeline, second, "stale_cache", "missing_volume")
    assert (stale["task_name"], stale["evidence"]["inferred"]) == ("make", True)
    assert stale["evidence"]["made_by"]["run_name"] == first.name


async def test_a_claim_never_seen_is_gone_only_after_a_working_watch_has_had_time(
    pipeline, new_run
):
    run = await new_run(ArgoRun)
    await run.reuse_claim("make", "from-last-year")
    await hit_is_recorded(pipeline, run)
    assert await findings_after(pipeline, run, seconds=-30) == []
    assert await findings_after(pipeline, run, {"claims": "forbidden"}, hours=1) == []
    [stale] = await raised(pipeline, run, "stale_cache")
    assert stale["evidence"]["made_by"] is stale["evidence"]["went_at"] is None

    await run.end(False)
    await recorded(pipeline, "runs", "uid = $1 AND state = 'failed'", run.uid)
    assert kinds(await findings_after(pipeline, run, hours=23)) == ["stale_cache"]
    assert await findings_after(pipeline, run, hours=25) == []


@pytest.mark.parametrize("engine", CACHES)
@pytest.mark.parametrize("mounts", [True, False])
async def test_a_run_may_delete_the_claim_that_it_reused(pipeline, new_run, engine, mounts):
    claim = await first_run(pipeline, await new_run(engine), drop=False)
    second = await new_run(engine)
    await second.reuse_claim("make", claim)
    if mounts:
        await train(second, claim)
    await second.delete_claim("drop", claim)
    await recorded(pipeline, "volumes", "name = $1 AND deletion_requested_at NOTNULL", claim)
    done = "run_uid = $1 AND name = 'drop' AND state = 'succeeded'"
    await recorded(pipeline, "tasks", done, second.uid)
    assert await findings_after(pipeline, second, hours=1) == []


async def test_a_claim_deleted_under_an_idle_run_is_stale_until_that_run_succeeds(
    pipeline, cluster, new_run
):
    claim = await first_run(pipeline, await new_run(ArgoRun), drop=False)
    second = await new_run(ArgoRun)
    await second.reuse_claim("make", claim)
    await hit_is_recorded(pipeline, second)
    assert await findings_after(pipeline, second, hours=1) == []
    await cluster.delete(CLAIM.named(pipeline.namespace, claim))
    await recorded(pipeline, "volumes", "name = $1 AND deleted_at NOTNULL", claim)
    assert kinds(await findings_after(pipeline, second, minutes=1)) == ["stale_cache"]
    await second.end()
    await recorded(pipeline, "runs", "uid = $1 AND state = 'succeeded'", second.uid)
    assert await findings_after(pipeline, second, minutes=1) == []


async def test_a_missing_claim_without_a_hit_is_only_a_missing_volume(pipeline, new_run):
    run = await new_run(ArgoRun)
    await block_on(run, "misspelt")
    await raised(pipeline, run, "missing_volume")
    assert kinds(await findings_after(pipeline, run, hours=5)) == ["missing_volume"]
    await run.delete()


@pytest.mark.parametrize("engine", CACHES)
async def test_a_run_that_loses_a_claim_of_its_own_does_not_blame_the_cache(
    pipeline, cluster, new_run, engine
):
    run = await new_run(engine)
    await run.cache_hit("drop")
    claim = await run.create_claim("make")
    await cluster.delete(CLAIM.named(pipeline.namespace, claim))
    await recorded(pipeline, "volumes", "name = $1 AND deleted_at NOTNULL", claim)
    await block_on(run, claim)
    await raised(pipeline, run, "missing_volume")
    assert kinds(await findings_after(pipeline, run, hours=1)) == ["missing_volume"]
    await run.delete()


async def test_a_claim_that_waits_for_its_first_consumer_is_no_finding(pipeline, cluster, new_run):
    claim = unique_name("claim")
    await create_claim(cluster, pipeline.namespace, claim, bound=False)
    run = await new_run(ArgoRun)
    await run.reuse_claim("make", claim)
    await run.launch("train", placement="manual", claims=[claim])
    await recorded(pipeline, "pods", "run_uid = $1", run.uid)
    await recorded(pipeline, "volumes", "name = $1 AND phase = 'Pending'", claim)
    assert await findings_after(pipeline, run, hours=5) == []
    assert check(pipeline, claim)["answer"] == "exists"


async def test_claims_of_one_name_each_keep_their_own_tasks(pipeline, cluster, new_run):
    first = await new_run(ArgoRun)
    claim = await first_run(pipeline, first)
    [old] = pipeline.get("/api/v1/volumes", name=claim)["items"]
    assert check(pipeline, claim, uid=old["uid"])["answer"] == "gone"
    await next_second()
    new_uid = (await create_claim(cluster, pipeline.namespace, claim))["metadata"]["uid"]
    second = await new_run(ArgoRun)
    await second.reuse_claim("make", claim)
    await train(second, claim)
    await recorded(pipeline, "pods", "run_uid = $1 AND state = 'succeeded'", second.uid)
    await recorded(pipeline, "volumes", "uid = $1 AND phase = 'Bound'", new_uid)

    def links(uid):
        volume = pipeline.get(f"/api/v1/volumes/{uid}")
        maker = volume["created_by"]
        mounts = [(each["run_name"], each["task_name"]) for each in volume["mounted_by"]]
        return volume["state"], maker and (maker["run_name"], maker["task_name"]), mounts

    assert links(old["uid"]) == ("deleted", (first.name, "make"), [(first.name, "train")])
    assert links(new_uid) == ("bound", None, [(second.name, "train")])
    page = pipeline.get("/api/v1/volumes", name=claim, limit=1)
    rest = pipeline.get("/api/v1/volumes", name=claim, cursor=page["next"])
    assert [each["uid"] for each in page["items"] + rest["items"]] == [new_uid, old["uid"]]

    replaced, same = check(pipeline, claim, uid=old["uid"]), check(pipeline, claim, uid=new_uid)
    assert (replaced["answer"], replaced["exists"], replaced["same"]) == ("replaced", True, False)
    assert (same["answer"], same["exists"], same["same"]) == ("exists", True, True)

    assert f"{first.name}/make" in pipeline.cli("volumes", "list", "--deleted").stdout
    assert second.name in pipeline.cli("volumes", "show", claim).stdout
    assert first.name in pipeline.cli("volumes", "show", old["uid"]).stdout
    asked = pipeline.cli("volumes", "check", claim, "-n", pipeline.namespace, "--uid", old["uid"])
    assert (asked.returncode, asked.stdout) == (1, "replaced (bound)\n")


def test_a_claim_outside_the_watched_namespaces_is_unknown(pipeline):
    elsewhere = pipeline.get("/api/v1/volumes/check", namespace="elsewhere", name="data")
    assert (elsewhere["answer"], elsewhere["exists"]) == ("unknown", None)
    assert check(pipeline, "data", cluster="another")["answer"] == "unknown"
    assert check(pipeline, "data")["answer"] == "gone"


async def test_the_list_the_gauge_and_the_commands_show_the_same_findings(pipeline, new_run):
    run = await new_run(ArgoRun)
    await run.reuse_claim("make", "long-gone")
    await block_on(run, "long-gone")
    found = await raised(pipeline, run, "stale_cache", "missing_volume")

    page = pipeline.get("/api/v1/findings", run=run.uid, limit=1)
    rest = pipeline.get("/api/v1/findings", run=run.uid, cursor=page["next"])
    assert (page["items"] + rest["items"], rest["next"]) == (found, None)
    stale = pipeline.get("/api/v1/findings", kind="stale_cache", namespace=pipeline.namespace)
    assert found[0] in stale["items"]
    assert set(kinds(stale["items"])) == {"stale_cache"}
    assert pipeline.get("/api/v1/findings", namespace="elsewhere")["items"] == []
    assert pipeline.get("/api/v1/findings", cluster="another")["items"] == []
    with pytest.raises(HTTPError, match="400"):
        pipeline.get("/api/v1/findings", kind="stale")

    def gauge(kind):
        return pipeline.metrics("processor")("runwake_findings", kind=kind)

    await eventually_async(lambda: gauge("stale_cache") == len(stale["items"]))
    assert 'runwake_findings{kind="leaked_pod"} 0' in pipeline.metrics("processor").text
    assert found[1] in json.loads(pipeline.cli("findings", "-o", "json").stdout)["items"]
    for command in (["findings"], ["runs", "show", run.name]):
        printed = pipeline.cli(*command).stdout
        assert all(each["summary"] in printed and each["remedy"] in printed for each in found)
