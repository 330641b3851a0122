"""A bug is an error that nobody expected. It is never passed off as an outage."""

from prometheus_client import Counter

from runwake_runtime.logs import log

BUGS = Counter("runwake_bugs", "Errors that waiting can't cure.", ["part"], registry=None)


def report_bug(part: str, error: BaseException, **where: object) -> None:
    """Log the traceback and count it."""
    BUGS.labels(part).inc()
    log.error("unexpected error", part=part, exc_info=error, **where)
