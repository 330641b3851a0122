from collections import defaultdict

from runwake_watcher import metrics

HOUR = 3600


def updates(namespace):
    labels = {"resource": "pods", "namespace": namespace}
    return metrics.REGISTRY.get_sample_value("runwake_watcher_updates_total", labels)


def test_a_namespace_is_forgotten_an_hour_after_its_last_update(monkeypatch):
    monkeypatch.setitem(metrics.TRAFFIC, "pods", pods := defaultdict(metrics.Traffic))
    pods["idle"].updates += 1
    for now in (0, HOUR / 2, HOUR - 1):
        pods["busy"].updates += 1
        metrics.forget_idle_traffic(now)
    assert (updates("idle"), updates("busy")) == (1, 3)

    metrics.forget_idle_traffic(HOUR)
    assert (updates("idle"), updates("busy")) == (None, 3)

    metrics.forget_idle_traffic(2 * HOUR)
    assert not pods
    # A watch holds on to its resource's table while it waits.
    pods["idle"].updates += 1
    assert updates("idle") == 1
