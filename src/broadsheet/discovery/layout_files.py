"""Find the PAGE, ALTO, METS and YOLO files among the paths that a user gives, and choose one for each page."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from broadsheet.discovery.input_files import InputFiles
from broadsheet.discovery.mets_issues import load_mets_issue
from broadsheet.discovery.names import claim_unique_name, get_naming_root
from broadsheet.discovery.scan_lookup import find_scan
from broadsheet.errors import InputError
from broadsheet.formats.layout_reader import METS_ROOT_TAG, detect_layout_format, read_declared_scan_path
from broadsheet.formats.xml_parser import read_root_tag
from broadsheet.formats.yolo.class_list import MISSING_CLASS_LIST_MESSAGE, find_class_list, read_class_list
from broadsheet.model import Kind
from broadsheet.model.layout_file import LayoutFile, LayoutFormat
from broadsheet.utils.messages import format_count
from broadsheet.utils.paths import get_layout_name, list_files, normalize_unicode

FORMAT_RANKS = {LayoutFormat.PAGE: 0, LayoutFormat.ALTO: 1, LayoutFormat.INVALID: 1, LayoutFormat.YOLO: 2}
"""Of several files for one page, the one with the lowest rank is used."""


class _Candidate(NamedTuple):
    """A METS file is INVALID as a page, which it becomes only if it proves unusable."""

    name: str
    format: LayoutFormat
    is_mets: bool = False


def discover_layout_files(input_paths: Sequence[Path], excluded_directory: Path | None = None) -> InputFiles:
    """Search each directory recursively, except for `excluded_directory` if that lies strictly inside it."""
    candidates = {
        path: candidate
        for input_path in input_paths
        for path, candidate in _find_candidates(input_path, len(input_paths), excluded_directory)
    }
    inputs = InputFiles()
    used_names: set[str] = set()
    for path, candidate in list(candidates.items()):
        if candidate.is_mets and _try_add_mets_issue(inputs, path, candidate.name, used_names):
            del candidates[path]
    mets_members = set(map(Path, [*inputs.names, *inputs.unused_paths]))
    loose_candidates = {path: candidate for path, candidate in candidates.items() if path not in mets_members}
    _add_loose_files(inputs, loose_candidates, mets_members, used_names)
    if not inputs.names:
        cause = f"no PAGE, ALTO, METS or YOLO files here ({MISSING_CLASS_LIST_MESSAGE})"
        raise InputError(", ".join(map(str, input_paths)), cause)
    return inputs


def _find_candidates(
    input_path: Path, input_count: int, excluded_directory: Path | None
) -> Iterator[tuple[Path, _Candidate]]:
    """In a directory, files of other formats are skipped. A file that is named itself fails as a page."""
    root = Path(os.path.abspath(input_path))  # resolving symbolic links would rename the results
    if not root.is_dir():
        candidate = _classify_file(root, get_layout_name(root))
        if not candidate and root.suffix.lower() == ".txt" and root.exists():
            raise InputError(input_path, MISSING_CLASS_LIST_MESSAGE)
        yield root, candidate or _Candidate(get_layout_name(root), LayoutFormat.INVALID)
        return
    naming_root = get_naming_root(str(root), input_count)
    paths = list_files(root)
    if excluded_directory and root in excluded_directory.parents:
        paths = [path for path in paths if not path.is_relative_to(excluded_directory)]
    for path in paths:
        name = posixpath.join(*path.parent.relative_to(naming_root).parts, get_layout_name(path))
        if candidate := _classify_file(path, name):
            yield path, candidate


def _classify_file(path: Path, name: str) -> _Candidate | None:
    if layout_format := detect_layout_format(path):
        return _Candidate(name, layout_format)
    if path.suffix.lower() == ".xml" and read_root_tag(path) == METS_ROOT_TAG:
        return _Candidate(name, LayoutFormat.INVALID, is_mets=True)
    return None


def _try_add_mets_issue(inputs: InputFiles, mets_path: Path, mets_name: str, used_names: set[str]) -> bool:
    """Return False if the METS file is unusable. A page that an earlier METS file lists stays in that issue."""
    try:
        issue = load_mets_issue(mets_path)
    except InputError:
        return False
    for path, page_name in issue.names.items():
        if path not in inputs.names:
            inputs.names[path] = claim_unique_name(posixpath.join(posixpath.dirname(mets_name), page_name), used_names)
            inputs.layout_files[path] = issue.layout_files[path]
            inputs.embedded_metadata[path] = issue.embedded_metadata[path]
    inputs.unused_paths += issue.unused_paths
    return True


def _add_loose_files(
    inputs: InputFiles, candidates: Mapping[Path, _Candidate], mets_members: Collection[Path], used_names: set[str]
) -> None:
    """Add the files that no METS file lists. A page that is here in two formats is added once."""
    has_region_classes = cache(lambda class_list: any(name in Kind for name in read_class_list(class_list).values()))
    page_keys = {_list_page_keys(path, LayoutFormat.PAGE)[0] for path in mets_members}
    selected_paths = set()
    duplicate_paths = []
    auxiliary_paths = []
    for path, candidate in sorted(candidates.items(), key=lambda item: FORMAT_RANKS[item[1].format]):
        keys = _list_page_keys(path, candidate.format)
        if candidate.format is LayoutFormat.YOLO and not has_region_classes(find_class_list(path)):
            auxiliary_paths.append(path)
        elif candidate.format is not LayoutFormat.INVALID and not page_keys.isdisjoint(keys):
            duplicate_paths.append(path)
        else:
            page_keys.add(keys[0])
            selected_paths.add(path)
    yolo_paths = [path for path in selected_paths if candidates[path].format is LayoutFormat.YOLO]
    companions = _match_companions(yolo_paths, auxiliary_paths)
    for path, candidate in candidates.items():
        if path in selected_paths:
            inputs.names[str(path)] = claim_unique_name(candidate.name, used_names)
            scan_path = str(_locate_scan(path, candidate.format))
            inputs.layout_files[str(path)] = LayoutFile(candidate.format, scan_path, None, tuple(companions[path]))
    if duplicate_paths:
        file_count = format_count(len(duplicate_paths), "file")
        inputs.notices.append(f"Left out {file_count} whose page has another, such as {duplicate_paths[0]}.")


def _locate_scan(path: Path, layout_format: LayoutFormat) -> Path:
    """Return the page's scan, or the path at which it would be expected."""
    if layout_format is LayoutFormat.YOLO:
        return find_scan(path) or path.with_suffix(".jpg")
    declared_path = read_declared_scan_path(path)
    return find_scan(path, [declared_path]) or declared_path


def _list_page_keys(path: Path, layout_format: LayoutFormat) -> list[Path]:
    """Return the suffix-less paths that other files of this page would have. YOLO files lie apart, in labels/."""
    key = path.with_name(get_layout_name(path))
    if layout_format is not LayoutFormat.YOLO or "labels" not in key.parts:
        return [key]
    return [key, *(Path(*(name if part == "labels" else part for part in key.parts)) for name in ("", "images"))]


def _match_companions(label_paths: Sequence[Path], auxiliary_paths: Sequence[Path]) -> dict[Path, list[str]]:
    """Give each file of zones or separators to the label files of its name, below its nearest parent that has any."""
    companions: dict[Path, list[str]] = defaultdict(list)
    if not auxiliary_paths:
        return companions
    labels_by_ancestor: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for label_path in label_paths:
        for directory in label_path.parents:
            labels_by_ancestor[directory, normalize_unicode(label_path.stem)].append(label_path)
    for auxiliary_path in auxiliary_paths:
        stem = normalize_unicode(auxiliary_path.stem)
        matches = (labels_by_ancestor.get((directory, stem)) for directory in auxiliary_path.parents)
        for label_path in next(filter(None, matches), []):
            companions[label_path].append(str(auxiliary_path))
    return companions
