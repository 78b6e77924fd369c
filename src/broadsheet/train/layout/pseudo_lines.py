"""Generate pseudo-labels for the lines of regions that are labeled without them, and reject implausible results."""

from dataclasses import replace
from itertools import chain, pairwise
from statistics import fmean

import cv2
import numpy as np

from broadsheet.geometry import Array, Box, Polygon, compute_weighted_median
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT
from broadsheet.layout.foreground import Foreground
from broadsheet.layout.line_fitting import FittedLine, fit_lines
from broadsheet.layout.rlsa.detector import COMPONENT_TO_NORMALIZED, detect_block_lines
from broadsheet.model import Kind, Line, Page, Region

MIN_UNLABELED_LINE_CONFIDENCE = 0.7
MAX_PICTURE_LINE_LETTERS = 10
"""A picture that contains a longer line is treated as unlabeled text."""

MIN_COMPONENT_LETTER_HEIGHTS = 0.35
MIN_ASCENT_LETTER_HEIGHTS = 0.45
MIN_LINE_WIDTH_LETTER_HEIGHTS = 1.2
MIN_LETTERS_FOR_RELIABLE_EXTENT = 15
"""A shorter line may have no ascenders or descenders, so it gets at least the median extent of its paragraph."""

MIN_ASCENT_TO_MEDIAN_RATIO = 0.6
MAX_ASCENT_TO_MEDIAN_RATIO = 1.6
MIN_LINE_PITCH_ASCENTS = 1.02
MIN_MEAN_REGULARITY = 0.4
MAX_BODY_ASCENT_LETTER_HEIGHTS = 3
MAX_DISPLAY_TEXT_LINES = 11
MIN_COMPONENT_COVERAGE = 0.88


def add_pseudo_lines(page: Page, normalized_page: NormalizedPage) -> tuple[Page, list[Polygon]]:
    """Return `page` with lines in its regions, and the areas whose lines remain unknown.

    `page` and the results are in normalized coordinates.
    """
    foreground = Foreground.from_page(normalized_page)
    components = foreground.components
    region_map = _draw_region_map(page, foreground.mask.shape)
    center_ys = components.top + components.height // 2
    center_xs = components.left + components.width // 2
    component_region_numbers = np.where(foreground.is_letter, region_map[center_ys, center_xs], 0)

    regions = []
    unlabeled_areas = []
    for region_number, region in enumerate(page.regions, 1):
        has_baselines = region.lines and all(line.baseline for line in region.lines)
        if region.kind != Kind.PICTURE and not has_baselines:
            component_indices = np.flatnonzero(component_region_numbers == region_number)
            fitted_lines = _fit_region_lines(foreground, component_indices, region)
            lines = tuple(line.to_line(COMPONENT_TO_NORMALIZED) for line in fitted_lines)
            region = replace(region, lines=lines or _infer_line_from_box(region))
            if not region.lines:
                unlabeled_areas.append(region.polygon)
        regions.append(region)

    # Text outside the text regions was skipped by the annotator, so it must not be learned as background.
    for line in chain.from_iterable(detect_block_lines(foreground)):
        if line.confidence <= MIN_UNLABELED_LINE_CONFIDENCE:
            continue
        y = int(np.clip(line.get_baseline_y(line.center) - line.ascent / 3, 0, len(region_map) - 1))
        region_number = region_map[y, int(line.center)]
        if not region_number:
            unlabeled_areas.append(line.to_line(COMPONENT_TO_NORMALIZED).polygon)
            continue
        region = regions[region_number - 1]
        is_text_in_picture = region.kind == Kind.PICTURE and line.letter_count > MAX_PICTURE_LINE_LETTERS
        if is_text_in_picture and region.polygon not in unlabeled_areas:
            unlabeled_areas.append(region.polygon)
    regions = [region for region in regions if region.kind != Kind.PICTURE or region.polygon not in unlabeled_areas]
    return replace(page, regions=tuple(regions)), unlabeled_areas


def _draw_region_map(page: Page, shape: tuple[int, ...]) -> Array:
    """Return the 1-based number of the smallest region at each pixel of the component image, or 0 for none."""
    region_map = np.zeros(shape, np.int32)
    for region_number, region in sorted(enumerate(page.regions, 1), key=lambda pair: -pair[1].box.area):
        polygon = (np.array(region.polygon) / COMPONENT_TO_NORMALIZED).astype(np.int32)
        cv2.fillPoly(region_map, [polygon], (region_number,))
    return region_map


