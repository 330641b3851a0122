"""Runs that failed."""

from tests.causes.table import (
    MINUTE,
    case,
    fail_workflow,
    job,
    node,
    ray,
    replica,
    spark,
    step,
    task_run,
    workflow,
)
from tests.support.plots import ended, made_up, oom, restarted, running, waiting

SKIPPED = '[{"key":"Reason","value":"Skipped","type":3}]'
PULL = waiting("c", "ImagePullBackOff", 'Back-off pulling image "etl:9"')


@case("failed", "deadline", "deadline while task r was still running", not_says=["deleted"])
def a_job_passes_its_deadline(plot):
    run = job(plot)
    plot.kill(plot.pod(run, "p", running("c")), 30, ended("c", 143, 31))
    plot.conclude(run, 32, reason="DeadlineExceeded")


@case("failed", "deadline", "deadline", "image can't be pulled", "etl:9", not_says=["137"])
def a_deadline_hides_an_image_that_can_not_be_pulled(plot):
    run = job(plot)
    plot.kill(plot.pod(run, "p", PULL), 30, made_up("c"))
    plot.conclude(run, 32, reason="DeadlineExceeded")


@case("failed", "deadline", "still running", not_says=["exit code"])
def a_failure_was_made_good_before_the_deadline(plot):
    run = job(plot, spec={"completions": 2})
    plot.report(plot.pod(run, "p1", running("c")), 5, "Failed", ended("c", 1, 5))
    plot.report(plot.pod(run, "p2", running("c")), 9, "Succeeded", ended("c", 0, 9))
    plot.kill(plot.pod(run, "p3", running("c")), 30, ended("c", 143, 31))
    plot.conclude(run, 32, reason="DeadlineExceeded")


@case("failed", "deadline", "deadline", "quota refuses its pod")
def a_deadline_hides_a_refusal(plot):
    run = job(plot)
    plot.warn(run, 1, "FailedCreate", 'pods "r-x" is forbidden: exceeded quota: q')
    plot.conclude(run, 30, reason="DeadlineExceeded")


@case("failed", "deadline", "task a ran out of time", "volume can't be mounted")
def a_steps_own_deadline_hides_a_mount(plot):
    run = workflow(plot)
    pod = step(plot, run, "a", waiting("main", "ContainerCreating"))
    plot.warn(pod, 2, "FailedMount", 'secret "db" not found')
    plot.report(pod, 30, "Failed", made_up("main"), reason="DeadlineExceeded")
    node(plot, run, 31, "a", "Failed")
    fail_workflow(plot, run, 31)


@case(
    "failed",
    "out_of_memory",
    "task p2 kept running out of memory",
    task_counts={"failed": 1, "terminated": 1},
)
def a_container_is_restarted_in_place_until_its_job_gives_up(plot):
    run = job(plot, spec={"parallelism": 2})
    healthy, pod = (plot.pod(run, name, running("c"), policy="OnFailure") for name in ("p1", "p2"))
    plot.report(pod, 10, "Running", restarted(running("c"), 2, oom("c", 9)))
    plot.kill(healthy, 400, ended("c", 143, 401))
    plot.kill(pod, 401, restarted(ended("c", 143, 402), 2, oom("c", 9)))
    plot.conclude(run, 403, reason="BackoffLimitExceeded")


def fails_with(plot, *containers, **status):
    run = job(plot)
    plot.report(plot.pod(run, "p", running("a"), running("b")), 10, "Failed", *containers, **status)
    plot.conclude(run, 11, reason="BackoffLimitExceeded")


@case("failed", "out_of_memory", "container b, exit code 137, node n1")
def the_container_that_is_listed_first_exits_later(plot):
    fails_with(plot, ended("a", 1, 9), oom("b", 8))


@case("failed", "out_of_memory", "container b")
def a_helper_runs_out_of_memory_and_the_main_container_follows(plot):
    fails_with(plot, oom("b", 9), ended("main", 1, 9))


@case("failed", "error", "exit code 2 (container b", not_says=["Skipped", "StartedAt"])
def a_skipped_step_exits_in_the_same_second(plot):
    results = '[{"key":"StartedAt","value":"x","type":3}]'
    fails_with(plot, ended("a", 1, 9, message=SKIPPED), ended("b", 2, 9, message=results))


