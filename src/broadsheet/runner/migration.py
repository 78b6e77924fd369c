"""Bring the store of an earlier version up to date. Each step can be repeated, so a killed migration resumes."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter

from broadsheet.discovery.issue_grouping import group_issues
from broadsheet.discovery.metadata_options import MetadataSource
from broadsheet.errors import InputError, wrap_input_errors
from broadsheet.execution.scheduler import Failure, Task, run_jobs, run_single_task
from broadsheet.model.link_anchors import identify_jump_target
from broadsheet.runner.adoption import adopt_by_store
from broadsheet.runner.context import RunContext
from broadsheet.runner.plan_change import delete_retired_files
from broadsheet.runner.previous_metadata import make_row
from broadsheet.store.corrections import decode_correction, encode_correction
from broadsheet.store.file_store import Store
from broadsheet.store.locks import lock_corrections, lock_plan
from broadsheet.store.records import PlannedIssue
from broadsheet.store.stored_issues import load_stored_issue
from broadsheet.utils.paths import compute_natural_sort_key, write_atomically

logger = logging.getLogger(__name__)

FIRST_VERSION = 1


def prepare_store(store: Store, context: RunContext) -> None:
    """Migrate the store, and finish a change of its plan that was interrupted. The caller holds `lock_store`."""
    version_path = store.directory / "version"
    with lock_plan(store):
        version = FIRST_VERSION
        with wrap_input_errors(version_path), suppress(FileNotFoundError):
            version = int(version_path.read_bytes())
        if version > FIRST_VERSION + len(MIGRATIONS):
            raise InputError(store.output_directory, "its store needs a newer Broadsheet")
        pending_steps = MIGRATIONS[version - FIRST_VERSION :]
        has_plan = store.plan_path.exists()
        if pending_steps and has_plan:
            logger.info("Updating the store of %s, which an earlier version wrote.", store.output_directory)
        for new_version, migrate in enumerate(pending_steps, version + 1):
            if has_plan:
                migrate(store, context)
            write_atomically(version_path, f"{new_version}\n".encode(), store.temp_directory)
        delete_retired_files(store, store.load_plan(), context.listener.on_notice)


def _record_files(store: Store, context: RunContext) -> None:
    _run_for_each_issue(adopt_by_store, store, context)


def _record_jump_targets(store: Store, context: RunContext) -> None:
    with lock_corrections(store):
        _run_for_each_issue(add_jump_excerpts, store, context)


def _record_metadata(store: Store, context: RunContext) -> None:
    store.save_plan(list(map(_add_metadata_rows, store.load_plan())))


MIGRATIONS = _record_files, _record_jump_targets, _record_metadata


def add_jump_excerpts(store: Store, issue_name: str) -> None:
    """Runs in a worker. A jump knew its target only by name, which another page may take."""
    record = store.load_record(issue_name)
    with suppress(InputError):  # the run reports a damaged or unfinished issue
        if not record or not store.compute_corrections_fingerprint(record):
            return
        pages = load_stored_issue(store, issue_name).pages
        for page_name in (page.source.name for page in pages if page.review):
            data = store.load_correction_bytes(page_name) or b""
            correction = decode_correction(data, store.get_correction_path(page_name))
            jumps = correction.jumps and tuple(identify_jump_target(jump, pages) for jump in correction.jumps)
            if jumps != correction.jumps:
                store.save_correction_bytes(issue_name, page_name, encode_correction(replace(correction, jumps=jumps)))


def _add_metadata_rows(issue: PlannedIssue) -> PlannedIssue:
    """Metadata that the paths do not imply came from options, which were not stored."""
    if any(page.metadata_source or page.layout_file for page in issue.pages):
        return issue
    sources = sorted(issue.sources, key=lambda source: (compute_natural_sort_key(source.path), source.frame))
    get_name_and_number = attrgetter("name", "number")
    implied_issue, *other_issues = group_issues(sources, {})
    has_implied_order = list(map(get_name_and_number, implied_issue.sources)) == list(
        map(get_name_and_number, issue.sources)
    )
    if not other_issues and implied_issue.metadata == issue.metadata and has_implied_order:
        return issue
    # A file of several pages gets the number of its first.
    rows = {source.path: make_row(issue.name, issue.metadata, source.number) for source in reversed(issue.sources)}
    pages = (replace(page, metadata_source=MetadataSource(row=rows[page.source.path])) for page in issue.pages)
    return replace(issue, pages=tuple(pages))


def _run_for_each_issue(migrate_issue: Callable[[Store, str], None], store: Store, context: RunContext) -> None:
    jobs = (
        run_single_task(
            Task(issue.name, partial(migrate_issue, store, issue.name), context.compute_timeout(len(issue.pages)))
        )
        for issue in store.load_plan()
    )
    for _, outcome in run_jobs(jobs, context.workers):
        if isinstance(outcome, Failure):
            context.listener.on_notice(f"An issue could not be updated: {outcome.reason}")