def _fit_region_lines(foreground: Foreground, component_indices: Array, region: Region) -> list[FittedLine]:
    """Return the lines that fit the components of `region`, or an empty list if they are implausible."""
    components = foreground.components
    fits_height = components.height[component_indices] * COMPONENT_TO_NORMALIZED < 1.2 * region.box.height
    fits_width = components.width[component_indices] * COMPONENT_TO_NORMALIZED < 1.1 * region.box.width
    component_indices = component_indices[fits_height & fits_width]
    if not len(component_indices):
        return []
    is_paragraph = region.kind == Kind.PARAGRAPH
    heights = components.height[component_indices]
    areas = components.area[component_indices]
    # Display type breaks into fragments that would outnumber its letters, so area counts for more there.
    letter_height = compute_weighted_median(heights, np.sqrt(areas) if is_paragraph else areas)
    letter_indices = component_indices[heights > MIN_COMPONENT_LETTER_HEIGHTS * letter_height]
    lines = fit_lines(components.boxes[letter_indices], foreground.stroke_widths[letter_indices], letter_height)
    lines = [line for line in lines if line.ascent > MIN_ASCENT_LETTER_HEIGHTS * letter_height]
    if len(lines) > 1:  # An isolated component is the end of a line in a neighboring region.
        lines = [line for line in lines if line.right - line.left > MIN_LINE_WIDTH_LETTER_HEIGHTS * letter_height]
    if not lines:
        return []

    median_ascent, median_descent = np.median([(line.ascent, line.descent) for line in lines], axis=0)
    for line in lines:
        if is_paragraph and line.letter_count < MIN_LETTERS_FOR_RELIABLE_EXTENT:
            line.ascent = max(line.ascent, median_ascent)
            line.descent = max(line.descent, median_descent)
    foreground.extend_over_punctuation(lines)
    if not _is_plausible(lines, median_ascent, is_paragraph):
        return []
    return lines if _compute_coverage(lines, components.boxes[component_indices]) > MIN_COMPONENT_COVERAGE else []


def _is_plausible(lines: list[FittedLine], median_ascent: float, is_paragraph: bool) -> bool:
    min_ascent = MIN_ASCENT_TO_MEDIAN_RATIO * median_ascent
    max_ascent = MAX_ASCENT_TO_MEDIAN_RATIO * median_ascent
    has_uniform_size = all(min_ascent < line.ascent < max_ascent for line in lines)
    has_no_overlap = all(
        lower.curve[0] - upper.curve[0] > MIN_LINE_PITCH_ASCENTS * lower.ascent for upper, lower in pairwise(lines)
    )
    is_regular = len(lines) == 1 or fmean(line.regularity for line in lines) > MIN_MEAN_REGULARITY
    is_body_text = is_paragraph and median_ascent < MAX_BODY_ASCENT_LETTER_HEIGHTS * COMPONENT_LETTER_HEIGHT
    return has_uniform_size and has_no_overlap and is_regular and (is_body_text or len(lines) <= MAX_DISPLAY_TEXT_LINES)


def _compute_coverage(lines: list[FittedLine], boxes: Array) -> float:
    """Return the fraction of `boxes`, of shape (n, 4), whose centers are in a line. Boxes are weighted by height."""
    xs, ys = (boxes[:, :2] + boxes[:, 2:]).T / 2
    is_in_line = [abs(line.get_baseline_y(xs) - 0.35 * line.ascent - ys) < 0.65 * line.ascent for line in lines]
    return float(np.average(np.any(is_in_line, axis=0), weights=boxes[:, 3] - boxes[:, 1]))


def _infer_line_from_box(region: Region) -> tuple[Line, ...]:
    """Treat a horizontal marginal note or page number as a single line, because line fitting fails on handwriting."""
    box = region.box
    if region.kind not in (Kind.MARGINALIA, Kind.PAGE_NUMBER) or box.width < box.height:
        return ()
    padding = box.height // 7
    line_box = Box(box.left + padding, box.top + padding, box.right - padding, box.bottom - padding)
    baseline_y = line_box.bottom - padding
    return (Line(line_box.corners, ((line_box.left, baseline_y), (line_box.right, baseline_y))),)
