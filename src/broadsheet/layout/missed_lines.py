"""Find text-like foreground that no detected line covers, and add it as uncertain lines so that no text is lost.

The search runs on the view of the layout network, whose pixels are the unit of all sizes here.
"""

import logging
from dataclasses import replace

import cv2
import numpy as np

from broadsheet.geometry import Array, Box, Polygon
from broadsheet.imaging.binarization import binarize
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.layout.components import Components, apply_morphology, find_row_neighbors
from broadsheet.layout.drop_caps import attach_drop_caps, find_adjacent_lines, has_drop_cap_shape
from broadsheet.layout.line_fitting import FittedLine, fit_lines
from broadsheet.layout.network.channels import VIEW_LETTER_HEIGHT
from broadsheet.layout.network.segmenter import VIEW_TO_NORMALIZED
from broadsheet.model import Kind, Line, Region, compute_bounding_polygon
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE, Layout
from broadsheet.utils.arrays import label_connected_components

logger = logging.getLogger(__name__)

MAX_COVERED_FRACTION = 0.3
MAX_LINE_TO_COMPONENT_HEIGHT_RATIO = 8
"""A line does not cover much smaller components, or one false headline could hide a paragraph."""

MIN_LETTER_HEIGHT_PIXELS = 0.55 * VIEW_LETTER_HEIGHT
MAX_LETTER_HEIGHT_PIXELS = 30 * VIEW_LETTER_HEIGHT
MIN_LETTER_FILL_RATIO = 0.2
MAX_LETTER_WIDTH_HEIGHT_RATIO = 12
MAX_LETTER_HEIGHT_WIDTH_RATIO = 8

MAX_NEIGHBOR_HEIGHT_RATIO = 2.2
MAX_NEIGHBOR_GAP_LETTER_HEIGHTS = 1.6
MIN_LINE_LETTERS = 3
MIN_LINE_REGULARITY = 0.6
MIN_LINE_WIDTH_LETTER_HEIGHTS = 3
MIN_LINE_DENSITY = 0.4
"""The summed width of the letters, relative to the width of the line."""
MIN_TITLE_HEIGHT_PIXELS = 2 * VIEW_LETTER_HEIGHT

MISSED_REGION_CONFIDENCE = 0.1
DROP_CAP_CONFIDENCE = 0.7


def add_missed_lines(normalized_page: NormalizedPage, layout: Layout) -> Layout:
    """Return `layout` with a new region for every missed line, and with drop capitals attached to their paragraphs."""
    components = Components.from_mask(binarize(normalized_page.get_view(VIEW_LETTER_HEIGHT)))
    is_missed_letter = _classify_letters(components) & _classify_uncovered(components, layout)
    line_regions = []
    for row_labels in _group_into_rows(components, is_missed_letter):
        line_regions += _create_line_regions(components, row_labels)
    drop_cap_regions = _create_drop_cap_regions(components.boxes[is_missed_letter], layout)
    logger.debug("Added %d missed lines and %d drop capitals", len(line_regions), len(drop_cap_regions))
    return replace(layout, regions=attach_drop_caps((*layout.regions, *line_regions, *drop_cap_regions)))


def _classify_letters(components: Components) -> Array:
    """Return for each label whether the component has the size and the shape of a letter."""
    width = components.width
    height = components.height
    is_letter = (height > MIN_LETTER_HEIGHT_PIXELS) & (height < MAX_LETTER_HEIGHT_PIXELS)
    is_letter &= (width < MAX_LETTER_WIDTH_HEIGHT_RATIO * height) & (height < MAX_LETTER_HEIGHT_WIDTH_RATIO * width)
    return is_letter & (components.fill_ratio > MIN_LETTER_FILL_RATIO)


def _classify_uncovered(components: Components, layout: Layout) -> Array:
    """Return for each label whether the component lies mostly outside the lines, pictures and separators."""
    foreground_indices = np.flatnonzero(components.labels)
    labels = components.labels.take(foreground_indices)
    min_heights = _render_min_covered_heights(layout, components.labels.shape).take(foreground_indices)
    covered_areas = np.bincount(labels[components.height[labels] >= min_heights], minlength=components.label_count)
    return covered_areas < MAX_COVERED_FRACTION * components.area


