"""The main loop of a worker process: run the requests that arrive on a pipe, until it closes."""

import faulthandler
import gc
import logging
import os
import pickle
import queue
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, override

import cloudpickle

from broadsheet.execution.protocol import CallStarted, Request, Response, WorkerMessage, send_message
from broadsheet.utils.log_context import PACKAGE_LOGGER_NAME, tag_record

THREAD_COUNT_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
GC_THRESHOLD_OBJECTS = 50_000
"""A page is many small objects with no cycles. At the default threshold, loading one would take twice as long."""
STDOUT_DESCRIPTOR = 1
STDERR_DESCRIPTOR = 2
STACK_DUMP_LEAD_SECONDS = 0.5
"""How long before its timeout a call's stack is printed."""


class ParentConnection(logging.Handler):
    """Sends messages to the parent. As a handler, it forwards log records from any thread."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self.addFilter(tag_record)
        self._pipe = pipe
        self._pipe_lock = threading.Lock()

    def send(self, message: WorkerMessage) -> None:
        with self._pipe_lock:
            send_message(self._pipe, message)

    @override
    def emit(self, record: logging.LogRecord) -> None:
        # Arguments and tracebacks may not survive pickling, so they are formatted here.
        record.msg = record.getMessage()
        record.args = None
        if record.exc_info:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
            record.exc_info = None
        self.send(record)


def serve_requests(request_descriptor: int, response_descriptor: int) -> None:
    """Never returns: the process exits when either pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))
    connection = ParentConnection(os.fdopen(os.dup(response_descriptor), "wb"))
    # What a library prints must reach neither the response pipe nor the user's text.
    os.dup2(STDERR_DESCRIPTOR, STDOUT_DESCRIPTOR)
    package_logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    package_logger.handlers = [connection]
    package_logger.propagate = False
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_receive_requests, args=(request_descriptor, requests), daemon=True).start()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD_OBJECTS)
    try:
        while True:
            request = requests.get()
            package_logger.setLevel(request.log_level)
            connection.send(_run_request(request, connection))
    except BrokenPipeError:
        os._exit(0)


def _receive_requests(descriptor: int, requests: queue.SimpleQueue[Request]) -> None:
    """The pipe closes when the parent ends, even by `kill -9`. An orphan must not go on writing results."""
    try:
        with os.fdopen(os.dup(descriptor), "rb") as pipe:
            while True:
                requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _run_request(request: Request, connection: ParentConnection) -> Response:
    try:
        call = pickle.loads(request.pickled_call)
        connection.send(CallStarted())
        with _dump_stack_on_fault(request):
            return Response(cloudpickle.dumps(call()))
    except Exception as error:
        return Response(_pickle_error(error), is_error=True)


@contextmanager
def _dump_stack_on_fault(request: Request) -> Iterator[None]:
    """At the DEBUG level, print the stack of a call that crashes or times out, since neither raises an exception."""
    if request.log_level > logging.DEBUG:
        yield
        return
    faulthandler.enable(STDERR_DESCRIPTOR, c_stack=False)
    if timeout := request.timeout_seconds:
        delay = min(max(timeout - STACK_DUMP_LEAD_SECONDS, timeout / 2), threading.TIMEOUT_MAX / 2)
        faulthandler.dump_traceback_later(delay, file=STDERR_DESCRIPTOR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        faulthandler.disable()


def _pickle_error(error: Exception) -> bytes:
    """Pickling drops the traceback, so it goes along as a note."""
    note = "In the worker process:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
    try:
        error.add_note(note)
        pickled_error = cloudpickle.dumps(error)
        pickle.loads(pickled_error)
    except Exception:  # not every library's errors survive pickling
        substitute = RuntimeError(f"{type(error).__name__}: {error}")
        substitute.add_note(note)
        return pickle.dumps(substitute)
    return pickled_error
