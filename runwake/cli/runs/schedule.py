"""What `runs show` prints when the name is a schedule's."""

from runwake.cli.api_client import Api
from runwake.cli.output import Output, plain, print_items
from runwake.cli.runs.listing import RUNS
from runwake.cli.schedules import SCHEDULES

SHOWN_RUNS = 10


def show_schedule(
    api: Api, name: str, namespace: str | None, cluster: str | None, output: Output
) -> bool:
    """Print the schedule of that name with its newest runs. Returns whether there is one."""
    if "/" in name:
        namespace, _, name = name.partition("/")
    place = {"namespace": namespace, "cluster": cluster}
    if not (found := api.get("/schedules", name=name, **place)["items"]):
        return False
    schedule = max(found, key=lambda each: (each["deleted_at"] is None, each["created_at"]))
    if output in ("table", "wide"):
        print(plain(f"{name} is a {schedule['kind']}. These are its newest runs."), end="\n\n")
        print_items([schedule], SCHEDULES, output, "")
        print()
    runs = api.items("/runs", SHOWN_RUNS, owner=schedule["uid"], cluster=schedule["cluster"])
    print_items(runs, RUNS, output, "It has no runs yet.")
    return True
