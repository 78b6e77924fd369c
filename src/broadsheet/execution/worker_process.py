"""Run requests in child processes, so that one that crashes or hangs fails alone.

Both a local run and a Dask worker do their work this way.
"""

import logging
import pickle
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

from broadsheet.execution.protocol import CallStarted, Request, Response, send_message
from broadsheet.execution.spawn import can_fork, start_worker

type RecordHandler = Callable[[logging.LogRecord], None]

MAX_PREFORKED_PROCESSES = 16
"""Each takes a few milliseconds, whether or not it is ever needed."""
MAX_TIMEOUT_SECONDS = 1_000_000
OUT_OF_MEMORY_RETURN_CODE = -9
"""Linux sends SIGKILL."""


class WorkerLostError(Exception):
    """The worker process died, or was killed after its timeout."""


class WorkerProcess:
    def __init__(self) -> None:
        self._process = start_worker()
        self._request_pipe = cast(IO[bytes], self._process.stdin)
        self._response_pipe = cast(IO[bytes], self._process.stdout)
        self.has_timed_out = False

    def run_request(self, request: Request, handle_record: RecordHandler) -> Response:
        timer = threading.Timer(
            min(request.timeout_seconds or MAX_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS), self._time_out
        )
        timer.daemon = True
        try:
            send_message(self._request_pipe, request)
            while True:
                match message := pickle.load(self._response_pipe):
                    case Response():
                        return message
                    case CallStarted():
                        timer.start()
                    case _:
                        handle_record(message)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            self.close()
            raise WorkerLostError(self._describe_exit(request)) from None
        finally:
            timer.cancel()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in (self._request_pipe, self._response_pipe):
            with suppress(OSError):
                pipe.close()

    def _time_out(self) -> None:
        self.has_timed_out = True
        self.kill()

    def _describe_exit(self, request: Request) -> str:
        if self.has_timed_out:
            return f"it took more than {request.timeout_seconds or MAX_TIMEOUT_SECONDS:g} s (see --timeout)"
        return_code = self._process.returncode or 0
        cause = f"exit code {return_code}" if return_code >= 0 else str(signal.strsignal(-return_code)).lower()
        hint = ", perhaps for lack of memory" if return_code == OUT_OF_MEMORY_RETURN_CODE else ""
        return f"its worker died ({cause}){hint}"


class ProcessPool:
    """Keeps one process for each request in progress, and reuses it for the next."""

    def __init__(self, prefork_count: int = 0) -> None:
        """`prefork_count` processes are forked now if they can be, because later requests come from threads."""
        prefork_count = min(prefork_count, MAX_PREFORKED_PROCESSES) if can_fork() else 0
        self._processes = {WorkerProcess() for _ in range(prefork_count)}
        self._idle_processes = list(self._processes)
        self._lock = threading.Lock()
        self._is_closed = False

    def run_request(self, request: Request, handle_record: RecordHandler) -> Response:
        """A crash may be no fault of the request, so it is retried once. A timeout is not."""
        process = self._take_idle_process() or self._start_process()
        try:
            return self._run_in_process(process, request, handle_record)
        except WorkerLostError:
            if process.has_timed_out:
                raise
        return self._run_in_process(self._start_process(), request, handle_record)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            processes = list(self._processes)
        for process in processes:
            process.kill()  # all of them first, so that they free their memory in parallel
        for process in processes:
            process.close()

    def _run_in_process(self, process: WorkerProcess, request: Request, handle_record: RecordHandler) -> Response:
        try:
            response = process.run_request(request, handle_record)
        except WorkerLostError:
            with self._lock:
                self._processes.discard(process)
            raise
        self._idle_processes.append(process)
        return response

    def _take_idle_process(self) -> WorkerProcess | None:
        with self._lock:
            return self._idle_processes.pop() if self._idle_processes else None

    def _start_process(self) -> WorkerProcess:
        with self._lock:
            if self._is_closed:
                raise WorkerLostError("the run was stopped")
            process = WorkerProcess()
            self._processes.add(process)
            return process
