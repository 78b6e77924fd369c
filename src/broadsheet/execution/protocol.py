"""The messages between a worker process and its parent, which travel pickled through a pair of pipes."""

import logging
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import cloudpickle

from broadsheet.utils.log_context import PACKAGE_LOGGER_NAME


@dataclass(frozen=True)
class Request:
    """The call is pickled on its own, so that a Dask worker can pass it on without importing what it needs."""

    pickled_call: bytes
    timeout_seconds: float | None
    log_level: int

    @classmethod
    def from_call(cls, call: Callable[[], Any], timeout_seconds: float | None) -> Request:
        log_level = logging.getLogger(PACKAGE_LOGGER_NAME).getEffectiveLevel()
        return cls(cloudpickle.dumps(call), timeout_seconds, log_level)


@dataclass(frozen=True)
class CallStarted:
    """The worker has imported what the call needs, so its timeout starts now."""


@dataclass(frozen=True)
class Response:
    pickled_value: bytes
    is_error: bool = False

    def unpack(self) -> Any:
        """Return what the call returned, or raise what it raised."""
        value = pickle.loads(self.pickled_value)
        if self.is_error:
            raise value
        return value


type WorkerMessage = CallStarted | logging.LogRecord | Response


def send_message(pipe: IO[bytes], message: Request | WorkerMessage) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def emit_worker_record(record: logging.LogRecord) -> None:
    """Pass a worker's log record to this process's handlers."""
    logging.getLogger(record.name).handle(record)
