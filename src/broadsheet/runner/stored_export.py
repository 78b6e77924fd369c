"""Run `export`: write stored issues in other formats, in their own output directory or in another."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from broadsheet.errors import UsageError
from broadsheet.execution.scheduler import Failure, Job, Task, run_jobs, run_single_task
from broadsheet.model import Problem
from broadsheet.runner.context import RunContext, RunListener
from broadsheet.runner.export import ExportConfig, export_issue, merge_outcomes
from broadsheet.runner.issue_files import ExportResult, write_issue_files
from broadsheet.runner.migration import prepare_store
from broadsheet.store.file_store import UNFINISHED_ISSUE_MESSAGE, Store
from broadsheet.store.locks import lock_store
from broadsheet.store.output_files import OutputFiles
from broadsheet.store.records import PlannedIssue
from broadsheet.store.stored_issues import StoredIssue, find_planned_issues, find_stored_issues
from broadsheet.utils.paths import ensure_writable


def export_results(
    result_paths: Sequence[Path], output_directory: Path | None, config: ExportConfig, context: RunContext
) -> None:
    """Without `output_directory`, the files are written beside the results. In a run's own directory it resumes."""
    if not output_directory and (len(result_paths) > 1 or result_paths[0].is_file()):
        raise UsageError("Say where to write, with -o OUT; or give one directory, and the files are written into it.")
    selection = find_planned_issues(result_paths[0]) if len(result_paths) == 1 else None
    if selection and (not output_directory or output_directory.resolve() == selection.store.output_directory.resolve()):
        with lock_store(selection.store.output_directory, context.shard) as store:
            prepare_store(store, context)
            # While this waited for the lock, another run may have changed the plan.
            issues = (find_planned_issues(result_paths[0]) or selection).issues
            _export_in_place(store, context.shard.select_issues(issues), config, context)
    else:
        stored_issues = context.shard.select_issues(find_stored_issues(result_paths))
        _export_elsewhere(stored_issues, output_directory, config, context)


def _export_in_place(store: Store, issues: Sequence[PlannedIssue], config: ExportConfig, context: RunContext) -> None:
    listener = context.listener
    unfinished_count = len(issues)

    def create_job(issue: PlannedIssue) -> Job[None]:
        record = store.load_record(issue.name)
        if record is None or not record.is_loadable:
            listener.on_issue_failed(issue.name, UNFINISHED_ISSUE_MESSAGE, len(issue.pages))
            return
        task_count = context.workers.capacity // unfinished_count
        result = yield from export_issue(store, issue, record, config, context, task_count)
        if _report_result(listener, issue.name, len(issue.pages), store.output_directory, result):
            for page in record.pages:
                listener.on_page_done(page.source, (Problem("unreadable", page.failure),) if page.failure else ())

    listener.on_start(sum(len(issue.pages) for issue in issues))
    for _ in run_jobs(map(create_job, issues), context.workers):
        unfinished_count -= 1


def _export_elsewhere(
    issues: Sequence[StoredIssue], output_directory: Path | None, config: ExportConfig, context: RunContext
) -> None:
    """Write every file of each issue."""

    def get_destination(issue: StoredIssue) -> Path:
        return output_directory or issue.output_directory

    def create_job(issue: StoredIssue) -> Job[ExportResult | Failure]:
        destination = get_destination(issue).absolute()
        call = partial(write_issue_files, issue.load, OutputFiles(destination), config.formats, config.urls)
        return run_single_task(Task(issue.name, call, context.compute_timeout(len(issue.sources))))

    owners: dict[tuple[Path, str], StoredIssue] = {}
    for issue in issues:
        # The slash keeps an issue's name apart from that of its only page.
        for name in (f"{issue.name}/", *(source.name for source in issue.sources)):
            owner = owners.setdefault((get_destination(issue), name.casefold()), issue)
            if owner is not issue:
                directories = f"{issue.output_directory} and {owner.output_directory}"
                raise UsageError(f"{directories} both hold {name}: export them to separate directories.")
    for destination in set(map(get_destination, issues)):
        ensure_writable(destination)
    context.listener.on_start(sum(len(issue.sources) for issue in issues))
    for index, outcome in run_jobs(map(create_job, issues), context.workers):
        issue = issues[index]
        result = merge_outcomes([outcome])
        if _report_result(context.listener, issue.name, len(issue.sources), get_destination(issue), result):
            for source in issue.sources:
                context.listener.on_page_done(source, ())


def _report_result(
    listener: RunListener, issue_name: str, page_count: int, directory: Path, result: ExportResult
) -> bool:
    """Return whether the issue's pages count as exported."""
    for warning in result.warnings:
        listener.on_notice(f"warning: {warning}")
    if reason := result.describe_error(directory):
        listener.on_issue_failed(issue_name, reason, page_count if result.failure else 0)
    return not result.failure
