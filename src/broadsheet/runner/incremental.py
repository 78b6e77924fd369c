"""Bring an output directory up to date: process the pages, link the issues and write the files that it lacks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from broadsheet.discovery.input_files import InputFiles, list_dependencies
from broadsheet.discovery.layout_files import discover_layout_files
from broadsheet.execution.scheduler import Failure, Job, Task, run_jobs, run_single_task
from broadsheet.formats.registry import check_not_input, list_file_names, resolve_formats
from broadsheet.model import Problem
from broadsheet.pipeline.page_processor import PageProcessor
from broadsheet.runner import tasks
from broadsheet.runner.context import RunContext
from broadsheet.runner.export import ExportConfig, export_changed_issue, export_issue
from broadsheet.runner.issue_files import ExportResult
from broadsheet.runner.migration import prepare_store
from broadsheet.runner.options import ProcessingOptions, compute_page_timeout, open_processor
from broadsheet.runner.planner import Planner
from broadsheet.store.correction_files import describe_unplaced_files
from broadsheet.store.file_store import Store
from broadsheet.store.locks import START_MARKER_NAME, lock_store
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.placement import place_corrections
from broadsheet.store.records import IssueRecord, LinkedPage, LinkState, PageFailure, PlannedIssue, PlannedPage
from broadsheet.utils.fingerprints import hash_values, read_file_status, replace_paths_with_hashes
from broadsheet.utils.paths import write_atomically


def discover_layout_inputs(input_paths: Sequence[Path], output_directory: Path) -> InputFiles:
    """Find the layout files. If the output directory lies inside an input, an earlier run's results are skipped."""
    store = Store(Path(os.path.abspath(output_directory)))
    return discover_layout_files(input_paths, store.output_directory if store.plan_path.exists() else None)


def process_into_store(
    inputs: InputFiles, options: ProcessingOptions, config: ExportConfig, output_directory: Path, context: RunContext
) -> None:
    """Run `read` or `order`, which differ only in their `inputs`."""
    shared_directory = output_directory if context.is_distributed else None
    with (
        open_processor(options, context.listener, shared_directory) as processor,
        lock_store(output_directory, context.shard) as store,
    ):
        prepare_store(store, context)
        plan_status = read_file_status(store.plan_path)
        planner = Planner(inputs, options.metadata, context, processor.fingerprint)
        issues = planner.update_plan(store, partial(_check_inputs_are_kept, inputs, config, output_directory))
        has_new_plan = read_file_status(store.plan_path) != plan_status
        _IncrementalRun(store, processor, config, context, issues).run(has_new_plan)


def _check_inputs_are_kept(
    inputs: InputFiles, config: ExportConfig, output_directory: Path, issues: Sequence[PlannedIssue]
) -> None:
    """Layout files are named like results, so a run that would replace one is refused before it changes anything."""
    input_paths = [*inputs.layout_files, *inputs.unused_paths]
    for path, layout_file in inputs.layout_files.items():
        input_paths += list_dependencies(path, layout_file)
    real_input_paths = set(map(os.path.realpath, input_paths))
    for issue in issues if real_input_paths else ():
        for name in list_file_names(issue.sources, resolve_formats(config.get_formats(issue), config.urls)):
            check_not_input(output_directory / name, real_input_paths)


