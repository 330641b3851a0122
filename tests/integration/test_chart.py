"""The chart renders what the real API server admits under `restricted`, with no spare right."""

import copy
import json
import re
from pathlib import Path

import pytest
import yaml

from runwake.doctor.cluster import detail_resources, watched_resources
from runwake.guard.manifests import chart_data
from runwake.local import KubeError
from runwake.local.control_plane import KUBERNETES
from runwake.notifier.messages import Style
from runwake.notifier.routes import read_routes
from runwake_watcher.engines.contract import NAMESPACES
from tests.support.chart import CHART, LEAST, Container, helm, pods_of, render
from tests.support.programs import debian_program, run

MOST = LEAST | {
    "image": {"repository": "runwake", "tag": "1", "pullSecrets": ["pull"]},
    "kafka": {"bootstrapServers": "kafka:9093", "compression": "gzip", "ca": {"secret": "kafka"}},
    "database": {
        "url": {"secret": "database"},
        "ca": {"secret": "database"},
        "migration": {"url": {"secret": "owner"}, "grantTo": "app"},
    },
    "watcher": {
        "selector": 'team in (a,b),note!="x"',
        "mappings": {"build.yaml": "engine: build\n"},
        "extraResources": ["builds.example.com"],
        "kafka": {"certificate": {"secret": "watcher"}},
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "tolerations": [{"operator": "Exists"}],
        "podLabels": {"team": "platform"},
    },
    "processor": {
        "auth": {
            "kubernetes": True,
            "otherClusters": {"West": {"server": "https://west.invalid", "token": {"secret": "w"}}},
            "oidc": {
                "issuerUrl": "https://login.invalid",
                "clientIds": ["runwake"],
                "requiredClaims": {"hd": "example.com", "unit": "Data Science"},
            },
        },
        "retention": "90d",
        "acceptLogLoss": True,
    },
    "reviewer": {"enabled": True},
    "ingress": {"enabled": True, "host": "runwake.example.com", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "apiFrom": [{"podSelector": {"matchLabels": {"a": "b"}}}]},
    "guard": {
        "enabled": True,
        "guards": ["volcano-repeats", "kubeflow-cache", "schedule-heartbeats", "deletions"],
        "tls": {"secret": "guard"},
        "webhookAnnotations": {"cert-manager.io/inject-ca-from": "runwake/guard"},
    },
    "reconciler": {"enabled": True, "url": "http://ml-pipeline.kubeflow:8888", "multiUser": True},
    "monitoring": {
        "labels": {"release": "metrics"},
        "serviceMonitor": {"enabled": True},
        "alerts": {"enabled": True},
        "dashboard": {"enabled": True},
    },
}
OPERATORS_KINDS = ("ServiceMonitor", "PrometheusRule")


def rules_of(objects, kind):
    return [rule for each in objects if each["kind"] == kind for rule in each["rules"]]


@pytest.mark.parametrize("values", [LEAST, MOST], ids=["least", "most"])
def test_every_object_and_pod_passes_a_dry_run_under_restricted(stack, kube, namespace, values):
    levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": levels}})
    objects = [each for each in render(values, namespace) if each["kind"] not in OPERATORS_KINDS]
    # The level is enforced on pods alone. A Deployment that breaks it is merely warned about.
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}
        | {"metadata": template["metadata"] | {"name": name, "namespace": namespace}}
        for name, template in pods_of(objects).items()
    ]
    assert len(pods) == (5 if values is MOST else 2)
    kubectl = [KUBERNETES.program("kubectl"), f"--kubeconfig={stack.kubeconfig}", "--cache-dir="]
    flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"]
    done = run(*kubectl, "create", *flags, input=yaml.safe_dump_all([*objects, *pods]))
    assert done.stdout.count("created (server dry run)") == len(objects) + len(pods)

    lax = copy.deepcopy(pods[0])
    del lax["spec"]["containers"][0]["securityContext"]
    with pytest.raises(KubeError, match="violates PodSecurity"):
        kube.create(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", lax)


def test_the_chart_passes_its_linter():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=MOST).stdout


def test_the_watcher_may_read_all_that_it_watches_and_write_only_its_lease():
    objects = render(LEAST)
    reading = [rule for rule in rules_of(objects, "ClusterRole") if "resourceNames" not in rule]
    assert {(*rule["apiGroups"], *rule["resources"]) for rule in reading} == {
        (each.group, each.plural)
        for each in (*watched_resources(), *detail_resources(), NAMESPACES)
    }
    assert {verb for rule in rules_of(objects, "ClusterRole") for verb in rule["verbs"]} == {
        "get",
        "list",
        "watch",
    }
    assert [rule["resources"] for rule in rules_of(objects, "Role")] == [["leases"]]


