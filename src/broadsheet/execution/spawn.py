"""Start a worker process: by forking where that is safe, and otherwise as a new interpreter."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from broadsheet.execution.worker_loop import serve_requests

# Unlike multiprocessing, this does not run the caller's script again.
WORKER_SCRIPT = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:];"
    f"import {serve_requests.__module__} as worker; worker.{serve_requests.__name__}(0, 1)"
)
THREAD_LIST_DIRECTORY = "/proc/self/task"


class ForkedProcess:
    """A worker that inherits this process's imports, and so starts at once. Its members mirror those of Popen."""

    def __init__(self) -> None:
        request_reader, request_writer = os.pipe()
        response_reader, response_writer = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(request_writer)
                os.close(response_reader)
                serve_requests(request_reader, response_writer)
            finally:
                os._exit(1)
        os.close(request_reader)
        os.close(response_writer)
        self.stdin = os.fdopen(request_writer, "wb")
        self.stdout = os.fdopen(response_reader, "rb")
        self.returncode: int | None = None
        self._lock = threading.Lock()

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError):
            if self.returncode is None:
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> None:
        with self._lock, suppress(ChildProcessError):
            if self.returncode is None:
                self.returncode = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


def can_fork() -> bool:
    """A forked process would lack any other thread, such as a library's pool, and would deadlock waiting for it."""
    if sys.platform != "linux" or not os.path.isdir(THREAD_LIST_DIRECTORY):
        return False
    return len(os.listdir(THREAD_LIST_DIRECTORY)) == 1


def start_worker() -> ForkedProcess | subprocess.Popen[bytes]:
    if can_fork():
        return ForkedProcess()
    command = [sys.executable, "-c", WORKER_SCRIPT, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
