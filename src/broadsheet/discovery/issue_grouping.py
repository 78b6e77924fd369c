"""Group pages into issues, each with its metadata and an output name."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from broadsheet.discovery.names import claim_unique_name
from broadsheet.discovery.path_metadata import NO_METADATA, FileMetadata, infer_issue_fields
from broadsheet.errors import InputError
from broadsheet.model import Source

MAX_FILES_PER_DIRECTORY_ISSUE = 100
"""A directory with more single-page files is taken for a reel or a collection, not for one issue."""


@dataclass(frozen=True, slots=True)
class IssueGroup:
    """`is_standalone` marks a page that is an issue of its own because its directory is too large."""

    name: str
    sources: tuple[Source, ...]
    metadata: dict[str, str]
    is_standalone: bool


class _GroupKey(NamedTuple):
    scope: str
    is_standalone: bool
    issue_fields: frozenset[tuple[str, str]] | None


def group_issues(
    sources: Sequence[Source], metadata_by_path: Mapping[str, FileMetadata], reserved_names: Iterable[str] = ()
) -> list[IssueGroup]:
    """Return the issues, whose sources have their `number` and `issue` set.

    Files whose metadata identifies the same issue are grouped. Of the others, each multi-page file is an issue, and so
    are the single-page files of each directory.
    """
    frame_counts = Counter(source.path for source in sources)
    single_page_counts = Counter(
        os.path.dirname(path)
        for path, frame_count in frame_counts.items()
        if frame_count == 1 and not metadata_by_path.get(path, NO_METADATA).identifies_issue
    )
    groups: dict[_GroupKey, list[Source]] = defaultdict(list)
    for source in sources:
        metadata = metadata_by_path.get(source.path, NO_METADATA)
        directory = os.path.dirname(source.path)
        is_standalone = False
        if metadata.identifies_issue:
            scope = metadata.scope
        elif frame_counts[source.path] > 1:
            scope = source.path
        else:
            is_standalone = single_page_counts[directory] > MAX_FILES_PER_DIRECTORY_ISSUE
            scope = source.path if is_standalone else directory
        # None takes less memory than an empty set for each of a million standalone pages.
        groups[_GroupKey(scope, is_standalone, frozenset(metadata.issue_fields.items()) or None)].append(source)
    used_names = {name.casefold() for name in reserved_names}
    return [_build_issue(members, metadata_by_path, key.is_standalone, used_names) for key, members in groups.items()]


def describe_grouping(
    issues: Sequence[IssueGroup], paths: Sequence[str], user_metadata: Mapping[str, FileMetadata]
) -> list[str]:
    """Return notices about a surprising grouping. `paths` are those that `user_metadata` could cover."""
    notices = []
    uncovered_paths = [path for path in paths if path not in user_metadata] if user_metadata else []
    if uncovered_paths:
        notices.append(f"No metadata is given for {len(uncovered_paths)} of the scans, such as {uncovered_paths[0]}.")
    undated_paths = [path for path, metadata in user_metadata.items() if not metadata.identifies_issue]
    if 0 < len(undated_paths) < len(user_metadata):
        notices.append(
            f"{len(undated_paths)} of the scans have no date, such as {undated_paths[0]}, "
            "so they are grouped by directory."
        )
    standalone_paths = [issue.sources[0].path for issue in issues if issue.is_standalone]
    if standalone_paths:
        notices.append(
            f"{len(standalone_paths)} scans stand alone, each as an issue: a directory of more than "
            f"{MAX_FILES_PER_DIRECTORY_ISSUE}, such as {os.path.dirname(standalone_paths[0])}, is not one issue. "
            "--pattern or --metadata groups them."
        )
    return notices


def _build_issue(
    sources: list[Source], metadata_by_path: Mapping[str, FileMetadata], is_standalone: bool, used_names: set[str]
) -> IssueGroup:
    metadata = metadata_by_path.get(sources[0].path, NO_METADATA)
    if metadata.identifies_issue:
        slug = re.sub(r"[^\w-]+", "_", "_".join(metadata.issue_fields.values())).strip("_-")
        directory = posixpath.commonpath([posixpath.dirname(source.name) for source in sources])
        name = posixpath.join(directory, metadata.issue_name or slug or "issue")
        issue_fields = metadata.issue_fields
    else:
        name, inferred_fields = _name_issue_by_location(sources)
        issue_fields = inferred_fields | metadata.issue_fields
    name = claim_unique_name(name, used_names)
    sources_by_number = _number_pages(sources, metadata_by_path)
    numbered_sources = tuple(replace(source, number=number, issue=name) for number, source in sources_by_number.items())
    return IssueGroup(name, numbered_sources, issue_fields, is_standalone)


def _name_issue_by_location(sources: Sequence[Source]) -> tuple[str, dict[str, str]]:
    """Return a name beside the pages, after their file or their directory, and the fields that the path implies."""
    first_source = sources[0]
    output_directory = posixpath.dirname(first_source.name)
    directory_name = os.path.basename(os.path.dirname(first_source.path)) or "issue"
    directory_fields = infer_issue_fields(output_directory or directory_name)
    if first_source.path != sources[-1].path:
        return posixpath.join(output_directory, directory_name), directory_fields
    name = first_source.name
    if len(sources) > 1:
        name = name.rpartition("_")[0] or name  # without the frame's number
    return name, directory_fields or infer_issue_fields(name)


def _number_pages(sources: Sequence[Source], metadata_by_path: Mapping[str, FileMetadata]) -> dict[int, Source]:
    """Return the pages by ascending number, from 1. Pages with no stated number follow the others."""
    sources_by_number: dict[int, Source] = {}
    unnumbered_sources = []
    frame_offsets: Counter[str] = Counter()
    for source in sources:
        first_number = metadata_by_path.get(source.path, NO_METADATA).page_number
        if first_number is None:
            unnumbered_sources.append(source)
            continue
        number = first_number + frame_offsets[source.path]
        frame_offsets[source.path] += 1
        if other_source := sources_by_number.get(number):
            advice = "give each issue its own title, date, edition or issue number"
            raise InputError(source.path, f"this and {other_source.path} are both page {number} of one issue: {advice}")
        sources_by_number[number] = source
    sources_by_number.update(enumerate(unnumbered_sources, max(sources_by_number, default=0) + 1))
    offset = 1 if 0 in sources_by_number else 0
    return {number + offset: sources_by_number[number] for number in sorted(sources_by_number)}
