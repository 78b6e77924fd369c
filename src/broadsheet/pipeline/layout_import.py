"""Import a layout file as a page, with what its METS file and its companion files add."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from broadsheet import limits
from broadsheet.errors import InputError, wrap_input_errors
from broadsheet.formats.layout_document import LayoutDocument
from broadsheet.formats.layout_reader import METS_ROOT_TAG, read_layout_document
from broadsheet.formats.mets.reader import read_mets
from broadsheet.formats.xml_parser import read_root_tag
from broadsheet.formats.yolo.class_list import find_class_list, read_class_list
from broadsheet.formats.yolo.labels import read_yolo
from broadsheet.geometry import Box
from broadsheet.imaging.decode import list_frames, read_scan_size
from broadsheet.model import Kind, Line, Page, Region, Source
from broadsheet.model.identity import PageIdentity
from broadsheet.model.layout_file import ElementIds, LayoutFile, LayoutFormat
from broadsheet.utils.fingerprints import hash_values, read_file_status

YOLO_PAGE_SIZE_WITHOUT_SCAN = 4000, 6000
"""In pixels. YOLO coordinates are fractions of a page whose size the file does not give."""


def import_page(source: Source, layout_file: LayoutFile) -> tuple[Page, ElementIds | None]:
    """Read the file at `source.path`. The returned page's source is its scan, which may not exist."""
    if layout_file.format is LayoutFormat.YOLO:
        page, element_ids = _import_yolo(source, layout_file), None
    else:
        page, element_ids = _import_xml(source, layout_file)
    content = [(region.polygon, region.text) for region in page.regions]
    return replace(page, identity=PageIdentity(hash_values(page.size, content))), element_ids


def _import_xml(source: Source, layout_file: LayoutFile) -> tuple[Page, ElementIds]:
    path = Path(source.path)
    if read_root_tag(path) == METS_ROOT_TAG:
        read_mets(path)  # Discovery lists a METS file as a page only if it is unusable. This raises the cause.
        raise InputError(path, "none of the files that it names is PAGE or ALTO")
    document = read_layout_document(path)
    with wrap_input_errors(path):
        limits.LINES.check(sum(text.count("\n") + 1 for text in document.transcriptions.values()))
    kinds_by_id = {}
    if mets_path := layout_file.mets_path:
        kinds_by_id = _load_mets_kinds(mets_path, read_file_status(mets_path)).get(path, {})
    regions = []
    for region, original_id in zip(document.page.regions, document.original_region_ids, strict=True):
        classified_region = replace(region, kind=kinds_by_id.get(original_id, region.kind))
        regions.append(_add_region_text(classified_region, document.transcriptions.get(region.id, "")))
    scan_source = replace(source, path=layout_file.scan_path, frame=_find_frame(document, Path(layout_file.scan_path)))
    page = replace(document.page, source=scan_source, regions=tuple(regions))
    return page, ElementIds(document.original_page_id, document.original_region_ids)


@lru_cache(2)
def _load_mets_kinds(mets_path: str, mets_fingerprint: str | None) -> dict[Path, dict[str, Kind]]:
    """Return, for each layout file, the kinds of its blocks by id. `mets_fingerprint` is part of the cache key."""
    pages = read_mets(Path(mets_path)).pages
    return {path: kinds for page in pages for path, kinds in page.region_kinds_by_layout.items()}


def _find_frame(document: LayoutDocument, scan_path: Path) -> int:
    """A PDF or TIFF may hold the whole issue, or this page alone."""
    page_number = document.physical_page_number
    if document.page.source.frame or page_number <= 1:
        return document.page.source.frame
    try:
        frames = list_frames(scan_path)
    except InputError:
        return 0
    return frames[page_number - 1] if page_number <= len(frames) else 0


def _import_yolo(source: Source, layout_file: LayoutFile) -> Page:
    scan_path = Path(layout_file.scan_path)
    scan_source = replace(source, path=layout_file.scan_path)
    size = read_scan_size(scan_path) if scan_path.is_file() else YOLO_PAGE_SIZE_WITHOUT_SCAN
    page, *companions = (
        read_yolo(path, read_class_list(find_class_list(path) or path), scan_source, size)
        for path in map(Path, (source.path, *layout_file.companion_paths))
    )
    for companion in companions:
        page = replace(page, rules=page.rules or companion.rules, zones=page.zones or companion.zones)
    return page


def _add_region_text(region: Region, text: str) -> Region:
    """Some files have text on their regions only. Unless the region has as many lines, they are spaced evenly."""
    rows = [row.strip() for row in text.splitlines() if row.strip()]
    if not rows or region.text.strip():
        return region
    if len(rows) == len(region.lines):
        lines = [replace(line, text=row) for line, row in zip(region.lines, rows, strict=True)]
    else:
        left, top, right, bottom = region.box
        edges = np.linspace(top, bottom, len(rows) + 1).round().astype(int).tolist()
        boxes = [Box(left, line_top, right, line_bottom) for line_top, line_bottom in pairwise(edges)]
        lines = [Line(box.corners, (), row) for box, row in zip(boxes, rows, strict=True)]
    return replace(region, lines=tuple(lines))
