"""Runs that somebody ended, and the times of runs."""

from tests.causes.table import case, fail_workflow, job, spark, workflow
from tests.support.plots import at


@case("terminated", "deleted", "by its schedule hourly, which replaced it with next")
def a_cron_job_replaces_its_job(plot):
    schedule = plot.add("CronJob", "hourly", spec={"concurrencyPolicy": "Replace"})
    plot.delete(job(plot, owner=schedule), 60)
    plot.conclude(job(plot, "next", owner=schedule), 70, "Complete")


@case("terminated", "deleted", "deleted before it finished", not_says=["replaced"])
def a_job_is_deleted_as_a_schedule_that_replaces_nothing_fires(plot):
    schedule = plot.add("CronJob", "hourly")
    plot.delete(job(plot, owner=schedule), 60)
    plot.conclude(job(plot, "next", owner=schedule), 70, "Complete")


@case("terminated", "deleted", "together with its schedule hourly")
def a_schedules_deletion_is_seen_second(plot):
    schedule = plot.add("CronJob", "hourly")
    plot.delete(job(plot, owner=schedule), 60)
    plot.delete(schedule, 61)


@case("terminated", "deleted", "together with its namespace ns")
def a_namespace_is_deleted(plot):
    run = job(plot)
    plot.add("Namespace", "ns", metadata={"deletionTimestamp": at(5)})
    plot.delete(run, 10)


def stopped_with(plot, **labels):
    run = workflow(plot)
    labels = {f"workflows.argoproj.io/{key.replace('_', '-')}": v for key, v in labels.items()}
    plot.change(run, 5, spec={"shutdown": "Stop"}, metadata={"labels": labels})
    fail_workflow(plot, run, 6)


@case("terminated", "cancelled", "ops@example.com asked it to stop")
def argo_names_who_stopped_a_workflow(plot):
    stopped_with(plot, action="Stop", actor="1234", actor_email="ops.at.example.com")


@case("terminated", "cancelled", "it was asked to stop", not_says=["1234"])
def the_actor_of_another_action_is_not_blamed(plot):
    stopped_with(plot, action="Resume", actor="1234")


@case("terminated", "pod_security", "gave up", "pod security")
def volcano_gives_up_on_pods_that_are_refused(plot):
    run = plot.add("VolcanoJob", "r", status={"state": {"phase": "Pending"}})
    plot.warn(run, 1, "FailedCreate", "pods is forbidden: violates PodSecurity")
    plot.change(run, 170, status={"state": {"phase": "Terminated"}})


@case("failed", "error", started_at=at(0), finished_at=at(50), duration_seconds=50)
def a_spark_retry_moves_the_start_and_keeps_the_old_end(plot):
    run = spark(plot)
    plot.change(
        run, 10, status={"applicationState": {"state": "FAILING"}, "terminationTime": at(10)}
    )
    plot.change(run, 30, status={"lastSubmissionAttemptTime": at(30)})
    plot.change(run, 50, status={"applicationState": {"state": "FAILED"}})


@case("succeeded", None, started_at=at(0), duration_seconds=16)
def a_job_is_resumed(plot):
    run = job(plot)
    plot.change(run, 11, status={"startTime": at(11)})
    plot.conclude(run, 16, "Complete")


@case("failed", "error", "unknown", finished_at=None, duration_seconds=None, seen_late=True)
def a_run_is_first_seen_finished_with_no_end_time(plot):
    spark(plot, "FAILED")


@case("terminated", "deleted", started_at=at(9), finished_at=at(9))
def the_watchers_clock_is_behind(plot):
    plot.delete(plot.add("Job", "r", status={"active": 1, "startTime": at(9)}), 5)
