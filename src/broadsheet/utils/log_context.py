"""Tag log records with the page or issue that is being processed."""

import logging
from contextvars import ContextVar

PACKAGE_LOGGER_NAME = "broadsheet"

current_subject: ContextVar[str] = ContextVar("current_subject", default="")
"""The name of a page or an issue. Set it for a block with `with current_subject.set(name):`."""


def tag_record(record: logging.LogRecord) -> bool:
    """Set `record.subject`, unless the worker process that made the record has. Use it as a handler's filter."""
    vars(record).setdefault("subject", current_subject.get())
    return True
