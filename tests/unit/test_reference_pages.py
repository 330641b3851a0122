"""The reference pages name every setting, metric and alert, and none that does not exist."""

import re

import typer
import yaml

import runwake_processor.findings.gauge  # noqa: F401  It registers its metric.
from runwake.acting.metrics import GUARD, RECONCILER
from runwake.cli import app
from runwake.notifier.service import REGISTRY as NOTIFIER
from runwake_processor.metrics import REGISTRY as PROCESSOR
from runwake_watcher.metrics import REGISTRY as WATCHER
from tests.support.chart import CHART, ROOT, pods_of, render

VARIABLE = r"RUNWAKE_[A-Z_]*[A-Z]\b"


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def variables_of(command):
    yield from (each.envvar for each in command.params if each.envvar)
    for child in getattr(command, "commands", {}).values():
        yield from variables_of(child)


def settings():
    sources = [
        file
        for folder in ("runwake", "runtime", "watcher", "processor")
        for file in (ROOT / folder).rglob("*.py")
    ]
    quoted = {name for file in sources for name in re.findall(f'"({VARIABLE})"', file.read_text())}
    flagged = set(variables_of(typer.main.get_command(app)))
    return {name for name in quoted | flagged if name.startswith("RUNWAKE_")}


def documented_settings():
    text = page("reference/settings")
    from_files = {f"{name}_FILE" for name in re.findall(rf"({VARIABLE})\[_FILE\]", text)}
    return set(re.findall(VARIABLE, text)), from_files


def metrics():
    return {
        family.name + "_total" * (family.type == "counter")
        for registry in (WATCHER, PROCESSOR, GUARD, RECONCILER, NOTIFIER)
        for family in registry.collect()
        if family.name.startswith("runwake_")
    }


def test_the_settings_page_names_exactly_the_settings():
    named, from_files = documented_settings()
    assert named == settings() - from_files


def test_the_chart_and_the_compose_file_set_only_real_settings():
    files = [ROOT / "docker-compose.yml", *(CHART / "templates").iterdir()]
    used = {name for file in files for name in re.findall(VARIABLE, file.read_text())}
    assert used - set.union(*documented_settings()) == {"RUNWAKE_PORT"}  # Compose's own.


def test_the_metrics_page_names_exactly_the_metrics():
    named = re.findall(r"^\| `(runwake_\w+)", page("reference/metrics"), re.MULTILINE)
    assert set(named) == metrics()


def test_the_alerts_and_the_dashboard_use_only_real_metrics():
    files = [CHART / "dashboard.json", *(CHART / "alerts").iterdir()]
    used = {name for file in files for name in re.findall(r"runwake_\w+", file.read_text())}
    assert used and {name.removesuffix("_bucket") for name in used} <= metrics()


def test_the_metrics_page_says_what_to_do_for_each_alert():
    rules = "".join(file.read_text() for file in (CHART / "alerts").iterdir())
    explained = re.findall(r"^\| `(Runwake\w+)`", page("reference/metrics"), re.MULTILINE)
    assert set(explained) == set(re.findall(r"alert: (\w+)", rules))


def test_the_install_pages_values_render():
    [values] = re.findall(r"```yaml\n(.*?)```", page("how-to/install"), re.DOTALL)
    assert set(pods_of(render(yaml.safe_load(values)))) == {"watcher", "processor", "migrate"}
