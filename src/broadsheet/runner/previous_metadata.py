"""Carry what `--pattern` and `--metadata` said in earlier runs over to this run's files."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from broadsheet.discovery.metadata_options import MetadataSource, PreviousMetadata
from broadsheet.discovery.path_metadata import FileMetadata
from broadsheet.runner.file_matching import FileMatcher
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.store.records import PlannedPage


def recall_metadata(
    paths: Collection[str], previous_plan: PreviousPlan, matcher: FileMatcher
) -> dict[str, PreviousMetadata]:
    """Return an entry for each file whose content, or whose predecessor, the user has described."""
    previous = {}
    for path in paths if previous_plan.issues else ():
        pages = previous_plan.get_pages(matcher.get_predecessor(path))
        if pages and (metadata := _recall_page(pages[0], previous_plan)):
            previous[path] = metadata
    paths_by_directory = defaultdict(list)
    for path in paths if previous else ():
        paths_by_directory[os.path.dirname(path)].append(path)
    for directory_paths in paths_by_directory.values():
        named_pages = {
            path: pages[0]
            for path in directory_paths
            if (pages := previous_plan.get_pages(matcher.find_old_path(path)))
        }
        is_renumbered = any(matcher.get_predecessor(path) != page.source.path for path, page in named_pages.items())
        if is_renumbered and len({page.source.issue for page in named_pages.values()}) == 1:
            previous |= _renumber_pages(directory_paths, named_pages, previous, previous_plan)
    return previous


def _recall_page(page: PlannedPage, previous_plan: PreviousPlan) -> PreviousMetadata | None:
    if not page.metadata_source:
        return None
    issue = previous_plan.issues[page.source.issue]
    return PreviousMetadata(page.metadata_source, make_row(issue.name, issue.metadata, page.source.number))


def make_row(issue_name: str, metadata: dict[str, str], page_number: int) -> FileMetadata:
    """Return the metadata that keeps a page in its issue. Untitled issues of one date stay apart."""
    return FileMetadata(metadata, page_number, "" if "title" in metadata else issue_name)


def _renumber_pages(
    paths: Sequence[str],
    named_pages: Mapping[str, PlannedPage],
    previous: Mapping[str, PreviousMetadata],
    previous_plan: PreviousPlan,
) -> dict[str, PreviousMetadata]:
    """The files of one issue have taken each other's names, so its page numbers stay with the names.

    `named_pages` has, for each of `paths`, the page that had that file name before.
    """
    renumbered = {}
    for path in paths:
        if path in named_pages:
            if metadata := _recall_page(named_pages[path], previous_plan):
                renumbered[path] = metadata
        elif (metadata := previous.get(path)) and metadata.source.row:
            source = MetadataSource(metadata.source.pattern, replace(metadata.source.row, page_number=None))
            renumbered[path] = metadata._replace(source=source)
    return renumbered