def test_a_processor_that_reviews_tokens_may_also_learn_when_a_namespace_began():
    objects = render(LEAST | {"watcher": {"enabled": False}, "processor": MOST["processor"]})
    rights = {(*rule["verbs"], *rule["resources"]) for rule in rules_of(objects, "ClusterRole")}
    assert rights == {
        ("create", "tokenreviews"),
        ("create", "subjectaccessreviews"),
        ("get", "namespaces"),
    }


def test_with_other_clusters_the_processor_still_reaches_its_own_as_the_pod(tmp_path):
    objects = render(LEAST | {"processor": MOST["processor"]})
    stored = {each["metadata"]["name"]: each["data"] for each in objects if "data" in each}
    stored |= {"database": {"url": "unused"}, "w": {"token": "the-wests-token"}}
    env = Container(pods_of(objects)["processor"], tmp_path, stored).env
    assert env["RUNWAKE_AUTH_KUBERNETES"] == "east,West=West"
    assert env["RUNWAKE_OIDC_REQUIRED_CLAIMS"] == "hd=example.com,unit=Data Science"

    kubectl = [KUBERNETES.program("kubectl"), f"--kubeconfig={env['KUBECONFIG']}"]
    config = json.loads(run(*kubectl, "config", "view", "--output=json").stdout)
    servers = {each["name"]: each["cluster"]["server"] for each in config["clusters"]}
    tokens = {each["name"]: each["user"]["tokenFile"] for each in config["users"]}
    here = config["current-context"]
    assert servers == {here: "https://kubernetes.default.svc", "West": "https://west.invalid"}
    assert tokens[here] == "/var/run/secrets/kubernetes.io/serviceaccount/token"
    assert (Path(env["KUBECONFIG"]).parent / tokens["West"]).read_text() == "the-wests-token"


@pytest.mark.parametrize("metrics", [[], [{"namespaceSelector": {"matchLabels": {"c": "d"}}}]])
def test_a_network_policy_opens_only_the_guard_to_everyone(metrics):
    policy = MOST["networkPolicy"] | {"metricsFrom": metrics}
    admitted = {
        each["spec"]["podSelector"]["matchLabels"]["app.kubernetes.io/component"]: [
            peer for rule in each["spec"].get("ingress", ()) for peer in rule.get("from") or ["all"]
        ]
        for each in render(MOST | {"networkPolicy": policy})
        if each["kind"] == "NetworkPolicy"
    }
    assert admitted == {
        "processor": metrics + policy["apiFrom"],
        "watcher": metrics,
        "reconciler": metrics,
        "guard": ["all"],
    }


@pytest.mark.parametrize(
    ("backend", "service"),
    [
        ({}, {"name": "runwake-processor", "port": {"name": "http"}}),
        ({"service": "proxy", "port": 4180}, {"name": "proxy", "port": {"number": 4180}}),
    ],
)
def test_the_ingress_leads_to_the_processor_or_to_its_proxy(backend, service):
    objects = render(LEAST | {"ingress": MOST["ingress"] | {"backend": backend}})
    [spec] = (each["spec"] for each in objects if each["kind"] == "Ingress")
    assert spec["rules"][0]["http"]["paths"][0]["backend"]["service"] == service
    assert spec["tls"] == [{"hosts": ["runwake.example.com"], "secretName": "tls"}]


def test_the_chart_has_the_guards_own_webhooks_and_rights():
    stored = (CHART / "guards.yaml").read_text()
    assert stored == chart_data(), (
        "run: python -m runwake.guard.manifests > deploy/chart/guards.yaml"
    )


def test_a_guard_gets_only_what_its_enabled_guards_need():
    only = MOST["guard"] | {"guards": ["schedule-heartbeats"], "namespaces": ["a"]}
    objects = [
        each for each in render(LEAST | {"guard": only}) if "guard" in each["metadata"]["name"]
    ]
    assert not [each for each in objects if "Role" in each["kind"]]
    [hook] = (hook for each in objects for hook in each.get("webhooks") or ())
    assert hook["failurePolicy"] == "Ignore"
    assert hook["namespaceSelector"]["matchExpressions"][0]["values"] == ["a"]


def test_the_notifier_gets_its_routes_and_no_right_in_the_cluster(tmp_path):
    route = {"name": "ml", "match": {"label": "team=ml"}, "url_file": "ml", "format": "slack"}
    objects = render(LEAST | {"notifier": {"enabled": True, "routes": [route], "secret": "hooks"}})
    own = {each["kind"]: each for each in objects if "notifier" in each["metadata"]["name"]}
    pod = own["Deployment"]["spec"]["template"]["spec"]

    assert not any("Role" in kind for kind in own)
    assert (pod["containers"][0]["args"], pod["automountServiceAccountToken"]) == (
        ["notify"],
        False,
    )
    (tmp_path / "routes.yaml").write_text(own["ConfigMap"]["data"]["routes.yaml"])
    (tmp_path / "ml").write_text("https://hooks.invalid/ml")
    [read] = read_routes(tmp_path / "routes.yaml", "notify", Style(), 1)
    assert read.webhook.url == "https://hooks.invalid/ml"


