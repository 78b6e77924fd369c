"""Run calls on the workers of a Dask scheduler."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from itertools import repeat
from typing import Any

from broadsheet.errors import BroadsheetError, MissingDependencyError, UsageError
from broadsheet.execution.protocol import Request, Response, emit_worker_record
from broadsheet.execution.worker_process import ProcessPool, WorkerLostError
from broadsheet.utils.optional_dependencies import create_missing_extra_error
from broadsheet.version import __version__

try:
    import distributed
except ImportError as error:
    raise create_missing_extra_error("cluster", "--scheduler") from error

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
THREAD_COUNT_MAX_AGE_SECONDS = 2
CALLS_PER_THREAD = 2
"""Each thread has a call in reserve, so that it never waits for the network."""
DASK_LOGGER_NAMES = "distributed", "distributed.client", "tornado.application"
"""They log tracebacks for what is reported here in one line. Dask sets a level on each, so none inherits one."""

_process_pool = ProcessPool()
"""The child processes of the Dask worker that imports this module."""


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        self._address = address
        for logger_name in DASK_LOGGER_NAMES:
            logging.getLogger(logger_name).setLevel(logging.CRITICAL)
        try:
            distributed.comm.addressing.get_address_host_port(address)
            self._client: Any = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler {address} is not an address such as tcp://10.0.0.1:8786: {error}") from error
        except (OSError, RuntimeError, TypeError) as error:
            raise BroadsheetError(f"{address}: no Dask scheduler answers: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self._update_thread_count()
        if not self._thread_count:
            logger.info("The scheduler at %s has no workers yet. Waiting for some.", address)

    @property
    def capacity(self) -> int:
        """Follows the workers as they join and leave."""
        if time.monotonic() - self._thread_count_time > THREAD_COUNT_MAX_AGE_SECONDS:
            self._update_thread_count()
        return CALLS_PER_THREAD * max(1, self._thread_count)

    def allocate_threads(self, page_count: int) -> Iterator[int]:
        return repeat(1)

    def submit(self, call: Callable[[], Any], timeout_seconds: float | None) -> Future[Any]:
        self._check_connection()
        request = Request.from_call(call, timeout_seconds)
        try:
            return self._executor.submit(run_broadsheet_task, request, __version__)
        except distributed.client.ClosedClientError as error:
            raise self._create_connection_error() from error

    def get_result(self, future: Future[Any]) -> Any:
        try:
            response, log_records = future.result()
        except distributed.KilledWorker as error:
            raise WorkerLostError("each Dask worker that took it died") from error
        except (CancelledError, OSError) as error:
            raise self._create_connection_error() from error
        except ImportError as error:
            raise MissingDependencyError(f"A Dask worker lacks Broadsheet: {error}") from error
        for record in log_records:
            emit_worker_record(record)
        return response.unpack()

    def close(self) -> None:
        self._client.close()

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._create_connection_error()

    def _update_thread_count(self) -> None:
        self._check_connection()  # A request to a lost scheduler would wait for the connection timeout.
        try:
            self._thread_count = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:
            raise self._create_connection_error() from error
        self._thread_count_time = time.monotonic()

    def _create_connection_error(self) -> BroadsheetError:
        return BroadsheetError(f"{self._address}: the Dask scheduler is gone. Run the same command again to resume.")


def run_broadsheet_task(request: Request, client_version: str) -> tuple[Response, list[logging.LogRecord]]:
    """Runs on a Dask worker, whose dashboard shows this function's name."""
    if client_version != __version__:
        raise MissingDependencyError(
            f"A Dask worker has Broadsheet {__version__}, and this run needs {client_version}."
        )
    log_records: list[logging.LogRecord] = []
    return _process_pool.run_request(request, log_records.append), log_records
