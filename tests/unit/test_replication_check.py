"""What the doctor says of a topic's copies."""

import pytest

from runwake.doctor.replication import check_replication
from runwake_runtime.kafka.replication import Brokers


@pytest.mark.parametrize(
    ("copies", "in_sync", "needed", "up", "meant", "said"),
    [
        (3, 3, 2, 6, 3, []),
        (2, 2, 1, 2, 1, []),
        (1, 1, 1, 1, 1, []),
        (1, 1, 1, 3, 1, ["warning: meant for more"]),
        (2, 2, 1, 2, 3, ["warning: meant for more"]),
        (3, 3, 1, 3, 3, ["warning: may have one copy"]),
        (3, 3, 3, 3, 3, ["warning: while any broker restarts"]),
        (3, 2, 2, 2, 3, ["warning: only 2 in sync"]),
        (3, 1, 2, 1, 3, ["failed: takes no writes"]),
        (1, 1, 2, 3, 3, ["warning: meant for more", "failed: can never meet"]),
    ],
)
def test_the_worst_partition_decides(copies, in_sync, needed, up, meant, said):
    sound = {"replicas": range(copies), "isr": range(copies)}
    partitions = [sound, sound | {"isr": range(in_sync)}]
    checks = check_replication("it", partitions, needed, Brokers(up, meant))
    for check, (verdict, ending) in zip(checks, (each.split(": ") for each in said), strict=True):
        assert check.verdict == verdict and check.finding.endswith(ending)
