"""Give each page of a run its output name, and find the page of the previous plan that it continues."""

import os
import posixpath
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from broadsheet.discovery.names import claim_unique_name
from broadsheet.model import Source
from broadsheet.model.layout_file import LayoutFile
from broadsheet.runner.file_matching import FileMatcher
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.store.records import PlannedPage
from broadsheet.utils.paths import remove_suffix


class NamedPages(NamedTuple):
    """`predecessors` has, by new name, the earlier page that each page is or replaces."""

    sources: list[Source]
    predecessors: dict[str, PlannedPage]


def assign_names(
    sources: list[Source], previous_plan: PreviousPlan, matcher: FileMatcher, layout_files: Mapping[str, LayoutFile]
) -> NamedPages:
    """A path keeps its name, a renamed file gets a new one, and no page takes the name of another that remains."""
    if not previous_plan.issues:
        return NamedPages(sources, {})
    frame_counts = Counter(source.path for source in sources)
    old_pages = {
        (path, page.source.frame): page for path, pages in previous_plan.pages_by_path.items() for page in pages
    }

    def find_old_page(old_path: str | None, source: Source) -> PlannedPage | None:
        """A file that changes between one page and several is named in another way."""
        is_same_kind = (len(previous_plan.get_pages(old_path)) > 1) == (frame_counts[source.path] > 1)
        return old_pages.get((old_path or "", source.frame)) if is_same_kind else None

    kept_names = [page.source.name if (page := find_old_page(source.path, source)) else None for source in sources]
    owners = {
        old_page.source.name.casefold(): old_page
        for (path, _), old_page in old_pages.items()
        if path not in matcher.statuses and path not in matcher.claimed_paths
    }
    used_names = {*owners, *(name.casefold() for name in kept_names if name)}
    neighbors = (
        {} if all(kept_names) else {os.path.dirname(path): old_page for (path, _), old_page in old_pages.items()}
    )
    paths_by_name = {name.casefold(): source.path for name, source in zip(kept_names, sources, strict=True) if name}
    result = NamedPages([], {})
    for source, name in zip(sources, kept_names, strict=True):
        predecessor = find_old_page(matcher.get_predecessor(source.path), source)
        if not name:
            name = _propose_name(source, predecessor, neighbors.get(os.path.dirname(source.path)))
            owner = owners.get(name.casefold())
            if owner and _can_take_name(owner, source, predecessor, layout_files, previous_plan, matcher):
                predecessor = predecessor or owner
                del owners[name.casefold()]
            else:
                other_path = owner.source.path if owner else paths_by_name.get(name.casefold(), source.path)
                suffix, other_suffix = (os.path.splitext(path)[1] for path in (source.path, other_path))
                name = claim_unique_name(name if suffix.lower() == other_suffix.lower() else name + suffix, used_names)
        result.sources.append(source if name == source.name else replace(source, name=name))
        if predecessor:
            result.predecessors[name] = predecessor
    return result


def _propose_name(source: Source, predecessor: PlannedPage | None, neighbor: PlannedPage | None) -> str:
    """The name in `source` depends on which directory the user gave, so earlier names decide the directory.

    `neighbor` is an earlier page from the same input directory.
    """
    directory, stem = posixpath.split(source.name)
    if predecessor:
        old_source = predecessor.source
        directory = _follow_directory(source, old_source)
        if remove_suffix(os.path.basename(source.path)) == remove_suffix(os.path.basename(old_source.path)):
            stem = posixpath.basename(old_source.name)
    if neighbor:
        neighbor_directory = posixpath.dirname(neighbor.source.name)
        if predecessor or _ends_with(neighbor_directory, directory):
            directory = neighbor_directory
    return posixpath.join(directory, stem)


def _follow_directory(source: Source, old_source: Source) -> str:
    """Return the output directory of a page whose file has moved."""
    directory, old_directory = posixpath.dirname(source.name), posixpath.dirname(old_source.name)
    parent, old_parent = (os.path.dirname(path).replace(os.sep, "/") for path in (source.path, old_source.path))
    has_same_parent_name = posixpath.basename(parent) == posixpath.basename(old_parent)
    is_other_input_level = _ends_with(directory, old_directory) or _ends_with(old_directory, directory)
    if directory == old_directory or (has_same_parent_name and is_other_input_level):
        return old_directory
    naming_root = posixpath.join(old_parent.removesuffix(old_directory), "")
    if _ends_with(old_parent, old_directory) and f"{parent}/".startswith(naming_root):
        return parent[len(naming_root) :]
    return directory


def _ends_with(directory: str, tail: str) -> bool:
    return not tail or f"/{directory}".endswith(f"/{tail}")


def _can_take_name(
    owner: PlannedPage,
    source: Source,
    predecessor: PlannedPage | None,
    layout_files: Mapping[str, LayoutFile],
    previous_plan: PreviousPlan,
    matcher: FileMatcher,
) -> bool:
    """Whether `source` is the owner's page in another form, or the owner is gone and needs its name no more."""
    layout_file = layout_files.get(source.path)
    if layout_file and not owner.layout_file and _describes_scan(layout_file, owner.source.path):
        return True
    if owner.layout_file and not layout_file and _describes_scan(owner.layout_file, source.path):
        return True
    owner_path = matcher.locate_file(owner.source.path)
    if owner_path not in matcher.statuses and os.path.exists(owner_path):
        return False
    is_renumbered = predecessor is not None and predecessor.source.issue == owner.source.issue
    return is_renumbered or not previous_plan.has_result(owner)


def _describes_scan(layout_file: LayoutFile, scan_path: str) -> bool:
    """Whether a layout file names a scan of this file name and, if both exist, of this size."""
    if os.path.basename(layout_file.scan_path) != os.path.basename(scan_path):
        return False
    try:
        return os.path.getsize(layout_file.scan_path) == os.path.getsize(scan_path)
    except OSError:
        return True
