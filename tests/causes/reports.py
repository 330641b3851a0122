"""Situations that users described in other projects' trackers, rebuilt from their accounts."""

from tests.causes.table import (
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
from tests.support.plots import ended, oom, running, waiting

STARTING = waiting("main", "PodInitializing")


@case("failed", "out_of_memory", "container init")
def argo_10007_which_container_ran_out_of_memory(plot):
    run = workflow(plot)
    pod = step(plot, run, "a", STARTING, init=[running("init")])
    plot.report(pod, 5, "Failed", STARTING, initContainerStatuses=[oom("init", 5)])
    node(plot, run, 6, "a", "Failed", message="OOMKilled (exit code 137)")
    fail_workflow(plot, run, 6)


@case("failed", "out_of_memory", "container wait")
def argo_4930_wait_runs_out_of_memory_after_main_succeeded(plot):
    run = workflow(plot)
    pod = step(plot, run, "a", running("main"), running("wait"))
    plot.report(pod, 5, "Failed", ended("main", 0, 4), oom("wait", 5))
    node(plot, run, 6, "a", "Failed", message="verify serviceaccount has necessary privileges")
    fail_workflow(plot, run, 6)


@case("running", "out_of_memory", "ran out of memory", "wait still runs", stuck=["sidecar"])
def argo_9083_wait_never_exits_after_main_ran_out_of_memory(plot):
    step(plot, workflow(plot), "a", oom("main", 0), running("wait"))


@case("running", "out_of_memory", "container first", stuck=["sidecar"])
def argo_10063_a_container_set_hangs_after_one_member_ran_out_of_memory(plot):
    step(plot, workflow(plot), "a", oom("first", 0), running("second"), running("wait"))


@case("running", "out_of_memory", "task a ran out of memory", stuck=["no_pod"])
def argo_13373_a_workflow_runs_on_though_its_only_pod_died(plot):
    pod = step(plot, workflow(plot), "a", running("main"))
    plot.report(pod, 5, "Failed", oom("main", 5))
    plot.delete(pod, 10)


@case("failed", "container_lost", not_says=["255"])
def argo_11354_a_runtime_loses_a_container(plot):
    run = workflow(plot)
    pod = step(plot, run, "a", running("main"))
    plot.report(pod, 5, "Failed", ended("main", 255, 5, "Unknown"))
    node(plot, run, 6, "a", "Failed")
    fail_workflow(plot, run, 6)


@case("failed", "evicted", "EmptyDir")
def tekton_6145_an_eviction_is_reported_as_an_exit_code(plot):
    run, message = task_run(plot), 'Usage of EmptyDir volume "ws" exceeds the limit "10Gi".'
    pod = plot.pod(run, "p", running("step-a"))
    plot.report(pod, 5, "Running", ended("step-a", 137, 5))
    plot.conclude(run, 5, "Succeeded", "False", "Failed", "step-a exited with code 137")
    plot.report(pod, 6, "Failed", ended("step-a", 137, 5), reason="Evicted", message=message)


@case("running", "out_of_memory", "container prepare", stuck=["no_pod"])
def tekton_10170_a_task_run_runs_on_after_its_init_container_died(plot):
    pod = plot.pod(task_run(plot), "p", STARTING, init=[running("prepare")])
    plot.report(pod, 5, "Failed", STARTING, initContainerStatuses=[oom("prepare", 5)])


@case("failed", "config", "could not start", "runAsNonRoot")
def tekton_3412_a_container_can_not_be_configured(plot):
    run = task_run(plot)
    plot.pod(run, "p", waiting("step-a", "CreateContainerConfigError", "has runAsNonRoot"))
    plot.conclude(run, 5, "Succeeded", "False", "CreateContainerConfigError")


@case("failed", "not_admitted", "turned away by its node", "capacity: 110")
def kubernetes_121475_a_full_node_uses_up_a_jobs_only_try(plot):
    run, message = job(plot), "Node didn't have enough resource: pods, capacity: 110"
    plot.report(plot.pod(run, "p"), 1, "Failed", reason="OutOfpods", message=message)
    plot.conclude(run, 2, reason="BackoffLimitExceeded")


@case("running", "evicted", "pod head was evicted")
def kuberay_3860_a_job_runs_for_ever_after_its_head_was_evicted(plot):
    run, cluster = ray(plot)
    submitter = job(plot, "submitter", owner=run)
    head = plot.pod(cluster, "head", running("ray-head"), policy="Always")
    plot.report(head, 10, "Failed", ended("ray-head", 137, 10), reason="Evicted")
    plot.pod(cluster, "head-2", running("ray-head"), policy="Always")
    plot.conclude(submitter, 15, "Complete")


@case("pending", "error", "container ray-job-submitter", stuck=["sidecar"])
def kuberay_4945_the_submitter_fails_before_the_cluster_is_ready(plot):
    _, cluster = ray(plot, "Initializing")
    plot.pod(cluster, "head", running("ray-head"), ended("ray-job-submitter", 1, 0))


@case("running", None, "pod exec-1 ran out of memory")
def spark_766_executors_die_while_the_driver_runs(plot):
    driver = plot.pod(spark(plot), "driver", running("c"), labels={"spark-role": "driver"})
    executor = plot.pod(driver, "exec-1", running("c"), labels={"spark-role": "executor"})
    plot.report(executor, 10, "Failed", oom("c", 10))


@case("running", None, "init container init-pytorch", stuck=["init"])
def pytorch_352_a_worker_waits_for_its_master_for_ever(plot):
    run = plot.add("PyTorchJob", "r")
    plot.conclude(run, 0, "Running")
    replica(plot, run, "master-0", running("pytorch"))
    replica(plot, run, "worker-0", STARTING, init=[running("init-pytorch")])
