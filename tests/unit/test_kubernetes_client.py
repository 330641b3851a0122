import subprocess
import sys

CHECK = """
import gc, sys
import runwake_watcher.service
loaded = {each.__name__ for each in gc.get_objects() if isinstance(each, type)}
assert "ApiClient" in loaded and "V1Pod" not in loaded
import kubernetes_asyncio
assert kubernetes_asyncio.client.V1Pod and kubernetes_asyncio.config.load_kube_config
"""


def test_the_watcher_loads_no_generated_model_and_others_still_can():
    assert subprocess.run([sys.executable, "-c", CHECK]).returncode == 0
