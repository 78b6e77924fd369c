"""Write the files of one stored issue that are missing or out of date."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from broadsheet.errors import InputError
from broadsheet.execution.scheduler import Failure, Job, Task
from broadsheet.formats.registry import FORMATS, FileGroup, expand_format, list_file_names
from broadsheet.formats.urls import UrlConfig
from broadsheet.runner.adoption import adopt_before_first_export
from broadsheet.runner.context import RunContext
from broadsheet.runner.imported_export import list_input_formats
from broadsheet.runner.issue_files import ExportResult, write_issue_files
from broadsheet.store.file_store import Store
from broadsheet.store.output_files import OutputFiles
from broadsheet.store.records import IssueRecord, PlannedIssue, PlannedPage
from broadsheet.store.stored_issues import load_issue_with_imports
from broadsheet.utils.paths import join_inside

MAX_TASKS_PER_ISSUE = 8
"""Each task loads all of the issue's pages, so more would gain little."""

type FileGroups = dict[str, FileGroup]
"""The group of each file, by name."""


@dataclass(frozen=True)
class ExportConfig:
    """What to write. URLs that are not given stay as each issue had them.

    With `add_input_formats`, an imported issue is also written in the formats that it came in.
    """

    formats: tuple[str, ...] = ()
    urls: UrlConfig = field(default_factory=UrlConfig)
    add_input_formats: bool = False

    def get_formats(self, issue: PlannedIssue) -> tuple[str, ...]:
        if not self.add_input_formats:
            return self.formats
        input_formats = list_input_formats(page.layout_file for page in issue.pages if page.layout_file)
        return tuple(dict.fromkeys([*self.formats, *input_formats]))


def export_issue(
    store: Store,
    issue: PlannedIssue,
    record: IssueRecord,
    config: ExportConfig,
    context: RunContext,
    task_count: int = 1,
) -> Job[ExportResult]:
    """Write the files in up to `task_count` tasks. Earlier runs' formats are updated too, so that none is stale."""
    try:
        corrections_fingerprint = store.compute_corrections_fingerprint(record)
    except InputError as error:
        return ExportResult(str(error))
    urls = config.urls.fill_missing_from(record.urls)
    sources = [page.source for page in record.pages if page.fingerprint]
    requested_formats = config.get_formats(issue)
    current_formats = record.current_formats if corrections_fingerprint == record.corrections_fingerprint else ()
    if urls != record.urls:
        current_formats = tuple(name for name in current_formats if name != "iiif")
    file_names = {
        name: list_file_names(sources, expand_format(name, urls))
        for name in FORMATS.keys() & {*record.formats, *record.inherited_formats, *requested_formats}
    }
    kept_formats = [
        name
        for name in (*record.formats, *record.inherited_formats)
        if (name in current_formats and not record.conflicts) or _should_keep(store, issue, record, name, file_names)
    ]
    formats = tuple(dict.fromkeys([*kept_formats, *requested_formats]))
    current_formats = tuple(name for name in current_formats if name in formats)
    pending_files = _list_pending_files(store, record, file_names, formats, current_formats, requested_formats)
    finished_record = replace(
        record,
        formats=formats,
        current_formats=formats,
        urls=urls,
        failure="",
        corrections_fingerprint=corrections_fingerprint,
        inherited_formats=(),
        conflicts=(),
    )
    result = ExportResult(warnings=record.warnings)
    if pending_files:
        timeout = context.compute_timeout(len(sources))
        output_files = OutputFiles(store.output_directory, True, store.temp_directory)
        if not record.formats and any(os.access(store.root + os.sep + name, os.F_OK) for name in pending_files):
            yield [Task(issue.name, partial(adopt_before_first_export, store, finished_record), timeout)]
        # Saved first, so that if the run stops here, the next one trusts none of the stale files.
        unfinished_record = replace(
            finished_record,
            current_formats=current_formats,
            inherited_formats=record.inherited_formats,
            conflicts=record.conflicts,
        )
        store.save_record(issue.name, unfinished_record)
        load_issue = partial(load_issue_with_imports, store, finished_record)
        write = partial(write_issue_files, load_issue, output_files, formats, urls)
        batches = _divide_files(pending_files, min(task_count, MAX_TASKS_PER_ISSUE, len(sources)))
        result = merge_outcomes((yield [Task(issue.name, partial(write, batch), timeout) for batch in batches]))
        if result.failure:
            store.save_record(issue.name, replace(unfinished_record, failure=result.failure))
            return result
        finished_record = replace(finished_record, conflicts=result.conflicts, warnings=result.warnings)
    if pending_files or finished_record != record:
        store.save_record(issue.name, finished_record)
    return result


def export_changed_issue(store: Store, issue_name: str, context: RunContext) -> Job[ExportResult]:
    """Bring the formats that the issue has up to date. An unfinished issue is left to its run."""
    record = store.load_record(issue_name)
    if not record or not record.is_loadable:
        return ExportResult()
    pages = tuple(
        PlannedPage(page.source, page.fingerprint, page.key, page.layout_file)
        for page in record.pages
        if page.fingerprint
    )
    return (
        yield from export_issue(
            store, PlannedIssue(issue_name, record.metadata, pages), record, ExportConfig(), context
        )
    )


def merge_outcomes(outcomes: Iterable[ExportResult | Failure]) -> ExportResult:
    results = [ExportResult(outcome.reason) if isinstance(outcome, Failure) else outcome for outcome in outcomes]
    return ExportResult(
        next((result.failure for result in results if result.failure), ""),
        tuple(sorted(name for result in results for name in result.conflicts)),
        tuple(dict.fromkeys(warning for result in results for warning in result.warnings)),
    )


def _should_keep(
    store: Store, issue: PlannedIssue, record: IssueRecord, format_name: str, file_names: Mapping[str, FileGroups]
) -> bool:
    """A format is dropped if the user has deleted or taken over all its files, or has made any of them an input."""
    if format_name not in file_names:
        return False
    paths = [join_inside(store.output_directory, name) for name in file_names[format_name].keys() - record.conflicts]
    imported_paths = {os.path.realpath(page.source.path) for page in issue.pages if page.layout_file}
    if imported_paths and not imported_paths.isdisjoint(map(os.path.realpath, paths)):
        return False
    conflicts = file_names[format_name].keys() & record.conflicts
    has_resolved_conflict = not all((store.output_directory / name).exists() for name in conflicts)
    return format_name in record.inherited_formats or has_resolved_conflict or any(path.exists() for path in paths)


def _list_pending_files(
    store: Store,
    record: IssueRecord,
    file_names: Mapping[str, FileGroups],
    formats: Sequence[str],
    current_formats: Collection[str],
    requested_formats: Collection[str],
) -> FileGroups:
    """Return every file of a stale format, the missing files of a requested one, and those that were in conflict."""
    conflicts = set(record.conflicts)
    return {
        name: group
        for format_name in formats
        for name, group in file_names[format_name].items()
        if format_name not in current_formats
        or name in conflicts
        or (format_name in requested_formats and not os.access(store.root + os.sep + name, os.F_OK))
    }


def _divide_files(files: FileGroups, task_count: int) -> list[set[str]]:
    """A group's files go to one task, because they share a manifest."""
    group_indices = {group: index for index, group in enumerate(dict.fromkeys(files.values()))}
    batches: list[set[str]] = [set() for _ in range(max(1, min(task_count, len(group_indices))))]
    for name, group in files.items():
        batches[group_indices[group] % len(batches)].add(name)
    return batches
