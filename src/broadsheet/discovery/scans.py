"""Find the scans among the paths that a user gives."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from broadsheet.discovery.input_files import InputFiles, list_pages
from broadsheet.discovery.names import get_naming_root
from broadsheet.errors import InputError
from broadsheet.formats.iiif import IIIF_IMAGE_SUFFIX
from broadsheet.formats.registry import SEARCHABLE_PDF_SUFFIX
from broadsheet.imaging.decode import list_frames
from broadsheet.imaging.file_types import MEDIA_TYPES
from broadsheet.imaging.overlay import OVERLAY_SUFFIX
from broadsheet.model import Source
from broadsheet.utils.paths import walk_files

OUTPUT_IMAGE_SUFFIXES = OVERLAY_SUFFIX, SEARCHABLE_PDF_SUFFIX, IIIF_IMAGE_SUFFIX
"""Broadsheet writes these, so they are never scans."""


def discover_scans(input_paths: Sequence[Path]) -> InputFiles:
    """Search each directory recursively. A path that is no directory is taken as a scan, even if it is missing."""
    relative_paths: dict[str, str] = {}
    for input_path in input_paths:
        root = os.path.abspath(input_path)  # resolving symbolic links would rename the results
        if os.path.isdir(root):
            prefix_length = len(get_naming_root(root, len(input_paths)))
            for path in walk_files(root, _is_scan_name):
                relative_paths.setdefault(path, path[prefix_length:].replace(os.sep, "/"))
        else:
            relative_paths.setdefault(root, os.path.basename(root))
    if not relative_paths:
        raise InputError(", ".join(map(str, input_paths)), "no TIFF, JPEG, JPEG 2000, PNG, WebP or PDF files here")
    return InputFiles(_choose_names(relative_paths))


def find_pages(input_paths: Sequence[Path]) -> list[Source]:
    """Return the pages of the scans, not yet grouped into issues. It opens each file in this process."""
    return list_pages(discover_scans(input_paths).names, try_list_frames)


def try_list_frames(path: str) -> list[int]:
    """Return no frames if the file cannot be opened."""
    try:
        return list_frames(Path(path))
    except InputError:
        return []


def _is_scan_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in MEDIA_TYPES and not name.endswith(OUTPUT_IMAGE_SUFFIXES)


def _choose_names(relative_paths: dict[str, str]) -> dict[str, str]:
    """Give each scan an unambiguous name: a.tif and a.jpg keep their suffixes, x/1.tif and y/1.tif their parents."""

    def get_stem(path: str) -> str:
        return os.path.splitext(relative_paths[path])[0]

    def get_stem_with_parent(path: str) -> str:
        return f"{os.path.basename(os.path.dirname(path)) or 'root'}/{get_stem(path)}"

    naming_rules: list[Callable[[str], str]] = [get_stem, relative_paths.__getitem__, get_stem_with_parent]
    names = dict(relative_paths)
    unnamed_paths = list(relative_paths)
    for get_name in naming_rules:
        name_counts = Counter(get_name(path).casefold() for path in unnamed_paths)
        ambiguous_paths = []
        for path in unnamed_paths:
            name = get_name(path)
            if name_counts[name.casefold()] == 1:
                names[path] = name
            else:
                ambiguous_paths.append(path)
        unnamed_paths = ambiguous_paths
    return names
