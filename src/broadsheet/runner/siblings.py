"""Add to a run's inputs the other files of their issues, so that each issue stays whole."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from broadsheet.discovery.input_files import InputFiles
from broadsheet.discovery.mets_issues import load_mets_issue
from broadsheet.errors import InputError
from broadsheet.runner.file_matching import FileMatcher
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.store.records import PlannedPage


def add_siblings(inputs: InputFiles, previous_plan: PreviousPlan, matcher: FileMatcher) -> InputFiles:
    """Give `matcher` every file of the run. A file that it recognizes may bring in the siblings of another issue."""
    siblings: dict[str, PlannedPage] = {}
    related_names: set[str] = set()
    mets_paths = set()

    def find_siblings(old_paths: Iterable[str | None]) -> list[str]:
        issue_names = {page.source.issue for path in old_paths for page in previous_plan.get_pages(path)}
        new_paths = []
        for issue_name in sorted(issue_names - related_names):
            related_names.add(issue_name)
            for page in previous_plan.issues[issue_name].all_pages:
                path = page.source.path if page.layout_file else matcher.locate_file(page.source.path)
                if page.layout_file and page.layout_file.mets_path and path not in inputs.embedded_metadata:
                    mets_paths.add(page.layout_file.mets_path)
                is_replaced = page.layout_file and path in matcher.claimed_paths
                if path not in inputs.names and path not in siblings and not is_replaced and os.path.exists(path):
                    siblings[path] = page
                    new_paths.append(path)
        return new_paths

    pending_paths = [*inputs.names, *find_siblings(inputs.names)]
    while pending_paths:
        matcher.add_files(pending_paths)
        pending_paths = find_siblings(map(matcher.get_predecessor, pending_paths))
    layout_files = inputs.layout_files | {path: page.layout_file for path, page in siblings.items() if page.layout_file}
    names = _order_names(inputs, siblings, previous_plan, matcher) if siblings else inputs.names
    return _add_mets_issues(replace(inputs, names=names, layout_files=layout_files), mets_paths, siblings)


def _order_names(
    inputs: InputFiles, siblings: dict[str, PlannedPage], previous_plan: PreviousPlan, matcher: FileMatcher
) -> dict[str, str]:
    """An issue that was given only in part keeps its previous order. All other files follow, in the order given."""
    names = inputs.names | {path: page.source.name for path, page in siblings.items()}
    partial_issues = {page.source.issue for page in siblings.values()}
    old_paths = {path: page.source.path for path, page in siblings.items()}
    for path in inputs.names:
        old_path = path if previous_plan.get_pages(path) else matcher.get_predecessor(path)
        is_in_place = old_path and os.path.dirname(matcher.locate_file(old_path)) == os.path.dirname(path)
        if old_path and is_in_place and previous_plan.get_pages(old_path)[0].source.issue in partial_issues:
            old_paths[path] = old_path
    positions = {path: position for position, path in enumerate(previous_plan.pages_by_path)}
    return {path: names[path] for path in (*sorted(old_paths, key=lambda path: positions[old_paths[path]]), *names)}


def _add_mets_issues(inputs: InputFiles, mets_paths: Collection[str], sibling_paths: Collection[str]) -> InputFiles:
    """Without their METS file, siblings are grouped by directory."""
    layout_files = dict(inputs.layout_files)
    embedded_metadata = dict(inputs.embedded_metadata)
    for mets_path in sorted(mets_paths):
        with suppress(InputError):
            mets_issue = load_mets_issue(Path(mets_path))
            for path in mets_issue.names.keys() - embedded_metadata.keys():
                layout_files[path] = mets_issue.layout_files[path]
                embedded_metadata[path] = mets_issue.embedded_metadata[path]
    for path in sibling_paths:
        if path in layout_files and path not in embedded_metadata:
            layout_files[path] = replace(layout_files[path], mets_path=None)
    return replace(inputs, layout_files=layout_files, embedded_metadata=embedded_metadata)
