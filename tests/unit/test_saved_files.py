"""Each kind of YAML file reads the same however it was saved or pasted, or the cause is named."""

import pytest
import yaml

from runwake.doctor.kinds import sample_files
from runwake.notifier.messages import Style
from runwake.notifier.routes import read_routes
from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes.kubeconfig import Kubeconfig
from runwake_watcher.mappings import load_mappings
from tests.support.backups import MAPPING, backup

KUBECONFIG = """\
current-context: it
contexts:
  - {name: it, context: {cluster: it, user: it}}
clusters:
  - {name: it, cluster: {server: "https://api.invalid"}}
users:
  - name: it
    user:
      token: hunter2
"""
ROUTES = """\
routes:
  - name: vision
    url: https://chat.invalid/hunter2
    match:
      cluster: east
"""


def routes(path):
    return [(each.group, each.filters) for each in read_routes(path, "notify", Style(), 1)]


def mappings(path):
    return [
        (each.resource, each.states, str(each.phase)) for each in load_mappings([path]).values()
    ]


KINDS = {
    "kubeconfig": (KUBECONFIG, lambda path: Kubeconfig(path).read()),
    "routes": (ROUTES, routes),
    "mapping": (MAPPING, mappings),
    "objects": (yaml.safe_dump(backup("a", phase="Done")), lambda path: sample_files([path])),
}


@pytest.fixture(params=KINDS)
def read(request, tmp_path):
    def read(save):
        text, reader = KINDS[request.param]
        (tmp_path / "file").write_bytes(save(text))
        return reader(tmp_path / "file")

    return read


SAVED = {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip().encode(),
    "loose": lambda text: f"\n# Zoë's\n---\n{text}".replace("\n", "  \n\n").encode(),
}
DAMAGED = {
    "line 1 has a Markdown fence": lambda text: f"```yaml\n{text}```\n".encode(),
    "has a tab": lambda text: text.replace("\n  ", "\n\t").encode(),
    "has a no-break space": lambda text: text.replace(": ", ":\u00a0", 1).encode(),
    "not UTF-8 text": lambda text: f"# Zoë's\n{text}".encode("cp1252"),
    "nor UTF-16 with a byte order mark": lambda text: text.encode("utf-16-le"),
}


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_like_a_clean_one(read, way):
    assert read(SAVED[way]) == read(str.encode)


@pytest.mark.parametrize("cause", DAMAGED)
def test_the_cause_is_named_and_no_secret_is_quoted(read, cause):
    with pytest.raises(UserError, match=cause) as refused:
        read(DAMAGED[cause])
    assert "hunter2" not in str(refused.value) and "\n" not in str(refused.value)


def test_typographic_quotes_do_not_make_a_route_that_never_matches(tmp_path):
    (tmp_path / "file").write_text(ROUTES.replace("east", "“east”"))
    with pytest.raises(UserError, match=r"line 5: .*“east”"):
        routes(tmp_path / "file")
