"""Prints last month's bill for each team as CSV. A run's team is its label `team`."""

import csv
import os
import sys
from datetime import UTC, datetime, timedelta

import httpx

PRICE_PER_HOUR = {"cpu": 0.04, "memory": 0.005 / 2**30, "nvidia.com/gpu": 2.50}


def price(hours: dict[str, float]) -> str:
    return f"{sum(PRICE_PER_HOUR.get(name, 0) * amount for name, amount in hours.items()):.2f}"


until = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
since = (until - timedelta(days=1)).replace(day=1)
# Or give the period as two arguments.
period = sys.argv[1:] or [since.isoformat(), until.isoformat()]
token = os.environ.get("RUNWAKE_API_TOKEN")
answer = httpx.get(
    os.environ.get("RUNWAKE_API_URL", "http://127.0.0.1:8080") + "/api/v1/report",
    params={"by": "label:team", "since": period[0], "until": period[1], "limit": 100_000},
    headers={"Authorization": f"Bearer {token}"} if token else {},
    timeout=60,
)
report = answer.raise_for_status().json()

bill = csv.writer(sys.stdout, lineterminator="\n")
bill.writerow(["team", "runs", "cost", "of which wasted"])
for item in report["items"]:
    if item["runs"]:
        team = item["key"] or "(no team)"
        bill.writerow([team, item["runs"], price(item["hours"]), price(item["wasted_hours"])])
for doubt in report["incomplete"]:
    print(f"The bill is incomplete: {doubt}", file=sys.stderr)
