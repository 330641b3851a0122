"""Logs go to stderr: JSON, or aligned text on a terminal."""

import logging
import os
import sys

import structlog


def configure_logs(level: str = "info") -> None:
    stamp: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    render: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(colors=not os.environ.get("NO_COLOR"), repr_native_str=True)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*stamp, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=stamp)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("runwake").setLevel(level.upper())
    if level != "debug":
        # These log each of their retries; runwake reports the outage once, with its cause.
        for library in ("aiokafka", "kubernetes_asyncio"):
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        logging.getLogger("asyncio").addFilter(_is_no_kafka_echo)


def _is_no_kafka_echo(record: logging.LogRecord) -> bool:
    """A Kafka client raises its error, and also leaves it in futures that nobody awaits."""
    kind = record.exc_info[0] if record.exc_info else None
    unawaited = "exception was never retrieved" in str(record.msg).partition("\n")[0]
    return not (unawaited and kind and kind.__module__ == "aiokafka.errors")


log: structlog.typing.FilteringBoundLogger = structlog.get_logger("runwake")
