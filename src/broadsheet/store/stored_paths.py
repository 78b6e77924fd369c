"""Store the paths of input files relative to the output directory, so that the two can move together."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from broadsheet.model import Source
from broadsheet.model.layout_file import LayoutFile
from broadsheet.store.records import LinkedPage, PlannedPage

type PagePaths = tuple[Source, LayoutFile | None]


def make_paths_relative[P: (PlannedPage, LinkedPage)](page: P, root: str) -> P:
    """`root` is the absolute path of the output directory."""
    source, layout_file = _map_paths(page.source, page.layout_file, _make_relative, root)
    return replace(page, source=source, layout_file=layout_file)


def make_paths_absolute(source: Source, layout_file: LayoutFile | None, stored_root: str, root: str) -> PagePaths:
    """`stored_root` is where the output directory was. If it has moved since, the input may have moved with it."""
    has_moved = stored_root != root and _has_moved_with_output(source.path, stored_root, root)
    return _map_paths(source, layout_file, _make_absolute, root if has_moved else stored_root)


def _has_moved_with_output(relative_path: str, stored_root: str, root: str) -> bool:
    """This judges the whole input directory, such as `../scans`, because single files may have been renamed since."""
    parts = relative_path.split(os.sep)
    input_directory = os.sep.join(parts[: parts.count(os.pardir) + 1])
    old_path, new_path = (os.path.normpath(os.path.join(base, input_directory)) for base in (stored_root, root))
    has_stayed_behind = os.path.exists(old_path) and not os.path.exists(stored_root)
    return os.path.exists(new_path) and not has_stayed_behind


def _map_paths(
    source: Source, layout_file: LayoutFile | None, convert_directory: Callable[[str, str], str], root: str
) -> PagePaths:
    def convert(path: str) -> str:
        directory, separator, file_name = path.rpartition(os.sep)
        return path and convert_directory(directory + separator, root) + file_name

    if layout_file:
        layout_file = LayoutFile(
            layout_file.format,
            convert(layout_file.scan_path),
            layout_file.mets_path and convert(layout_file.mets_path),
            tuple(map(convert, layout_file.companion_paths)),
        )
    return Source(convert(source.path), source.frame, source.number, source.name, source.issue), layout_file


@lru_cache(16)
def _make_relative(directory: str, root: str) -> str:
    try:
        return os.path.join(os.path.relpath(directory or os.curdir, root), "")
    except ValueError:  # it is on another drive
        return directory


@lru_cache(4096)
def _make_absolute(directory: str, root: str) -> str:
    return os.path.join(os.path.normpath(os.path.join(root, directory)), "")
