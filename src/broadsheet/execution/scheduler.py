"""Keep the workers busy with the tasks of many jobs, and finish earlier jobs first.

A job is a generator, such as the one that reads, links and exports an issue. It runs in this process, and yields the
tasks that the workers run.
"""

import heapq
import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from broadsheet.errors import BroadsheetError
from broadsheet.execution.pool import Workers
from broadsheet.execution.worker_process import WorkerLostError
from broadsheet.utils.log_context import current_subject

logger = logging.getLogger(__name__)

CAPACITY_POLL_SECONDS = 2
"""While it waits, the scheduler looks this often for workers that have joined."""


@dataclass(frozen=True)
class Failure:
    """The outcome of a task that failed without stopping the run."""

    reason: str


@dataclass(frozen=True)
class Task:
    """`call` runs in a worker, where its log records are tagged with `subject`, the name of a page or an issue.

    `on_done` runs in this process as soon as the call ends. It receives the call's value or a Failure, and returns
    the outcome that the job is sent.
    """

    subject: str
    call: partial[Any]
    timeout_seconds: float | None
    on_done: Callable[[Any], Any] = lambda outcome: outcome


type Job[T] = Generator[Sequence[Task], list[Any], T]
"""Yields tasks that may run in parallel, and is sent the list of their outcomes when all have ended."""


class _QueuedTask(NamedTuple):
    """The two indices are its priority."""

    job_index: int
    task_index: int
    task: Task


@dataclass
class _WaitingJob:
    job: Job[Any]
    outcomes: list[Any]
    unfinished_count: int


def run_jobs[T](jobs: Iterable[Job[T]], workers: Workers) -> Iterator[tuple[int, T]]:
    """Yield each job's index and return value as it ends. A job starts only when a worker would otherwise be idle.

    A BroadsheetError in a task, such as a full disk, stops the run. Any other error becomes that task's Failure.
    """
    unstarted_jobs = enumerate(jobs)
    waiting_jobs: dict[int, _WaitingJob] = {}
    queue: list[_QueuedTask] = []
    running_tasks: dict[Future[Any], _QueuedTask] = {}

    def advance_job(job_index: int, job: Job[T], outcomes: Any) -> Iterator[tuple[int, T]]:
        try:
            while not (tasks := job.send(outcomes)):
                outcomes = []
        except StopIteration as stop:
            waiting_jobs.pop(job_index, None)
            yield job_index, stop.value
        else:
            waiting_jobs[job_index] = _WaitingJob(job, [None] * len(tasks), len(tasks))
            for task_index, task in enumerate(tasks):
                heapq.heappush(queue, _QueuedTask(job_index, task_index, task))

    while True:
        while len(running_tasks) < workers.capacity:
            if queue:
                queued = heapq.heappop(queue)
                call = partial(_run_logged, queued.task.subject, queued.task.call)
                running_tasks[workers.submit(call, queued.task.timeout_seconds)] = queued
            elif next_job := next(unstarted_jobs, None):
                yield from advance_job(*next_job, None)
            else:
                break
        if not running_tasks:
            return
        for future in wait(running_tasks, timeout=CAPACITY_POLL_SECONDS, return_when=FIRST_COMPLETED).done:
            job_index, task_index, task = running_tasks.pop(future)
            waiting_job = waiting_jobs[job_index]
            waiting_job.outcomes[task_index] = task.on_done(_get_outcome(workers, future))
            waiting_job.unfinished_count -= 1
            if not waiting_job.unfinished_count:
                yield from advance_job(job_index, waiting_job.job, waiting_job.outcomes)


def run_jobs_in_order[T](jobs: Iterable[Job[T]], workers: Workers) -> Iterator[T]:
    """Yield the jobs' return values in the order of `jobs`."""
    buffered_results: dict[int, T] = {}
    next_index = 0
    for index, result in run_jobs(jobs, workers):
        buffered_results[index] = result
        while next_index in buffered_results:
            yield buffered_results.pop(next_index)
            next_index += 1


def run_single_task(task: Task) -> Job[Any]:
    """Return a job whose value is the outcome of `task`. Another job can `yield from` it."""
    [outcome] = yield [task]
    return outcome


def _run_logged(subject: str, call: partial[Any]) -> Any:
    name = call.func.__name__
    start_time = time.perf_counter()
    with current_subject.set(subject):
        logger.debug("%s started", name)
        try:
            result = call()
        except Exception:
            logger.debug("%s failed", name, exc_info=True)
            raise
        logger.debug("%s took %.2f s", name, time.perf_counter() - start_time)
        return result


def _get_outcome(workers: Workers, future: Future[Any]) -> Any:
    try:
        return workers.get_result(future)
    except BroadsheetError:
        raise
    except WorkerLostError as error:
        return Failure(str(error))
    except Exception as error:  # one page must not stop a run of thousands
        return Failure(f"it failed with {type(error).__name__}: {error} (--verbose shows the traceback)")
