"""What a pod requests, which images it runs, and which pipeline a run belongs to."""

import pytest

from runwake_processor.store.rows import pod_row
from runwake_runtime.errors import UserError
from runwake_runtime.links import Links
from runwake_schemas import decode_event
from runwake_watcher.normalize.requests import quantity
from tests.support.offline import fold
from tests.support.plots import START, Plot, running


def container(name, **requests):
    return {"name": name, "image": f"{name}:1", "resources": {"requests": requests}}


def sidecar(name, **requests):
    return container(name, **requests) | {"restartPolicy": "Always"}


def last_data(plot):
    return decode_event(plot.records()[-1]).data


def pod_with(spec, *statuses, **status):
    plot = Plot()
    plot.pod(plot.add("Job", "r"), "p", *statuses, spec=spec, status=status)
    return last_data(plot)


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("2", 2),
        ("250m", 0.25),
        ("1.5Gi", 1.5 * 2**30),
        ("1G", 1e9),
        ("1e3", 1000),
        ("1E", 1e18),
        ("5k", 5000),
    ],
)
def test_a_quantity_is_a_number(text, amount):
    assert quantity(text) == pytest.approx(amount)


TWO = [container("a", cpu="1", memory="1k"), container("b", cpu="500m")]


@pytest.mark.parametrize(
    ("spec", "requests"),
    [
        ({"containers": [{"name": "a"}]}, {}),
        ({}, {"cpu": 1.5, "memory": 1000}),
        ({"initContainers": [container("i", cpu="4", memory="1")]}, {"cpu": 4, "memory": 1000}),
        ({"initContainers": [sidecar("s", cpu="1")]}, {"cpu": 2.5, "memory": 1000}),
        (
            {"initContainers": [sidecar("s", cpu="1"), container("i", cpu="4")]},
            {"cpu": 5, "memory": 1000},
        ),
        (
            {"initContainers": [container("i", cpu="4"), sidecar("s", cpu="1")]},
            {"cpu": 4, "memory": 1000},
        ),
        ({"resources": {"requests": {"cpu": "8"}}}, {"cpu": 8, "memory": 1000}),
        ({"overhead": {"cpu": "100m"}}, {"cpu": 1.6, "memory": 1000}),
        ({"containers": [container("a", **{"nvidia.com/gpu": "8"})]}, {"nvidia.com/gpu": 8}),
    ],
)
def test_requests_are_what_the_scheduler_counts(spec, requests):
    assert pod_with({"containers": TWO} | spec).requests == requests


@pytest.mark.parametrize(
    ("wanted", "held", "reason", "cores"),
    [(4, 1, None, 4), (1, 4, None, 4), (400, 1, "Infeasible", 1)],
)
def test_a_resize_counts_once_a_node_could_grant_it(wanted, held, reason, cores):
    status = running("a") | {"resources": {"requests": {"cpu": str(held)}}}
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    pod = pod_with({"containers": [container("a", cpu=str(wanted))]}, status, conditions=[pending])
    assert pod.requests == {"cpu": cores}


def test_the_requests_before_a_resize_are_kept():
    plot = Plot()
    pod = plot.pod(
        plot.add("Job", "r"), "p", running("a"), spec={"containers": [container("a", cpu="1")]}
    )
    plot.change(pod, 60, spec={"containers": [container("a", cpu="2")]})
    [run] = fold(map(decode_event, plot.records()))[0].runs.values()
    row = pod_row(run, *run.pods.values())
    assert row["requests"] == '{"cpu":2.0}'
    assert (
        row["resizes"] == '[{"requests":{"cpu":1.0},"since":null,"until":"2026-06-01T00:01:00Z"}]'
    )


def test_an_image_gets_the_digest_that_its_registry_knows():
    statuses = [
        running("a") | {"imageID": "docker.io/library/a@sha256:1"},
        running("b") | {"imageID": "sha256:2"},
    ]
    pod = pod_with({"containers": TWO, "priorityClassName": "batch"}, *statuses)
    assert (pod.images, pod.priority_class) == (("a:1@sha256:1", "b:1"), "batch")


KUBEFLOW = {"pipelines.kubeflow.org/pipeline_spec": '{"name": "churn"}'}


@pytest.mark.parametrize(
    ("kind", "fields", "scheduled", "pipeline"),
    [
        ("Job", {}, False, "r"),
        ("Job", {"metadata": {"generateName": "etl-"}}, False, "etl"),
        ("Job", {"metadata": {"generateName": "etl-"}}, True, "nightly"),
        ("Job", {"labels": {"runwake.io/pipeline": "mine"}}, True, "mine"),
        ("Workflow", {"spec": {"workflowTemplateRef": {"name": "build"}}}, False, "build"),
        ("Workflow", {"annotations": KUBEFLOW}, False, "churn"),
        ("PipelineRun", {"spec": {"pipelineRef": {"name": "ci"}}}, False, "ci"),
    ],
)
def test_a_run_gets_the_name_that_its_repeats_share(kind, fields, scheduled, pipeline):
    plot = Plot()
    plot.add(kind, "r", plot.add("CronJob", "nightly") if scheduled else None, **fields)
    assert last_data(plot).pipeline == pipeline


def test_a_change_carries_its_runs_labels():
    plot = Plot()
    plot.pod(plot.add("Job", "r", labels={"team": "ads"}), "p", running("a"))
    changes = fold(map(decode_event, plot.records()))[1]
    assert [(each.labels, each.pipeline) for each in changes] == [({"team": "ads"}, "r")] * 2


def test_a_link_escapes_its_values_and_shows_only_where_they_are_known():
    links = Links.parse(
        [
            "\ufeffRun=https://a.test/${pipeline}?t=${from}\r\n\r\nflyte:UI=https://b.test/${run}",
            "Logs=http://c.test/${pod}",
        ]
    )

    def urls(**values):
        return [link.url for link in links.fill("argo", values, START, START)]

    assert urls(pipeline='a/b&c"<', run="r") == [
        "https://a.test/a%2Fb%26c%22%3C?t=2026-05-31T23%3A59%3A00Z"
    ]
    assert (urls(run="r"), urls(pipeline="x", pod="p")) == ([], ["http://c.test/p"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("https://a.test", "must look like"),
        ("Logs=javascript:alert(1)", "must look like"),
        ("Logs=https://a.test/${pods}", r"has \$\{pods\}, which is not one of"),
        ("Logs=https://a.test/$", "starts no placeholder"),
        ("Logs=https://${run}/", "in its host"),
    ],
)
def test_a_faulty_link_is_refused_with_its_cause(line, words):
    with pytest.raises(UserError, match=words):
        Links.parse([line])
