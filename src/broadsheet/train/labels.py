"""Load and validate labeled pages from directories of PAGE and YOLO files."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from broadsheet.discovery.scan_lookup import ScanIndex
from broadsheet.errors import InputError
from broadsheet.formats.layout_reader import PAGE_ROOT_TAG
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.formats.xml_parser import read_root_tag
from broadsheet.formats.yolo.class_list import (
    MISSING_CLASS_LIST_MESSAGE,
    find_class_list,
    is_label_file,
    read_class_list,
)
from broadsheet.formats.yolo.labels import read_yolo
from broadsheet.imaging.decode import read_scan_size
from broadsheet.imaging.file_types import SCAN_SUFFIXES
from broadsheet.model import Kind, LabelOrigin, Page, Source
from broadsheet.utils.paths import get_layout_name, list_files

logger = logging.getLogger(__name__)

SPLIT_NAMES = ("train", "val", "test")
# These name parts of a dataset, not a newspaper.
NON_TITLE_NAMES = {"", "images", "labels", *SPLIT_NAMES}
# A region may overshoot the edge of its scan slightly.
MAX_REGION_EXTENT_SCAN_SIZES = 1.05


@dataclass(frozen=True)
class LabeledPage:
    """A page of layout ground truth from the newspaper `title`.

    `labeled_kinds` are the region kinds that occur in the page's input directory. Regions of any other kind may be
    present but unlabeled.
    """

    page: Page
    title: str
    labeled_kinds: frozenset[Kind]

    @property
    def is_complete(self) -> bool:
        """Whether everything on the page is labeled, which is true of typeset pages."""
        return self.page.labels is LabelOrigin.TYPESET

    @property
    def is_synthetic(self) -> bool:
        return self.page.is_synthetic


class LoadedLabels(NamedTuple):
    """`orphan_files` are the YOLO files that have no scan."""

    pages: list[LabeledPage]
    orphan_files: list[Path]


def load_labeled_pages(directories: Sequence[Path]) -> LoadedLabels:
    """Load the PAGE and YOLO files under `directories`, as one page for each scan.

    A scan may be labeled in several directories, such as regions in one and separators in another. Regions,
    separators and zones each come from the first file that has any.
    """
    files_by_directory = {directory: _list_input_files(directory) for directory in directories}
    scan_index = ScanIndex(path for paths in files_by_directory.values() for path in paths if is_scan_file(path))
    pages_by_scan: dict[tuple[str, int], LabeledPage] = {}
    orphan_files: list[Path] = []
    for directory, paths in files_by_directory.items():
        pages_by_file, directory_orphans = _read_label_files(paths, scan_index)
        orphan_files += directory_orphans
        if not pages_by_file and not any(map(is_scan_file, paths)):
            reason = f"no PAGE or YOLO labels for any scan in the input directories ({MISSING_CLASS_LIST_MESSAGE})"
            raise InputError(directory, reason)
        kinds = frozenset(region.kind for page in pages_by_file.values() for region in page.regions)
        for path, page in pages_by_file.items():
            labeled_page = LabeledPage(page, infer_title(path, directory.absolute()), kinds)
            scan_key = (page.source.path, page.source.frame)
            if scan_key in pages_by_scan:
                labeled_page = _merge_labels(pages_by_scan[scan_key], labeled_page)
            pages_by_scan[scan_key] = labeled_page
    if not pages_by_scan:
        raise InputError(", ".join(map(str, directories)), f"no PAGE or YOLO labels ({MISSING_CLASS_LIST_MESSAGE})")
    return LoadedLabels(list(pages_by_scan.values()), orphan_files)


def is_scan_file(path: Path) -> bool:
    return path.suffix.lower() in SCAN_SUFFIXES


def infer_title(path: Path, directory: Path) -> str:
    """Return the newspaper title of a file under `directory`.

    It is the name of the file's top subdirectory, or else of the file, up to the first digit. The fallback is the
    name of `directory`.
    """
    for part in path.relative_to(directory).parts:
        prefix = re.split(r"\d", get_layout_name(Path(part)))[0]
        title = prefix.strip(" _-.").casefold()
        if title not in NON_TITLE_NAMES:
            return title
    return directory.name


def attach_scan(page: Page, label_file: Path, scan_index: ScanIndex) -> Page:
    """Return `page`, which was read from `label_file`, with the actual path of its scan."""
    scan = scan_index.require_scan(label_file, [Path(page.source.path)])
    logger.debug("%s describes the scan %s", label_file, scan)
    return replace(page, source=replace(page.source, path=str(scan)))


def validate_page_geometry(page: Page, label_file: Path) -> None:
    """Raise `InputError` if the size or the regions of `page` do not fit its scan."""
    scan = Path(page.source.path)
    width, height = read_scan_size(scan, page.source.frame)
    if page.size != (width, height):
        sizes = f"the page size is {page.size[0]}x{page.size[1]} pixels, but {scan.name} is {width}x{height}"
        raise InputError(label_file, f"does not fit its scan: {sizes}")
    max_right = MAX_REGION_EXTENT_SCAN_SIZES * width
    max_bottom = MAX_REGION_EXTENT_SCAN_SIZES * height
    for region in page.regions:
        if region.box.right > max_right or region.box.bottom > max_bottom:
            raise InputError(label_file, f"does not fit its scan: region {region.id} lies outside {scan.name}")


def _list_input_files(directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise InputError(directory, "no such directory")
    return list_files(directory.absolute())


def _read_label_files(paths: list[Path], scan_index: ScanIndex) -> tuple[dict[Path, Page], list[Path]]:
    """Return the page of each label file among `paths`, and the YOLO files that have no scan."""
    read_cached_class_list = cache(read_class_list)
    pages_by_file = {}
    orphan_files = []
    for path in paths:
        if path.suffix.lower() == ".xml" and read_root_tag(path) == PAGE_ROOT_TAG:
            page = attach_scan(read_page_xml(path), path, scan_index)
            validate_page_geometry(page, path)
            pages_by_file[path] = page
        elif is_label_file(path) and (class_list := find_class_list(path)):
            if scan := scan_index.find_scan(path):
                source = Source(str(scan), 0, 1, path.stem)
                pages_by_file[path] = read_yolo(path, read_cached_class_list(class_list), source, read_scan_size(scan))
            else:
                orphan_files.append(path)
    return pages_by_file, orphan_files


def _merge_labels(first: LabeledPage, second: LabeledPage) -> LabeledPage:
    primary = first if first.page.regions else second
    rules = first.page.rules or second.page.rules
    zones = first.page.zones or second.page.zones
    return LabeledPage(replace(primary.page, rules=rules, zones=zones), first.title, primary.labeled_kinds)
