"""The `Workers` protocol, and its two local implementations: child processes, and the calling process."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, Protocol

from broadsheet.errors import UsageError
from broadsheet.execution.protocol import Request, emit_worker_record
from broadsheet.execution.worker_process import ProcessPool

PREFETCH_CALLS_PER_WORKER = 8
"""Enough that a slow call blocks no worker, and few enough that results do not accumulate."""


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many calls should be in progress at once."""

    def allocate_threads(self, page_count: int) -> Iterator[int]:
        """Yield the thread count for each page of a run, in the order in which they start."""

    def submit(self, call: Callable[[], Any], timeout_seconds: float | None) -> Future[Any]: ...

    def get_result(self, future: Future[Any]) -> Any:
        """Return the call's value, or raise its exception. WorkerLostError means a crash or a timeout."""

    def close(self) -> None:
        """Stop at once, abandoning the calls in progress."""


class LocalWorkers:
    """One process for each core. Import what the calls need first, so that forked processes inherit it."""

    def __init__(self, jobs: int | None) -> None:
        self.capacity = count_cores(jobs)
        self._processes = ProcessPool(self.capacity)
        self._threads = ThreadPoolExecutor(self.capacity)

    def allocate_threads(self, page_count: int) -> Iterator[int]:
        """The last pages take over the cores of the workers that finish before them."""
        final_page_count = min(page_count, self.capacity // 2)
        thread_count = max(1, self.capacity // max(1, page_count))
        return chain(
            repeat(thread_count, page_count - final_page_count), repeat(max(2, thread_count), final_page_count)
        )

    def submit(self, call: Callable[[], Any], timeout_seconds: float | None) -> Future[Any]:
        request = Request.from_call(call, timeout_seconds)
        return self._threads.submit(self._processes.run_request, request, emit_worker_record)

    def get_result(self, future: Future[Any]) -> Any:
        return future.result().unpack()

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(cancel_futures=True)


class InProcessWorkers:
    """Runs each call when its result is asked for. It starts at once, but cannot survive a crash or a hang."""

    capacity = 1

    def __init__(self, jobs: int | None = 1) -> None:
        self._core_count = count_cores(jobs)

    def allocate_threads(self, page_count: int) -> Iterator[int]:
        return repeat(self._core_count)

    def submit(self, call: Callable[[], Any], timeout_seconds: float | None) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call)
        return future

    def get_result(self, future: Future[Any]) -> Any:
        call = future.result()
        return call()

    def close(self) -> None:
        pass


def count_cores(jobs: int | None) -> int:
    """Return `jobs`, or for None, the number of cores that this process may use."""
    if jobs is None:
        from loky import cpu_count  # it respects a container's CPU quota

        return cpu_count()
    if jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}.")
    return jobs


def create_workers(call_count: int, jobs: int | None) -> Workers:
    """Return child processes if at least two calls can run at once, and otherwise the calling process."""
    return LocalWorkers(jobs) if min(count_cores(jobs), call_count) > 1 else InProcessWorkers(jobs)


def parallel_map[T, R](function: Callable[[T], R], items: Sequence[T], jobs: int | None) -> Iterator[R]:
    """Yield the results in the order of `items`. The first exception stops the work."""
    with closing(create_workers(len(items), jobs)) as workers:
        futures = (workers.submit(partial(function, item), None) for item in items)
        pending_futures = deque(islice(futures, PREFETCH_CALLS_PER_WORKER * workers.capacity))
        while pending_futures:
            result = workers.get_result(pending_futures.popleft())
            pending_futures.extend(islice(futures, 1))
            yield result