class _IncrementalRun:
    def __init__(
        self,
        store: Store,
        processor: PageProcessor,
        config: ExportConfig,
        context: RunContext,
        issues: Sequence[PlannedIssue],
    ) -> None:
        self._store = store
        self._processor = processor
        self._config = config
        self._context = context
        self._listener = context.listener
        self._issues = issues
        self._unfinished_count = len(issues)
        self._jump_notes_hash = replace_paths_with_hashes(processor.jump_notes)
        self._has_start_marker = False
        self._warnings: dict[str, tuple[str, ...]] = {}
        self._failed_names: set[str] = set()

    def run(self, has_new_plan: bool) -> None:
        # The corrections of renamed pages move first, so that their files are written only once.
        corrected_names = (
            place_corrections(self._store, self._issues, is_final=False).changed_issues if has_new_plan else set()
        )
        page_count = sum(len(issue.pages) for issue in self._issues)
        self._listener.on_start(page_count)
        thread_counts = self._context.workers.allocate_threads(page_count)
        for _ in run_jobs((self._update_issue(issue, thread_counts) for issue in self._issues), self._context.workers):
            self._unfinished_count -= 1
        self._finish_corrections(corrected_names)

    def _finish_corrections(self, corrected_names: set[str]) -> None:
        """Now that every page is known, place the remaining corrections, and report those that fit none."""
        placement = place_corrections(self._store, self._issues)
        changed_names = corrected_names | placement.changed_issues
        if self._context.shard.count > 1:  # another shard may be writing the others
            changed_names &= {issue.name for issue in self._issues}
        names = sorted(changed_names)
        jobs = (export_changed_issue(self._store, name, self._context) for name in names)
        for index, result in run_jobs(jobs, self._context.workers):
            self._report_export(names[index], result)
        for warning in chain.from_iterable(self._warnings.values()):
            self._listener.on_notice(f"warning: {warning}")
        if placement.unplaced_files:
            self._listener.on_notice(describe_unplaced_files(self._store, placement.unplaced_files))

    def _report_export(self, issue_name: str, result: ExportResult) -> None:
        """Warnings wait for the end of the run, which may resolve them."""
        self._warnings.pop(issue_name, None)
        if result.warnings:
            self._warnings[issue_name] = result.warnings
        reason = result.describe_error(self._store.output_directory)
        if reason and issue_name not in self._failed_names:
            self._failed_names.add(issue_name)
            self._listener.on_issue_failed(issue_name, reason)

    def _update_issue(self, issue: PlannedIssue, thread_counts: Iterator[int]) -> Job[None]:
        results = yield from self._update_pages(issue, thread_counts)
        linked_pages = tuple(linked_page for linked_page, _ in results)
        # A retried page keeps its fingerprint, so its summary counts too.
        fingerprint = hash_values(results, issue.metadata, self._jump_notes_hash)
        record = self._store.load_record(issue.name)
        if record is None or record.fingerprint != fingerprint or record.link_state is not LinkState.LINKED:
            unlinked_record = IssueRecord(fingerprint, issue.metadata, linked_pages)
            if record:
                unlinked_record = replace(
                    unlinked_record,
                    formats=record.formats,
                    urls=record.urls,
                    inherited_formats=record.inherited_formats,
                    conflicts=record.conflicts,
                )
            record = yield from self._link_issue(issue, unlinked_record)
        if record:
            # The last issues of a run share their files among the workers that are idle.
            task_count = self._context.workers.capacity // self._unfinished_count
            result = yield from export_issue(self._store, issue, record, self._config, self._context, task_count)
            self._report_export(issue.name, result)

    def _update_pages(
        self, issue: PlannedIssue, thread_counts: Iterator[int]
    ) -> Job[list[tuple[LinkedPage, PageSummary | None]]]:
        """Return each page as linking will see it, with the summary of what is stored for it."""
        results: dict[str, tuple[LinkedPage, PageSummary | None]] = {}
        page_tasks = []
        has_retries = False
        timeout = compute_page_timeout(self._processor, self._context)
        for page, threads in zip(issue.pages, thread_counts, strict=False):
            summary = self._store.load_summary(page.key)
            if summary and summary.fingerprint == page.fingerprint:
                if not summary.needs_retry:
                    results[page.source.name] = LinkedPage.from_planned(page, page.fingerprint), summary
                    self._listener.on_page_skipped(page.source, summary.problems)
                    continue
                has_retries = True
            call = partial(tasks.process_and_store_page, self._store, self._processor, page, threads)
            page_tasks.append(Task(page.source.name, call, timeout, partial(self._record_page_outcome, page, summary)))
        if has_retries:
            self._mark_for_relinking(issue)
        if page_tasks:
            self._write_start_marker()
        for linked_page, summary in (yield page_tasks):
            results[linked_page.source.name] = linked_page, summary
        return [results[page.source.name] for page in issue.pages]

    def _record_page_outcome(
        self, page: PlannedPage, previous_summary: PageSummary | None, outcome: PageSummary | Failure
    ) -> tuple[LinkedPage, PageSummary | None]:
        """If a page fails, an earlier result for it stays in its issue."""
        source = page.source
        if isinstance(outcome, PageSummary):
            self._store.delete_failure(page.key)
            self._listener.on_page_done(source, outcome.problems, outcome.warnings)
            return LinkedPage.from_planned(page, page.fingerprint), outcome
        self._store.save_failure(page.key, PageFailure(page.fingerprint, outcome.reason))
        self._listener.on_page_done(source, (Problem("unreadable", outcome.reason),))
        if previous_summary:
            return LinkedPage.from_planned(page, previous_summary.fingerprint), previous_summary
        return LinkedPage.from_planned(page, None, outcome.reason), None

    def _link_issue(self, issue: PlannedIssue, unlinked_record: IssueRecord) -> Job[IssueRecord | None]:
        # Each call to a language model has its own timeout.
        timeout = None if self._processor.remote_config.model else self._context.compute_timeout(len(issue.pages))
        call = partial(tasks.link_stored_issue, self._store, self._processor, unlinked_record)
        outcome = yield from run_single_task(Task(issue.name, call, timeout))
        if isinstance(outcome, Failure):
            failed_record = replace(unlinked_record, link_state=LinkState.UNLINKED, failure=outcome.reason)
            self._store.save_record(issue.name, failed_record)
            self._listener.on_issue_failed(issue.name, outcome.reason)
            return None
        if not any(page.fingerprint for page in unlinked_record.pages):  # otherwise the export saves it
            self._store.save_record(issue.name, outcome)
        return outcome

    def _mark_for_relinking(self, issue: PlannedIssue) -> None:
        """Retried pages change while their fingerprints do not, so this must outlast a run that stops halfway."""
        record = self._store.load_record(issue.name)
        if record and record.is_loadable:
            self._store.save_record(issue.name, replace(record, link_state=LinkState.RETRY_PENDING))

    def _write_start_marker(self) -> None:
        if not self._has_start_marker:
            self._has_start_marker = True
            write_atomically(self._context.shard.get_directory(self._store) / START_MARKER_NAME, b"")
