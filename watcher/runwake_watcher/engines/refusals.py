"""Why the API server would not create a run's pod, from a controller's account of it."""

from runwake_schemas import REFUSALS

QUOTA, POD_SECURITY, REFUSED = REFUSALS
CAUSES = {"exceeded quota": QUOTA, "violates PodSecurity": POD_SECURITY}


def refusal_in(message: str) -> str | None:
    found = next((cause for words, cause in CAUSES.items() if words in message), None)
    return found or (REFUSED if "is forbidden" in message else None)


def without_usage(message: str) -> str:
    """A quota's refusal counts what is in use, which changes with every other pod."""
    before, found, after = message.partition(", used: ")
    limit = after.partition(", limited: ")[2]
    return f"{before}, limited: {limit}" if found and limit else message