def test_a_watcher_of_some_namespaces_needs_nothing_cluster_wide():
    objects = render(LEAST | {"watcher": {"namespaces": ["a", "b"]}})
    assert {each["metadata"].get("namespace") for each in objects} == {"runwake", "a", "b"}


@pytest.mark.parametrize(
    ("service", "other", "unneeded"),
    [("watcher", "processor", "database"), ("processor", "watcher", "cluster")],
)
def test_either_service_installs_alone_without_the_others_settings(service, other, unneeded):
    values = {key: LEAST[key] for key in LEAST if key != unneeded} | {other: {"enabled": False}}
    objects = render(values)
    assert list(pods_of(objects)) == [service]
    assert other not in json.dumps(objects)


@pytest.mark.parametrize(
    ("left_out", "named"),
    [
        ("image", "image.repository"),
        ("cluster", "set cluster"),
        ("kafka", "kafka.bootstrapServers"),
        ("database", "database.url.secret"),
        ("processor", "processor.auth.token.secret"),
    ],
)
def test_a_missing_value_is_named(left_out, named):
    values = {key: LEAST[key] for key in LEAST if key != left_out}
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode and named in done.stderr


@pytest.fixture(scope="module")
def promtool():
    program, env = debian_program("promtool", "prometheus")
    return lambda *arguments, **options: run(program, *arguments, env=env, **options)


def test_each_alert_fires_on_its_cause_and_none_on_a_healthy_pipeline(promtool, tmp_path):
    specs = [each["spec"] for each in render(MOST) if each["kind"] == "PrometheusRule"]
    groups = [group for spec in specs for group in spec["groups"]]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": groups}))
    healthy = {
        "runwake_watcher_leader{}": "1x40",
        "runwake_watcher_transactions_total{}": "0+1x40",
        'runwake_watcher_watches{status="forbidden"}': "0x40",
        "runwake_processor_events_total{}": "0+1x40",
        'runwake_processor_lag{partition="0"}': "9x40",
        "runwake_processor_unsent_seconds{}": "1x40",
        "runwake_processor_unreadable_records_total{}": "3x40",
        'runwake_findings{kind="stuck"}': "0x40",
    }
    causes = {
        None: {},
        "RunwakeWatcherDown": {"runwake_watcher_leader{}": "1x5"},
        "RunwakeWatcherNotPublishing": {"runwake_watcher_transactions_total{}": "7x40"},
        "RunwakeWatcherBlind": {'runwake_watcher_watches{status="forbidden"}': "2x40"},
        "RunwakeGap": {'runwake_watcher_gaps_total{reason="forbidden"}': "_x25 1x15"},
        "RunwakeUnreadableObjects": {"runwake_watcher_unreadable_objects_total{}": "0+1x40"},
        "RunwakeProcessorDown": {"runwake_processor_events_total{}": "0+1x5"},
        "RunwakeProcessorStalled": {"runwake_processor_events_total{}": "7x40"},
        "RunwakeWatcherSilent": {'runwake_findings{kind="stale_cluster"}': "1x40"},
        "RunwakeLag": {'runwake_processor_lag{partition="0"}': "20000x40"},
        "RunwakeFeedDelayed": {"runwake_processor_unsent_seconds{}": "0+60x40"},
        "RunwakeUnreadableRecords": {"runwake_processor_unreadable_records_total{}": "0x25 1x15"},
        "RunwakeBugs": {'runwake_bugs_total{part="ingestion"}': "_x25 1x15"},
        "RunwakeFindings": {'runwake_active_findings{kind="stuck",run_namespace="ml"}': "1x40"},
    }
    assert {rule["alert"] for group in groups for rule in group["rules"]} == set(causes) - {None}

    def scraped(series):
        job = "runwake-watcher" if series.startswith("runwake_watcher") else "runwake-processor"
        return series.replace("{", f'{{namespace="runwake",job="{job}",instance="one",')

    cases = [
        {
            "input_series": [
                {"series": scraped(series), "values": values}
                for series, values in (healthy | cause).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
                    * bool(alert),
                }
            ],
            "interval": "1m",
        }
        for alert, cause in causes.items()
    ]
    tests = {"rule_files": ["rules.yaml"], "tests": cases}
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(tests))
    assert "SUCCESS" in promtool("test", "rules", "cases.yaml", cwd=tmp_path).stdout


def test_every_query_of_the_dashboard_is_valid(promtool, tmp_path):
    [text] = [each["data"]["runwake.json"] for each in render(MOST) if "runwake.json" in str(each)]
    charts = [panel for panel in json.loads(text)["panels"] if panel["type"] != "row"]
    queries = [each["expr"] for panel in charts for each in panel["targets"]]
    rules = [
        {"record": f"query{number}", "expr": re.sub(r"\$__rate_interval", "5m", query)}
        for number, query in enumerate(queries)
    ]
    file = tmp_path / "rules.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in promtool("check", "rules", file).stdout