def _render_min_covered_heights(layout: Layout, shape: tuple[int, ...]) -> Array:
    """Return for each pixel the minimum height of a component that `layout` covers there, or 255 outside `layout`."""
    min_heights = np.full(shape, 255, np.uint8)
    outlines = [_scale_to_view(line.polygon) for region in layout.regions for line in region.lines]
    line_heights = [int(np.ptp(outline[:, 1])) for outline in outlines]
    # Smaller lines are drawn last, so that the minimum remains where lines overlap.
    for index in sorted(range(len(outlines)), key=line_heights.__getitem__, reverse=True):
        cv2.fillPoly(min_heights, [outlines[index]], (line_heights[index] // MAX_LINE_TO_COMPONENT_HEIGHT_RATIO,))
    for region in layout.regions:
        if region.kind == Kind.PICTURE:
            cv2.fillPoly(min_heights, [_scale_to_view(region.polygon)], (0,))
    for separator in layout.rules:
        cv2.polylines(min_heights, [_scale_to_view((separator.start, separator.end))], False, (0,), VIEW_LETTER_HEIGHT)
    return apply_morphology(min_heights, cv2.MORPH_ERODE, 3, 3)


def _scale_to_view(polygon: Polygon) -> Array:
    return (np.array(polygon) / VIEW_TO_NORMALIZED).astype(np.int32)


def _group_into_rows(components: Components, is_letter: Array) -> list[Array]:
    """Return the labels of each horizontal sequence of closely spaced letters of similar height."""
    left_labels, right_labels = find_row_neighbors(components.labels[::2], is_letter)
    min_heights, max_heights = np.sort(components.height[[left_labels, right_labels]], axis=0)
    gaps = components.left[right_labels] - components.right[left_labels]
    is_joined = max_heights < MAX_NEIGHBOR_HEIGHT_RATIO * min_heights
    is_joined &= gaps < MAX_NEIGHBOR_GAP_LETTER_HEIGHTS * max_heights
    letter_labels = np.flatnonzero(is_letter)
    row_ids = label_connected_components(len(is_letter), left_labels[is_joined], right_labels[is_joined])[letter_labels]
    order = np.argsort(row_ids, kind="stable")
    rows = np.split(letter_labels[order], np.flatnonzero(np.diff(row_ids[order])) + 1)
    return [row_labels for row_labels in rows if len(row_labels) >= MIN_LINE_LETTERS]


def _create_line_regions(components: Components, row_labels: Array) -> list[Region]:
    """Return a single-line region for each text-like line among the components `row_labels`."""
    letter_height = float(np.median(components.height[row_labels]))
    total_letter_width = components.width[row_labels].sum()
    kind = Kind.TITLE if letter_height > MIN_TITLE_HEIGHT_PIXELS else Kind.PARAGRAPH
    regions = []
    for fitted_line in fit_lines(components.boxes[row_labels], np.zeros(len(row_labels)), letter_height):
        if _is_text_like(fitted_line, letter_height, total_letter_width):
            lines = (replace(fitted_line, confidence=UNCERTAIN_LINE_CONFIDENCE).to_line(VIEW_TO_NORMALIZED),)
            regions.append(
                Region("", kind, compute_bounding_polygon(lines), lines, confidence=MISSED_REGION_CONFIDENCE)
            )
    return regions


def _is_text_like(line: FittedLine, letter_height: float, total_letter_width: float) -> bool:
    return (
        line.letter_count >= MIN_LINE_LETTERS
        and line.regularity >= MIN_LINE_REGULARITY
        and line.width > MIN_LINE_WIDTH_LETTER_HEIGHTS * letter_height
        and total_letter_width / line.width > MIN_LINE_DENSITY
    )


def _create_drop_cap_regions(letter_boxes: Array, layout: Layout) -> list[Region]:
    """Return a region for each letter in the position of a drop capital. Other isolated letters are weak evidence."""
    first_lines = [region.lines[0] for region in layout.regions if len(region.lines) > 1]
    first_line_boxes = np.array([Box.from_points(line.polygon) for line in first_lines]).reshape(-1, 4)
    regions = []
    for box in map(Box._make, (letter_boxes * VIEW_TO_NORMALIZED).astype(int).tolist()):
        if has_drop_cap_shape(box) and len(find_adjacent_lines(box, first_line_boxes)):
            baseline = (box.left, box.bottom), (box.right, box.bottom)
            line = Line(box.corners, baseline, confidence=DROP_CAP_CONFIDENCE)
            regions.append(Region("", Kind.PARAGRAPH, box.corners, (line,)))
    return regions
