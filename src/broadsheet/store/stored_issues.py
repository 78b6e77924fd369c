"""Find the issues that earlier runs left: in a store, or in JSON results."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol

from broadsheet.discovery.results import find_result_files
from broadsheet.errors import InputError, UsageError
from broadsheet.formats.json_format import read_json_result
from broadsheet.model import Issue, Source
from broadsheet.model.layout_file import ElementIds, LayoutFile
from broadsheet.store.corrections import Correction, apply_corrections, count_broken_jumps
from broadsheet.store.file_store import Store, build_issue, find_store
from broadsheet.store.records import IssueRecord, PlannedIssue


@dataclass(frozen=True)
class ImportedFile:
    """The layout file that a page came from. `file_hash` is the file's when it was imported.

    `has_edited_regions` is set if a correction changed more of the page than its order, articles and links.
    """

    path: str
    file_hash: str
    layout_file: LayoutFile
    element_ids: ElementIds | None
    has_edited_regions: bool


@dataclass(frozen=True)
class LoadedIssue:
    """The corrected issue, and by page name, the layout files of its imported pages.

    `warnings` name the corrections that could not be applied.
    """

    issue: Issue
    imported_files: Mapping[str, ImportedFile] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


class StoredIssue(Protocol):
    """An issue that is not loaded yet. It can be sent to a worker."""

    @property
    def name(self) -> str: ...

    @property
    def sources(self) -> tuple[Source, ...]: ...

    @property
    def output_directory(self) -> Path:
        """The directory that the names of the issue and its pages are relative to."""

    def is_finished(self) -> bool: ...

    def load(self) -> LoadedIssue: ...


@dataclass(frozen=True)
class IssueInStore:
    name: str
    sources: tuple[Source, ...]
    output_directory: Path

    def is_finished(self) -> bool:
        record = Store(self.output_directory).load_record(self.name)
        return record is not None and record.is_loadable

    def load(self) -> LoadedIssue:
        store = Store(self.output_directory)
        return load_issue_with_imports(store, store.load_finished_record(self.name))


@dataclass(frozen=True)
class IssueInJson:
    name: str
    sources: tuple[Source, ...]
    output_directory: Path
    paths: tuple[Path, ...]

    def is_finished(self) -> bool:
        return True

    def load(self) -> LoadedIssue:
        results = list(map(read_json_result, self.paths))
        pages = tuple(result.pages[0] for result in results)
        links = tuple(link for result in results for link in result.links)
        return LoadedIssue(Issue(pages, links, results[0].metadata))


class StoreSelection(NamedTuple):
    store: Store
    issues: list[PlannedIssue]


def find_planned_issues(directory: Path) -> StoreSelection | None:
    """Return the store that covers `directory` and its issues below there, or None if there are none."""
    store = find_store(directory) if directory.is_dir() else None
    if not store:
        return None
    relative_path = Path(os.path.abspath(directory)).relative_to(store.output_directory)
    prefix = f"{relative_path.as_posix()}/" if relative_path.parts else ""
    issues = [issue for issue in store.load_plan() if issue.name.startswith(prefix)]
    return StoreSelection(store, issues) if issues else None


def find_issues_in_store(directory: Path) -> list[IssueInStore]:
    selection = find_planned_issues(directory)
    if not selection:
        return []
    return [IssueInStore(issue.name, issue.sources, selection.store.output_directory) for issue in selection.issues]


def find_stored_issues(input_paths: Sequence[Path]) -> list[StoredIssue]:
    """Each path is an output directory, a directory inside one, or JSON results. A store takes precedence over JSON."""
    issues: list[StoredIssue] = []
    json_paths = []
    for input_path in input_paths:
        if issues_in_store := find_issues_in_store(input_path):
            issues += issues_in_store
        elif result_paths := find_result_files(input_path):
            json_paths += result_paths
        else:
            raise InputError(input_path, "no results here: give the output directory of a run, or JSON results")
    return [*issues, *group_json_results(json_paths)]


def group_json_results(paths: Iterable[Path]) -> list[IssueInJson]:
    groups: dict[tuple[Path, str], dict[Path, Source]] = {}
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in paths):
        source = read_json_result(path).pages[0].source
        output_directory = path.parent
        if path.as_posix().endswith(f"/{source.name}.json"):
            output_directory = path.parents[len(PurePosixPath(source.name).parts) - 1]
        groups.setdefault((output_directory, source.issue or str(path.parent)), {})[path] = source
    issues = []
    for (output_directory, _), sources_by_path in groups.items():
        ordered_paths = tuple(sorted(sources_by_path, key=lambda path: sources_by_path[path].number))
        sources = tuple(sources_by_path[path] for path in ordered_paths)
        if len({source.number for source in sources}) < len(sources):
            directory = ordered_paths[0].parent
            raise UsageError(f"{directory} holds several issues under one name: give the files of one at a time.")
        issues.append(IssueInJson(sources[0].issue or sources[0].name, sources, output_directory, ordered_paths))
    return issues


def load_stored_issue(store: Store, issue_name: str) -> Issue:
    """Return the issue with its corrections. Raises InputError if it is not finished."""
    return load_issue_with_imports(store, store.load_finished_record(issue_name)).issue


def load_issue_with_imports(store: Store, record: IssueRecord) -> LoadedIssue:
    stored_pages = store.load_pages(record)
    uncorrected_issue = build_issue(record, stored_pages)
    corrections = store.load_corrections(record, uncorrected_issue)
    issue = apply_corrections(uncorrected_issue, corrections)
    imported_files = {}
    for linked_page, stored_page, page in zip(record.pages, stored_pages, issue.pages, strict=True):
        if linked_page.layout_file:
            imported_files[page.source.name] = ImportedFile(
                path=linked_page.source.path,
                file_hash=stored_page.file_hash,
                layout_file=linked_page.layout_file,
                element_ids=stored_page.element_ids,
                has_edited_regions=page.regions != stored_page.page.regions,
            )
    return LoadedIssue(issue, imported_files, tuple(_describe_unused_corrections(store, issue, corrections)))


def _describe_unused_corrections(store: Store, issue: Issue, corrections: Sequence[Correction | None]) -> Iterator[str]:
    for page, correction in zip(issue.pages, corrections, strict=True):
        path = store.get_correction_path(page.source.name)
        if correction and count_broken_jumps(correction, issue):
            yield f"{path}: a link that was set by hand is not used, because its target has left the issue"
        elif not correction and not page.is_unreadable and path.exists():
            yield f"{path}: the corrections are of another page, and are not used"
