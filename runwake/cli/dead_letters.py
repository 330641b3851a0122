"""`runwake dead-letters`."""

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api
from runwake.cli.output import Column, Output, print_items

DEAD_LETTERS = [
    Column("PARTITION", "partition"),
    Column("OFFSET", "offset"),
    Column("BYTES", "size"),
    Column("CAUSE", "cause"),
    Column("BEGINNING", "beginning", wide=True),
]


def dead_letters(
    limit: api_client.Limit = 100,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """List the log's records that could not be read, with position and cause."""
    found = Api.at(api_url).items("/dead-letters", limit)
    print_items(found, DEAD_LETTERS, output, "No dead letters.")
