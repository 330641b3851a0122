"""Runs that have not ended."""

from tests.causes.table import case, job, node, ray, step, task_run, workflow
from tests.support.plots import ended, oom, restarted, running, waiting

QUOTA = 'pods "r-x" is forbidden: exceeded quota: q, requested: cpu=2, used: cpu=1, limited: cpu=2'
CREATING = waiting("c", "ContainerCreating")


@case("running", "out_of_memory", "kept running out of memory", stuck=["crash_loop"])
def a_container_waits_to_be_restarted(plot):
    looping = restarted(waiting("c", "CrashLoopBackOff"), 2, oom("c", 0))
    plot.report(plot.pod(job(plot), "p", running("c"), policy="OnFailure"), 9, "Running", looping)


@case("running", "out_of_memory", "kept running out of memory", "still running")
def a_container_runs_again_for_now(plot):
    plot.pod(job(plot), "p", restarted(running("c"), 2, oom("c", 0)), policy="OnFailure")


@case("running", "sidecar", "work has exited, but istio-proxy still runs", stuck=["sidecar"])
def a_known_sidecar_outlives_the_work(plot):
    plot.pod(job(plot), "p", running("istio-proxy"), ended("work", 0, 0))


@case("running", "sidecar", "work has exited, but shipper still runs", stuck=["sidecar"])
def an_unknown_sidecar_outlives_the_work(plot):
    plot.pod(job(plot), "p", running("shipper"), ended("work", 0, 0))


@case("running", None, "the run is running.")
def one_step_of_a_task_run_follows_another(plot):
    plot.pod(task_run(plot), "p", ended("step-a", 0, 0), running("step-b"))


@case("running", None)
def argo_saves_a_steps_outputs(plot):
    step(plot, workflow(plot), "a", ended("main", 0, 0), running("wait"))


@case("pending", "quota_exceeded", "quota refuses its pod", "limited", stuck=["quota_exceeded"])
def a_quota_refuses_a_jobs_pod(plot):
    plot.warn(plot.add("Job", "r"), 1, "FailedCreate", QUOTA)


@case("pending", "pod_security", "pod security refuses", "runAsNonRoot", stuck=["pod_security"])
def pod_security_refuses_the_pod_of_a_child_run(plot):
    child = plot.add("Job", "child", plot.add("JobSet", "r"))
    plot.warn(child, 1, "FailedCreate", "forbidden: violates PodSecurity: runAsNonRoot != true")


@case("pending", "quota_exceeded", "quota refuses", stuck=["quota_exceeded"])
def a_quota_refuses_a_ray_clusters_head(plot):
    plot.warn(ray(plot, "Initializing")[1], 1, "FailedToCreateHeadPod", QUOTA)


@case("running", None, not_says=["quota"])
def a_refusal_ends_when_a_pod_is_created(plot):
    run = job(plot)
    plot.warn(run, 1, "FailedCreate", QUOTA)
    plot.now = 5
    plot.pod(run, "p", running("c"))


@case("pending", "quota_exceeded", "requested: cpu=2", not_says=["used"], stuck=["quota_exceeded"])
def a_task_run_says_that_it_exceeds_a_quota(plot):
    run = plot.add("TaskRun", "r")
    plot.conclude(run, 1, "Succeeded", "Unknown", "ExceededResourceQuota", QUOTA)


@case("running", "quota_exceeded", "task a is blocked", stuck=["quota_exceeded"])
def an_argo_node_says_so(plot):
    node(plot, workflow(plot), 1, "a", "Pending", message=QUOTA)


@case("running", "mount", "volume can't be mounted", '"db" not found', stuck=["mount"])
def a_secret_can_not_be_mounted(plot):
    plot.warn(plot.pod(job(plot), "p", CREATING), 1, "FailedMount", 'secret "db" not found')


@case("running", "sandbox", "network", stuck=["sandbox"])
def a_pod_with_init_containers_gets_no_address(plot):
    pod = plot.pod(job(plot), "p", CREATING, init=[waiting("init", "PodInitializing")])
    plot.warn(pod, 1, "FailedCreatePodSandBox", "failed to assign an IP address")


@case("running", None, "in init container load", not_says=["mount"], stuck=["init"])
def a_mount_recovers_and_an_init_container_hangs(plot):
    pod = plot.pod(job(plot), "p", CREATING, init=[waiting("load", "PodInitializing")])
    plot.warn(pod, 1, "FailedMount", "failed to sync configmap cache")
    plot.change(pod, 3, status={"initContainerStatuses": [running("load")]})


@case("running", None, "still being created (node n1)", stuck=["creation"])
def a_pod_hangs_in_creation_with_no_warning(plot):
    plot.pod(job(plot), "p", CREATING)


@case("pending", None, "has no pod", stuck=["no_pod"])
def no_controller_takes_a_workflow(plot):
    plot.add("Workflow", "r")


@case("pending", "queued", "queued")
def a_volcano_job_is_not_admitted_yet(plot):
    plot.add("VolcanoJob", "r", status={"state": {"phase": "Pending"}})


@case("pending", "queued", "waiting for lock")
def a_workflow_waits_for_a_lock(plot):
    plot.add("Workflow", "r", status={"phase": "Pending", "message": "Waiting for lock ns/db"})


@case("running", "queued", "waits for its turn")
def an_argo_pod_waits_in_volcanos_queue(plot):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    pod = step(plot, workflow(plot), "a", spec={"schedulerName": "volcano", "nodeName": None})
    plot.change(pod, 1, status={"conditions": [condition | {"message": "3 Insufficient cpu"}]})


@case("running", None)
def a_ray_job_runs_on_a_cluster_that_it_does_not_own(plot):
    plot.add("RayJob", "r", status={"jobDeploymentStatus": "Running"})


@case("pending", "image_pull", "pod head is blocked", stuck=["image_pull"])
def a_pod_is_seen_before_the_link_to_its_run(plot):
    _, cluster = ray(plot, "Initializing")
    plot.pod(cluster, "head", waiting("ray-head", "ImagePullBackOff"))
    plot.notices[1:] = reversed(plot.notices[1:])
