"""Find the scan that a label file (PAGE, ALTO, YOLO or `.gt.txt`) describes.

Names are tried in this order: those of the scans that the label file declares, then the label file's own name.
Directories are tried in this order: the label file's, `images/` in place of `labels/`, then the parent of `page/` or
`alto/`. `find_scan` probes these locations on disk. `ScanIndex` extends the search to a known list of scans.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.imaging.file_types import MEDIA_TYPES
from broadsheet.utils.paths import find_file_variant, get_layout_name, normalize_unicode

IMAGE_SUFFIXES = sorted(MEDIA_TYPES.keys() - {".pdf"})
TRANSCRIPTION_SUFFIX = ".gt.txt"
# Other OCR tools put these between a preprocessed image's name and its suffix, as in `line.bin.png`.
PREPROCESSING_INFIXES = (".bin", ".nrm", ".raw")


def find_scan(layout: Path, named: Sequence[Path] = ()) -> Path | None:
    """Return the first of the `named` scans that exists, or else a nearby image with a matching name.

    No directory is listed, so the cost does not depend on the size of the archive.
    """
    for path in named:
        if scan := find_file_variant(path.parent, path.name):
            return scan
    directories = _list_nearby_directories(layout)
    for name in _list_scan_names(layout, named):
        for directory in directories:
            for suffix in IMAGE_SUFFIXES:
                if scan := find_file_variant(directory, name + suffix):
                    return scan
    return None


class _NameKey(NamedTuple):
    """A scan's name with the directory name at one depth of its path. At depth 0, `directory_name` is empty."""

    name: str
    depth: int
    directory_name: str


class ScanIndex:
    """Scans in any number of directories, indexed by name. An archive may repeat a name in every issue's directory."""

    def __init__(self, scans: Iterable[Path]) -> None:
        self._scans = list(scans)
        self._indices_by_key: dict[_NameKey, set[int]] = defaultdict(set)
        for index, scan in enumerate(self._scans):
            names = [scan.stem]
            if scan.stem.endswith(PREPROCESSING_INFIXES):
                names.append(Path(scan.stem).stem)
            for name in names:
                for key in _list_name_keys(name, scan.parent):
                    self._indices_by_key[key].add(index)

    def find_scan(self, layout: Path, named: Sequence[Path] = ()) -> Path | None:
        """Return the nearest indexed scan with the first name that any has, or else the result of `find_scan`."""
        for name in _list_scan_names(layout, named):
            if scan := self._find_nearby_scan(name, layout, named) or self._find_most_similar_path(name, layout):
                return scan
        return find_scan(layout, named)

    def require_scan(self, layout: Path, named: Sequence[Path] = ()) -> Path:
        """Return the scan of `layout`. Raise `InputError` if there is none."""
        if scan := self.find_scan(layout, named):
            return scan
        name = named[0].name if named else _list_scan_names(layout, named)[0]
        raise InputError(layout, f"its scan, {name}, is in none of the input directories")

    def _find_nearby_scan(self, name: str, layout: Path, named: Sequence[Path]) -> Path | None:
        for directory in _list_nearby_directories(layout):
            index_sets = sorted(self._get_index_sets(name, directory), key=len)
            candidates = (self._scans[index] for index in sorted(set.intersection(*index_sets)))
            if matches := [scan for scan in candidates if scan.parent == directory]:
                return next((scan for scan in matches if scan in named), matches[0])
        return None

    def _find_most_similar_path(self, name: str, layout: Path) -> Path | None:
        """Narrow the scans called `name` by each directory name that they share with `layout`, the rarest first."""
        index_sets = sorted(filter(None, self._get_index_sets(name, layout.parent)), key=len)
        if not index_sets:
            return None
        candidates = index_sets[0]
        for indices in index_sets[1:]:
            candidates = candidates & indices or candidates
        return self._scans[min(candidates)]

    def _get_index_sets(self, name: str, directory: Path) -> list[set[int]]:
        return [self._indices_by_key.get(key, set()) for key in _list_name_keys(name, directory)]


def _list_scan_names(layout: Path, named: Sequence[Path]) -> list[str]:
    """Return the stems that the scan of `layout` may have, in order of preference."""
    names = [path.stem for path in named]
    filename = layout.name.lower()
    if filename.endswith(TRANSCRIPTION_SUFFIX):
        names.append(layout.name[: -len(TRANSCRIPTION_SUFFIX)])
    if filename.endswith(".txt"):
        names.append(layout.stem)
    names.append(get_layout_name(layout))
    return list(dict.fromkeys(names))


def _list_nearby_directories(layout: Path) -> list[Path]:
    directory = layout.parent
    directories = [directory]
    if "labels" in directory.parts:  # the structure of a YOLO dataset
        directories.append(Path(*("images" if part == "labels" else part for part in directory.parts)))
    if directory.name.lower() in ("page", "alto"):  # the structure of a Transkribus export
        directories.append(directory.parent)
    return directories


def _list_name_keys(name: str, directory: Path) -> list[_NameKey]:
    name = normalize_unicode(name)
    return [_NameKey(name, depth, part) for depth, part in enumerate(("", *directory.parts))]
