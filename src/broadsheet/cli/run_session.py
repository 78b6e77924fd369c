"""Open the workers and the report of a command that uses the runner, and exit with the run's code."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import typer

from broadsheet.cli.run_report import RunReport
from broadsheet.errors import UsageError
from broadsheet.execution.pool import LocalWorkers, Workers
from broadsheet.runner.context import RunContext
from broadsheet.store.locks import Shard


class RunSession(NamedTuple):
    context: RunContext
    report: RunReport


@contextmanager
def open_run(
    verb: str,
    output_path: Path | None,
    jobs: int | None,
    timeout: float,
    shard: str | None = None,
    scheduler: str | None = None,
) -> Iterator[RunSession]:
    """`verb`, such as "Read", starts the summary. Import the runner first, so that forked workers inherit it."""
    parsed_shard = Shard.parse(shard)
    with closing(open_workers(jobs, scheduler)) as workers, RunReport() as report:
        yield RunSession(RunContext(workers, report, timeout, parsed_shard, scheduler is not None), report)
    raise typer.Exit(report.print_summary(verb, output_path))


def open_workers(jobs: int | None, scheduler: str | None) -> Workers:
    if scheduler is None:
        return LocalWorkers(jobs)
    if jobs is not None:
        raise UsageError("--jobs counts this machine's cores. With --scheduler, each thread of a worker takes a page.")
    from broadsheet.execution.dask_cluster import ClusterWorkers  # Dask is optional, and slow to import

    return ClusterWorkers(scheduler)
