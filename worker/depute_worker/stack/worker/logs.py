"""A worker's log: one JSON object a line, rotated by size."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging.handlers import RotatingFileHandler
from pathlib import Path

import structlog

MAX_LOG_BYTES = 5 * 2**20
KEPT_LOGS = 3


_MASK: ContextVar[Callable[[str], str]] = ContextVar("mask", default=str)


@contextmanager
def about_job(job_id: str, mask: Callable[[str], str]) -> Iterator[None]:
    """Lines that this thread logs meanwhile name the job, and hold none of its secrets."""
    token = _MASK.set(mask)
    try:
        with structlog.contextvars.bound_contextvars(job=job_id):
            yield
    finally:
        _MASK.reset(token)


def _masked(_: object, __: str, line: structlog.typing.EventDict) -> structlog.typing.EventDict:
    # Only errors can quote a job's text.
    return {**line, "exception": _MASK.get()(line["exception"])} if "exception" in line else line


def start_logging(file: Path, *, echo: bool) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: the rich kind prints local variables, and so environment values.
        structlog.processors.format_exc_info,
        _masked,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handlers: list[logging.Handler] = [
        RotatingFileHandler(file, maxBytes=MAX_LOG_BYTES, backupCount=KEPT_LOGS)
    ]
    if echo:
        handlers.append(logging.StreamHandler(sys.stderr))
    formatter = structlog.stdlib.ProcessorFormatter(
        processor=structlog.processors.JSONRenderer(), foreign_pre_chain=shared
    )
    for handler in handlers:
        handler.setFormatter(formatter)
    logging.basicConfig(handlers=handlers, level=logging.INFO, force=True)
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
