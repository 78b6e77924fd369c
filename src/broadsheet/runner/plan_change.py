"""Replace the stored plan, and delete what only the old one needed.

The old names are saved before the new plan, and each is checked against the stored plan before its files are deleted.
So the next run can finish the change wherever this one is killed.
"""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from broadsheet.errors import wrap_input_errors
from broadsheet.formats.registry import FORMATS, FileGroup, expand_format, list_file_names
from broadsheet.store.file_store import Store
from broadsheet.store.output_files import OutputFiles, delete_file
from broadsheet.store.records import IssueRecord, LinkState, PlannedIssue, PlannedPage
from broadsheet.utils.json_codec import decode_json, encode_json
from broadsheet.utils.paths import join_inside, write_atomically

RETIRED_LIST_NAME = "retired.json"


@dataclass(frozen=True)
class _RetiredNames:
    """`pages` are pairs of a name and a key."""

    pages: list[tuple[str, str]]
    issues: list[str]


def replace_plan(
    store: Store, old_issues: Mapping[str, PlannedIssue], issues: Sequence[PlannedIssue], notify: Callable[[str], None]
) -> None:
    """The caller holds `lock_plan`."""
    changed_issues = [issue for issue in issues if old_issues.get(issue.name) != issue]
    unchanged_names = {issue.name for issue in issues} - {issue.name for issue in changed_issues}
    outdated_issues = [issue for name, issue in old_issues.items() if name not in unchanged_names]
    _unlink_records(store, outdated_issues, changed_issues)
    retired = _RetiredNames(
        sorted(_list_names_and_keys(outdated_issues) - _list_names_and_keys(changed_issues)),
        sorted(old_issues.keys() - {issue.name for issue in issues}),
    )
    if retired.pages or retired.issues:
        write_atomically(store.directory / RETIRED_LIST_NAME, encode_json(retired), store.temp_directory)
    store.save_plan(issues)
    delete_retired_files(store, issues, notify)


def delete_retired_files(store: Store, issues: Iterable[PlannedIssue], notify: Callable[[str], None]) -> None:
    """`issues` are those of the stored plan. The caller holds `lock_plan`."""
    list_path = store.directory / RETIRED_LIST_NAME
    if not list_path.exists():
        return
    with wrap_input_errors(list_path, "it is damaged, and may be deleted"):
        retired = decode_json(list_path.read_bytes(), _RetiredNames)
    issues = list(issues)
    current_pages = _list_names_and_keys(issues)
    retired_pages = [page for page in retired.pages if page not in current_pages]
    retired_keys = {key for _, key in retired_pages} - {key for _, key in current_pages}
    retired_issues = sorted(set(retired.issues) - {issue.name for issue in issues})
    groups = [FileGroup(name, "page") for name, _ in retired_pages]
    groups += (FileGroup(name, "issue") for name in retired_issues)
    output_files = OutputFiles(store.output_directory)
    for group, new_name in _list_new_names(retired_pages, retired_issues, current_pages).items():
        output_files.delete_renamed_files(group, new_name)
    for group in groups:
        for path in output_files.delete_group(group):
            notify(f"{path} is out of date, and is kept because it was edited. Delete it if you no longer need it.")
    paths = [path for key in retired_keys for path in (store.get_page_path(key), store.get_failure_path(key))]
    for path in (*paths, *map(store.get_record_path, retired_issues), list_path):
        delete_file(store.directory, str(path.relative_to(store.directory)))


def _list_new_names(
    retired_pages: Iterable[tuple[str, str]], retired_issues: Iterable[str], current_pages: Iterable[tuple[str, str]]
) -> dict[FileGroup, str]:
    """Return what each retired name has become if its files were renamed together with the scans."""
    names_by_key = {key: name for name, key in current_pages}
    new_names = {FileGroup(name, "page"): names_by_key[key] for name, key in retired_pages if key in names_by_key}
    new_directories = {posixpath.dirname(group.name): posixpath.dirname(name) for group, name in new_names.items()}
    for name in retired_issues:
        directory, stem = posixpath.split(name)
        if directory in new_directories:
            new_names[FileGroup(name, "issue")] = posixpath.join(new_directories[directory], stem)
    return new_names


def _list_names_and_keys(issues: Iterable[PlannedIssue]) -> set[tuple[str, str]]:
    return {_get_name_and_key(page) for issue in issues for page in issue.all_pages}


def _get_name_and_key(page: PlannedPage) -> tuple[str, str]:
    return page.source.name, page.key


def _unlink_records(store: Store, old_issues: Sequence[PlannedIssue], issues: Sequence[PlannedIssue]) -> None:
    """Mark as unfinished each issue whose pages were renamed, removed or regrouped, and note the formats they had."""
    old_issues_by_name = {issue.name: issue for issue in old_issues}
    old_names_by_key = {page.key: issue.name for issue in old_issues for page in issue.all_pages}
    origins_by_name = {}
    for issue in issues:
        origins = {old_names_by_key[page.key] for page in issue.pages if page.key in old_names_by_key}
        if old_issue := old_issues_by_name.get(issue.name):
            has_only_grown = set(map(_get_name_and_key, old_issue.pages)) <= set(map(_get_name_and_key, issue.pages))
            origins = set() if has_only_grown and origins <= {issue.name} else origins | {issue.name}
        if origins:
            origins_by_name[issue.name] = sorted(origins)
    # All are loaded first, because two issues may have exchanged their names.
    placeholders = {name: _make_placeholder(store, name) for name in set[str]().union(*origins_by_name.values())}
    for name, origin_names in origins_by_name.items():
        records = [record for origin_name in origin_names if (record := placeholders[origin_name])]
        if records:
            formats = tuple(dict.fromkeys(name for record in records for name in record.inherited_formats))
            store.save_record(name, replace(records[0], inherited_formats=formats))


def _make_placeholder(store: Store, issue_name: str) -> IssueRecord | None:
    """Return an unlinked record that inherits the formats of which the issue still has a file."""
    record = store.load_record(issue_name)
    if record is None:
        return None
    sources = [page.source for page in record.pages if page.fingerprint]

    def has_files(format_name: str) -> bool:
        file_names = list_file_names(sources, expand_format(format_name, record.urls)).keys() - set(record.conflicts)
        paths = (join_inside(store.output_directory, name) for name in file_names)
        return any(path.exists() or not path.parent.exists() for path in paths)  # the directory may be renamed

    formats = (*record.inherited_formats, *(name for name in record.formats if name in FORMATS and has_files(name)))
    return IssueRecord("", {}, (), link_state=LinkState.UNLINKED, urls=record.urls, inherited_formats=formats)
