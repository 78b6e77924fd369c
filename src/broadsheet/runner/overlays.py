"""Run `show`: draw the overlays of stored results, or of scans that are read first."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from broadsheet.discovery.results import find_result_files
from broadsheet.discovery.scans import discover_scans
from broadsheet.errors import InputError, UsageError
from broadsheet.execution.scheduler import Failure, Job, Task, run_jobs, run_single_task
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.overlay import OVERLAY_SUFFIX, draw_overlay
from broadsheet.model import Issue, Page, Problem
from broadsheet.runner.context import RunContext, RunListener
from broadsheet.runner.in_memory import make_issue_job_factory
from broadsheet.runner.options import ProcessingOptions, open_processor
from broadsheet.runner.planner import Planner
from broadsheet.store.stored_issues import StoredIssue, find_issues_in_store, group_json_results
from broadsheet.utils.paths import join_inside, write_atomically


def draw_overlays(
    input_paths: Sequence[Path], output_path: Path, options: ProcessingOptions, context: RunContext
) -> None:
    """`output_path` is a directory, or a PNG file for one page. `options` apply only to the scans among the inputs."""
    stored_issues, scan_paths = _classify_inputs(input_paths)
    planned_issues = []
    if scan_paths:
        planned_issues = Planner(discover_scans(scan_paths), options.metadata, context).plan_issues()
    page_count = sum(len(issue.sources) for issue in stored_issues) + sum(len(issue.pages) for issue in planned_issues)
    if _is_png(output_path) and page_count > 1:
        raise UsageError(f"{output_path} can hold one page only: give a directory for several.")
    output_path = output_path.absolute()

    def draw_pages(pages: Sequence[Page]) -> Job[None]:
        yield [
            Task(
                page.source.name,
                partial(write_overlay, page, output_path),
                context.compute_timeout(1),
                partial(_report_overlay, context.listener, page),
            )
            for page in pages
        ]

    def draw_stored_issue(issue: StoredIssue) -> Job[None]:
        task = Task(issue.name, partial(load_outlines, issue), context.compute_timeout(len(issue.sources)))
        outcome = yield from run_single_task(task)
        if isinstance(outcome, Failure):
            context.listener.on_issue_failed(issue.name, outcome.reason, len(issue.sources))
        else:
            yield from draw_pages(outcome)

    def draw_new_issue(read_job: Job[Issue]) -> Job[None]:
        issue = yield from read_job
        yield from draw_pages(list(map(_remove_lines, issue.pages)))

    with ExitStack() as exit_stack:
        jobs: Iterable[Job[None]] = map(draw_stored_issue, stored_issues)
        if planned_issues:
            processor = exit_stack.enter_context(open_processor(options, context.listener))
            # A page is reported once, when it has been drawn.
            create_read_job = make_issue_job_factory(planned_issues, processor, context, RunListener())
            jobs = chain(jobs, map(draw_new_issue, map(create_read_job, planned_issues)))
        context.listener.on_start(page_count)
        for _ in run_jobs(jobs, context.workers):
            pass


def load_outlines(issue: StoredIssue) -> list[Page]:
    """Runs in a worker."""
    return list(map(_remove_lines, issue.load().issue.pages))


def write_overlay(page: Page, output_path: Path) -> Failure | None:
    """Runs in a worker. An unreadable page gets no overlay."""
    if page.is_unreadable:
        return None
    scan_path = Path(page.source.path)
    overlay_path = output_path if _is_png(output_path) else join_inside(output_path, page.source.name + OVERLAY_SUFFIX)
    try:
        scan = open_scan(scan_path, page.source.frame)
    except InputError as error:
        return Failure(error.cause)
    if scan.size != page.size:
        return Failure("the scan has changed size since it was read")
    if overlay_path.exists() and overlay_path.samefile(scan_path):
        raise UsageError(f"{overlay_path} is the scan itself: choose another name.")
    write_atomically(overlay_path, draw_overlay(scan, page))
    return None


def _classify_inputs(input_paths: Sequence[Path]) -> tuple[list[StoredIssue], list[Path]]:
    """Return the finished issues among the inputs, and the inputs that hold no results and so are taken as scans."""
    stored_issues: list[StoredIssue] = []
    scan_paths = []
    for input_path in input_paths:
        if issues := find_issues_in_store(input_path):
            stored_issues += [issue for issue in issues if issue.is_finished()]
        elif result_paths := find_result_files(input_path):
            # An overlay needs no other page, so each file stands alone.
            stored_issues += [issue for path in result_paths for issue in group_json_results([path])]
        else:
            scan_paths.append(input_path)
    return stored_issues, scan_paths


def _remove_lines(page: Page) -> Page:
    """An overlay shows no lines, and they are most of what would be sent between processes."""
    return replace(page, regions=tuple(replace(region, lines=()) for region in page.regions))


def _report_overlay(listener: RunListener, page: Page, failure: Failure | None) -> None:
    listener.on_page_done(page.source, (Problem("unreadable", failure.reason),) if failure else page.problems)


def _is_png(path: Path) -> bool:
    return path.suffix.lower() == ".png"