@case("failed", "out_of_memory", "container load")
def a_native_sidecar_is_stopped_after_an_init_container_fails(plot):
    init = [ended("mesh", 143, 9), oom("load", 7)]
    fails_with(plot, waiting("a", "PodInitializing"), initContainerStatuses=init)


@case("failed", "error", "no such table", "token=***", not_says=["hunter2"])
def a_termination_message_is_masked_and_keeps_its_end(plot):
    words = "retrying\n" * 400 + "token=hunter2\nno such table"
    fails_with(plot, ended("a", 3, 9, message=words))


@case("failed", "container_lost", "exit code is unknown", not_says=["137"])
def the_kubelet_makes_up_an_exit(plot):
    fails_with(plot, made_up("a"))


@case("failed", "container_error", "could not start", "no such file")
def a_command_does_not_exist(plot):
    fails_with(plot, ended("a", 128, 9, "StartError", 'exec: "trian": no such file'))


def evicted_by_its_kubelet(plot, code, phase):
    run, message = job(plot), "The node was low on resource: memory."
    notice = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    pod = plot.pod(run, "p", running("c"))
    plot.report(pod, 10, phase, ended("c", code, 10), conditions=[notice | {"message": message}])
    plot.conclude(run, 11, reason="BackoffLimitExceeded")


@case("failed", "evicted", "was evicted", "low on resource")
def an_evicted_container_exits_with_zero(plot):
    evicted_by_its_kubelet(plot, 0, "Succeeded")


@case("failed", "evicted", "was evicted", "low on resource")
def an_evicted_container_is_killed(plot):
    evicted_by_its_kubelet(plot, 143, "Failed")


@case("succeeded", None, task_counts={"succeeded": 1})
def a_restart_rule_makes_a_failure_good(plot):
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    container = {"name": "c", "restartPolicy": "Never", "restartPolicyRules": [rule]}
    run = job(plot)
    pod = plot.pod(run, "p", running("c"), spec={"containers": [container]})
    plot.report(pod, 5, "Running", ended("c", 42, 5))
    plot.report(pod, 9, "Succeeded", restarted(ended("c", 0, 9), 1, ended("c", 42, 5)))
    plot.conclude(run, 10, "Complete")


@case("failed", "pod_deleted", "lost its pod")
def somebody_deletes_a_jobs_only_pod(plot):
    run = job(plot)
    plot.kill(plot.pod(run, "p", running("c")), 10, ended("c", 143, 11))
    plot.conclude(run, 12, reason="BackoffLimitExceeded")


def gang(plot):
    run = plot.add("PyTorchJob", "r")
    names = ("master-0", "worker-1", "worker-2")
    return run, [replica(plot, run, name, running("pytorch")) for name in names]


@case("failed", "out_of_memory", "task worker-2 ran out of memory", "2 more tasks failed")
def a_gang_falls_in_one_second(plot):
    run, (master, first, second) = gang(plot)
    for pod, end in [(master, ended("pytorch", 1, 10)), (first, ended("pytorch", 1, 10))]:
        plot.report(pod, 10, "Failed", end)
    plot.report(second, 11, "Failed", oom("pytorch", 10))
    plot.conclude(run, 11)


@case("failed", "error", "task worker-2 failed with exit code 7")
def a_gangs_first_failure_decides_and_an_old_restart_does_not(plot):
    run, (master, first, second) = gang(plot)
    plot.report(first, 10, "Running", restarted(running("pytorch"), 1, oom("pytorch", 9)))
    plot.report(second, 600, "Failed", ended("pytorch", 7, 600))
    plot.report(master, 605, "Failed", ended("pytorch", 1, 605))
    plot.conclude(run, 606)
    plot.kill(first, 607, restarted(ended("pytorch", 143, 608), 1, oom("pytorch", 9)))


@case("failed", "pod_deleted", "task worker-2 lost its pod")
def a_gang_falls_after_one_of_its_pods_is_deleted(plot):
    run, (master, _, second) = gang(plot)
    plot.kill(second, 10, ended("pytorch", 143, 11))
    plot.report(master, 15, "Failed", ended("pytorch", 1, 15))
    plot.conclude(run, 16)


