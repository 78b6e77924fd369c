"""Add what its scan shows to an imported page: separators, zones, and the lines of regions that have no text."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from broadsheet.errors import InputError
from broadsheet.geometry import IDENTITY, Array, Box, find_containers, make_scale_matrix
from broadsheet.imaging.decode import open_scan, read_scan_size
from broadsheet.imaging.normalized_page import NormalizedPage, normalize_page
from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.model import Kind, Line, Page, Unit
from broadsheet.model.transform import PageTransform
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.scan_pipeline import get_scan_pipeline
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.protocols import LayoutDetector

MIN_TRANSCRIBED_AREA_FRACTION = 0.7
"""If less of the text regions' area has text, the scan is recognized."""
MAX_ASPECT_RATIO_DIFFERENCE = 0.04
MIN_LINE_COVERAGE = 0.4
COVERAGE_TOLERANCE = 0.05
MIN_ORIENTATION_COSINE = 0.7
"""Two orientations lie on the same axis if they are within about 45 degrees."""


def has_scan(page: Page) -> bool:
    return Path(page.source.path).is_file()


def scale_to_scan(page: Page) -> Page:
    """Return the page in its scan's pixels. A layout file may use another unit, or describe a larger copy."""
    scan_size = read_scan_size(Path(page.source.path), page.source.frame)
    has_size = min(page.size) > 0
    if not has_size and page.unit is not Unit.PIXEL:
        raise InputError(page.source.path, f"its layout file is in {page.unit}, and gives no page size")
    page = replace(page, unit=Unit.PIXEL)
    if scan_size == page.size or not has_size:
        return replace(page, size=scan_size)
    x_scale, y_scale = np.divide(scan_size, page.size)
    if abs(x_scale / y_scale - 1) > MAX_ASPECT_RATIO_DIFFERENCE:
        cause = "its layout file is for {}x{}, and it has {}x{} pixels".format(*page.size, *scan_size)
        raise InputError(page.source.path, cause)
    return PageTransform.from_matrix(make_scale_matrix(x_scale, y_scale), scan_size).transform_page(page)


def add_scan_features(page: Page, settings: PipelineSettings, threads: int = 1) -> Page:
    """`page` must be in its scan's pixels. Without a scan it is returned as it is."""
    if not page.regions or not has_scan(page):
        return page
    detected_page = analyze_scan(page, settings, threads)
    return merge_scan_features(page, detected_page) if detected_page else page


def analyze_scan(page: Page, settings: PipelineSettings, threads: int = 1) -> Page | None:
    """Return what Broadsheet detects on the page's scan. Lines are recognized only if `page` has too little text."""
    regions = [region for region in page.regions if region.kind in (Kind.PARAGRAPH, Kind.TITLE)]
    areas = np.array([region.box.width * region.box.height for region in regions], float)
    has_text = [bool(region.text.strip()) for region in regions]
    if areas @ has_text >= MIN_TRANSCRIBED_AREA_FRACTION * areas.sum():
        return detect_layout(page, _get_layout_detector(settings, threads))
    # The order of the detected regions hardly matters, so the cheapest method will do.
    return read_scan(page, replace(settings, order="topological"), RemoteConfig(), threads)


def read_scan(page: Page, settings: PipelineSettings, remote_config: RemoteConfig, threads: int = 1) -> Page:
    """Read the page's scan as `broadsheet read` does. Raises InputError if it cannot be decoded."""
    return get_scan_pipeline(settings, threads, remote_config).read_page(page.source)


def merge_scan_features(page: Page, detected_page: Page) -> Page:
    """Return `page` with the separators, zones and orientation of `detected_page`, and its lines in empty regions."""
    lines = [line for region in detected_page.ordered_regions for line in region.lines if line.text]
    line_boxes = [Box.from_points(line.polygon) for line in lines]
    region_indices = find_containing_boxes(line_boxes, [region.box for region in page.regions])
    lines_by_region: dict[int, list[Line]] = defaultdict(list)
    for line, region_index in zip(lines, region_indices.tolist(), strict=True):
        lines_by_region[region_index].append(line)
    angle = np.radians(detected_page.orientation)
    down_vector = np.array([np.sin(angle), np.cos(angle)])
    regions = list(page.regions)
    for index, region in enumerate(regions):
        if index in lines_by_region and not region.text.strip() and region.kind != Kind.PICTURE:
            sorted_lines = sorted(lines_by_region[index], key=lambda line: np.mean(line.baseline, axis=0) @ down_vector)
            regions[index] = replace(region, lines=tuple(sorted_lines))
    return replace(
        page,
        regions=tuple(regions),
        rules=(*page.rules, *detected_page.rules),
        zones=page.zones or detected_page.zones,
        orientation=detected_page.orientation,
        to_normalized=None,
        direction=detected_page.direction if lines else page.direction,
    )


def find_containing_boxes(boxes: list[Box], containers: list[Box], min_coverage: float = MIN_LINE_COVERAGE) -> Array:
    """Return each box's container, or -1. Regions nest, so of those that cover it about equally, the smallest wins."""
    return find_containers(boxes, containers, min_coverage, score_tolerance=COVERAGE_TOLERANCE)


def detect_layout(page: Page, layout_detector: LayoutDetector) -> Page | None:
    """Return the layout of the page's scan, without recognition, or None if the scan has no letters."""
    normalized_page = load_normalized_page(page)
    if not normalized_page:
        return None
    layout = layout_detector(normalized_page, page.direction)
    detected_page = replace(
        page,
        orientation=normalized_page.orientation,
        to_normalized=IDENTITY,
        regions=tuple(replace(region, id=f"r{index}") for index, region in enumerate(layout.regions)),
        rules=layout.rules,
        zones=layout.zones,
        parts=(),
    )
    return PageTransform.from_matrix(normalized_page.to_scan, page.size).transform_page(detected_page)


def load_normalized_page(page: Page) -> NormalizedPage | None:
    """Return the page's scan, turned the way that `page.orientation` says, or None if it has no letters."""
    scan = open_scan(Path(page.source.path), page.source.frame)
    for use_second_orientation in (False, True):
        if normalized_page := normalize_page(scan, use_second_orientation):
            cosine = np.cos(np.radians(normalized_page.orientation - page.orientation))
            if abs(cosine) > MIN_ORIENTATION_COSINE:
                return normalized_page if cosine > 0 else normalized_page.rotate_180()
    return None


@lru_cache(1)
def _get_layout_detector(settings: PipelineSettings, threads: int) -> LayoutDetector:
    return NetworkLayoutDetector(settings.layout_model, threads, settings.device)