def fail_step(plot, run, pod, second, code, **fields):
    plot.report(pod, second, "Failed", ended("main", code, second))
    node(plot, run, second, pod["metadata"]["name"][2:], "Failed", **fields)


@case("failed", "error", "task b failed with exit code 2")
def a_later_step_fails_the_run_that_went_on(plot):
    run = workflow(plot)
    fail_step(plot, run, step(plot, run, "a", running("main")), 5, 1)
    fail_step(plot, run, step(plot, run, "b", running("main")), 9, 2)
    fail_workflow(plot, run, 9)


@case("failed", "error", "task b failed with exit code 2", "which the run tolerates")
def a_step_under_continue_on_fails_beside_the_one_that_counts(plot):
    steps = [[{"name": "a", "continueOn": {"failed": True}}, {"name": "b"}]]
    run = workflow(plot, spec={"templates": [{"name": "main", "steps": steps}]})
    first, second = (step(plot, run, name, running("main")) for name in "ab")
    fail_step(plot, run, first, 5, 1)
    fail_step(plot, run, second, 9, 2)
    fail_workflow(plot, run, 9)


@case("failed", "error", "task a failed with exit code 1")
def an_exit_handler_fails_too(plot):
    run = workflow(plot)
    fail_step(plot, run, step(plot, run, "a", running("main")), 5, 1)
    handler = step(plot, run, "bye", running("main"))
    plot.report(handler, 9, "Failed", ended("main", 2, 9))
    plot.change(run, 9, status={"nodes": {"bye": {"name": "r.onExit", "phase": "Failed"}}})
    fail_workflow(plot, run, 9)


@case("failed", "out_of_memory", "task a ran out of memory")
def only_the_engine_saw_the_pod(plot):
    run = workflow(plot)
    node(plot, run, 5, "a", "Failed", message="main: OOMKilled (exit code 137)")
    fail_workflow(plot, run, 5)


@case("failed", "error", "task test failed with exit code 2")
def a_pipeline_ignores_one_failure_and_its_finally_task_fails_too(plot):
    run = plot.add("PipelineRun", "r")
    roles = {"lint": "FailureIgnored", "test": "StepFailed", "notify": "StepFailed"}
    for code, (name, reason) in enumerate(roles.items(), 1):
        plot.now = 9 if name == "notify" else 0
        member_of = "finally" if name == "notify" else "tasks"
        child = task_run(plot, f"r-{name}", run, memberOf=member_of)
        pod = plot.pod(child, name, running("step-x"), labels={"tekton.dev/pipelineTask": name})
        plot.report(pod, 4 * code, "Failed", ended("step-x", code, 4 * code))
        plot.conclude(child, 4 * code, "Succeeded", "False", reason)
    plot.conclude(run, 13, "Succeeded", "False", "Failed")


@case("failed", "out_of_memory", "pod exec-1 ran out of memory", "likely cause")
def an_executor_runs_out_of_memory_and_the_driver_gives_up(plot):
    run = spark(plot)
    driver = plot.pod(run, "driver", running("c"), labels={"spark-role": "driver"})
    executor = plot.pod(driver, "exec-1", running("c"), labels={"spark-role": "executor"})
    plot.report(executor, 10, "Failed", oom("c", 10))
    plot.report(driver, 20, "Failed", ended("c", 1, 20))
    plot.change(run, 21, status={"applicationState": {"state": "FAILED"}})


@case("failed", "error", "the run failed.", "KeyError", not_says=["memory"])
def a_ray_job_fails_long_after_a_worker_was_restarted(plot):
    run, cluster = ray(plot)
    worker = restarted(running("ray-worker"), 1, oom("ray-worker", 0))
    plot.pod(cluster, "worker", worker, policy="Always")
    log = "Job entrypoint command failed:\n" + "epoch done\n" * 1800 + "KeyError: 'lr'"
    plot.change(run, 20 * MINUTE, status={"jobDeploymentStatus": "Failed", "message": log})
