"""Detect layout by run-length smoothing: binarization, smoothing, dilation, iterative merging and text classification.

The method is that of Hayaran, Chen and Lin for The Wall Street Journal. Here every distance scales with the letter
height, and nothing is merged across a separator or a gutter.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from broadsheet.geometry import Array, round_to_polygon
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, IntegralImage, apply_morphology
from broadsheet.layout.foreground import Foreground
from broadsheet.layout.line_fitting import FittedLine, fit_lines
from broadsheet.layout.network.channels import CELL_SIZE, VIEW_LETTER_HEIGHT
from broadsheet.layout.network.detector import build_layout
from broadsheet.layout.network.region_masks import extract_pictures
from broadsheet.layout.network.segmenter import Segmentation, Segmenter
from broadsheet.layout.rlsa.block_merging import Barriers, merge_rows
from broadsheet.layout.rlsa.gutters import detect_gutters
from broadsheet.layout.rlsa.paragraphs import BodyTextMetrics, split_paragraphs
from broadsheet.layout.rlsa.smoothing import smooth_runs
from broadsheet.model import Direction, Kind, Region, Rule, compute_bounding_polygon
from broadsheet.protocols import Layout

COMPONENT_TO_NORMALIZED = NORMALIZED_LETTER_HEIGHT / COMPONENT_LETTER_HEIGHT
"""Normalized units per pixel of the component view."""

MIN_LARGE_VIEW_PIXELS = 4_000_000
MIN_LARGE_VIEW_TEXT_FRACTION = 0.005
"""The line mask of a page of text covers over 20 times this fraction."""

CONFIDENT_TEXT_THRESHOLD = 0.8
POSSIBLE_TEXT_THRESHOLD = 0.2
MAX_SEPARATOR_TEXT_FRACTION = 0.25
NETWORK_SAMPLE_POINTS = 7
NETWORK_SAMPLE_HEIGHT_ASCENTS = 0.4
NETWORK_CONFIDENCE_GAIN = 1.3

# A line's confidence is proportional to each of these quantities up to the value at which it saturates.
SATURATION_REGULARITY = 0.5
SATURATION_LETTERS_LARGE_TEXT = 6
SATURATION_LETTERS_BODY_TEXT = 8
SATURATION_LETTERS_SMALL_TEXT = 20
SATURATION_LETTERS_IN_TEXT_BLOCK = 5
SATURATION_LETTERS_WITH_NETWORK = 3
MIN_LARGE_TEXT_PIXELS = 1.5 * COMPONENT_LETTER_HEIGHT
MIN_BODY_TEXT_PIXELS = 0.65 * COMPONENT_LETTER_HEIGHT
MAX_LETTERS_PER_LETTER_HEIGHT = 1.5
CONFIDENT_LINE_THRESHOLD = 0.7

MAX_RUNNING_TITLE_HEIGHT_UNITS = 2.5 * NORMALIZED_LETTER_HEIGHT
MIN_HEADER_GAP_UNITS = 2 * NORMALIZED_LETTER_HEIGHT
MIN_FOOTER_GAP_UNITS = NORMALIZED_LETTER_HEIGHT


class RlsaLayoutDetector:
    """A `LayoutDetector` that uses the segmentation network only to distinguish text from non-text."""

    def __init__(self, model: Path, threads: int, device: str = "cpu") -> None:
        self._segmenter = Segmenter(model, threads, device)
        self.provenance = self._segmenter.provenance

    def __call__(self, normalized_page: NormalizedPage, direction: Direction) -> Layout:
        segmentation = self._segmenter.segment_page(normalized_page)
        view = normalized_page.get_view(VIEW_LETTER_HEIGHT)
        if view.size > MIN_LARGE_VIEW_PIXELS and _compute_text_fraction(segmentation) < MIN_LARGE_VIEW_TEXT_FRACTION:
            # Dust was measured as letters. Its components would take 100 bytes per pixel of `view`.
            return build_layout(segmentation, view, direction)
        foreground = _remove_creases(Foreground.from_page(normalized_page), segmentation)
        blocks = detect_block_lines(foreground, _classify_text_components(foreground.components, segmentation))
        for lines in blocks:
            for line in lines:
                line.confidence = max(line.confidence, _compute_network_confidence(line, segmentation))
        text_regions = _classify_running_titles(_create_regions(blocks, direction))
        pictures = extract_pictures(segmentation, view)
        separator_endpoints = foreground.separators.endpoints * COMPONENT_TO_NORMALIZED
        separators = tuple(Rule(*round_to_polygon(endpoints)) for endpoints in separator_endpoints)
        return Layout((*text_regions, *pictures), separators)


def detect_block_lines(foreground: Foreground, is_text: Array | bool = True) -> list[list[FittedLine]]:
    """Return the lines of each text block, in the component view. `is_text` selects the components to use, by label."""
    components = foreground.components
    is_letter = foreground.is_letter & is_text
    barriers = Barriers(
        horizontal_separators=IntegralImage(foreground.separators.horizontal_mask),
        vertical_separators=foreground.vertical_separator_integral,
        gutters=IntegralImage(detect_gutters(components.create_mask(is_letter))),
    )
    row_ids = smooth_runs(components, is_letter, barriers.vertical_separators, barriers.gutters)
    blocks = []
    for block in merge_rows(components, np.flatnonzero(is_letter), row_ids, barriers):
        lines = fit_lines(components.boxes[block.labels], foreground.stroke_widths[block.labels], block.letter_height)
        if lines:
            _assign_confidences(lines)
            foreground.extend_over_punctuation(lines)
            blocks.append(lines)
    return blocks


def _compute_text_fraction(segmentation: Segmentation) -> float:
    return float((segmentation.line_probabilities > CONFIDENT_TEXT_THRESHOLD).mean())


def _assign_confidences(lines: list[FittedLine]) -> None:
    """Set the confidences of one block's lines. A long row on one baseline is text, as is a block of such rows."""
    for line in lines:
        length = min(line.letter_count + 1, line.width / line.letter_height * MAX_LETTERS_PER_LETTER_HEIGHT)
        length_factor = min(1, length / _get_saturation_letters(line.letter_height))
        line.confidence = min(1, line.regularity / SATURATION_REGULARITY) * length_factor
    confident_count = sum(line.confidence > CONFIDENT_LINE_THRESHOLD for line in lines)
    if confident_count >= max(2, len(lines) / 2):
        for line in lines:
            line.confidence = max(line.confidence, min(1, line.letter_count / SATURATION_LETTERS_IN_TEXT_BLOCK))


def _get_saturation_letters(letter_height: float) -> int:
    if letter_height > MIN_LARGE_TEXT_PIXELS:
        return SATURATION_LETTERS_LARGE_TEXT
    if letter_height > MIN_BODY_TEXT_PIXELS:
        return SATURATION_LETTERS_BODY_TEXT
    return SATURATION_LETTERS_SMALL_TEXT


def _remove_creases(foreground: Foreground, segmentation: Segmentation) -> Foreground:
    """Remove the folds and scratches from the vertical separator mask. Unlike separators, they cross text lines."""
    line_mask = (segmentation.line_probabilities > CONFIDENT_TEXT_THRESHOLD).view(np.uint8)
    text_mask = apply_morphology(line_mask, cv2.MORPH_CLOSE, 1, 3 * VIEW_LETTER_HEIGHT)
    scale = VIEW_LETTER_HEIGHT / COMPONENT_LETTER_HEIGHT
    to_line_mask = np.array([[scale / CELL_SIZE, 0, 0], [0, scale, 0]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    text_mask = cv2.warpAffine(text_mask, to_line_mask, foreground.mask.shape[::-1], flags=flags)
    components = Components.from_mask(foreground.separators.vertical_mask)
    text_areas = np.bincount(components.labels[text_mask > 0], minlength=components.label_count)
    vertical_mask = components.create_mask(text_areas < MAX_SEPARATOR_TEXT_FRACTION * components.area)
    return replace(foreground, separators=replace(foreground.separators, vertical_mask=vertical_mask))


def _classify_text_components(components: Components, segmentation: Segmentation) -> Array:
    """Return for each label whether the component's center is near the network's line mask."""
    line_mask = (segmentation.line_probabilities > POSSIBLE_TEXT_THRESHOLD).view(np.uint8)
    text_mask = apply_morphology(line_mask, cv2.MORPH_DILATE, 5, VIEW_LETTER_HEIGHT)
    row_count, column_count = text_mask.shape
    corner_sums = components.boxes[:, :2] + components.boxes[:, 2:]
    xs, ys = corner_sums.T * VIEW_LETTER_HEIGHT // (2 * COMPONENT_LETTER_HEIGHT)
    return text_mask[ys.clip(0, row_count - 1), (xs // CELL_SIZE).clip(0, column_count - 1)] > 0


def _compute_network_confidence(line: FittedLine, segmentation: Segmentation) -> float:
    """Return the network's confidence that there is text along `line`, reduced for very short lines."""
    probabilities = segmentation.line_probabilities
    xs = np.linspace(line.left, line.right, NETWORK_SAMPLE_POINTS + 2)[1:-1]
    sample_height = NETWORK_SAMPLE_HEIGHT_ASCENTS * line.ascent
    points = np.array([(x / CELL_SIZE, line.get_baseline_y(x) - sample_height) for x in xs])
    mask_points = (points * VIEW_LETTER_HEIGHT / COMPONENT_LETTER_HEIGHT).astype(int)
    columns, rows = mask_points.clip(0, np.array(probabilities.shape[::-1]) - 1).T
    confidence = float(min(1, NETWORK_CONFIDENCE_GAIN * probabilities[rows, columns].mean()))
    return confidence * min(1, line.letter_count / SATURATION_LETTERS_WITH_NETWORK)


def _create_regions(blocks: list[list[FittedLine]], direction: Direction) -> list[Region]:
    if not blocks:
        return []
    body = BodyTextMetrics.from_lines([line for block_lines in blocks for line in block_lines])
    regions = []
    for block_lines in blocks:
        for paragraph in split_paragraphs(block_lines, body, direction):
            lines = tuple(line.to_line(COMPONENT_TO_NORMALIZED) for line in paragraph.lines)
            regions.append(Region("", paragraph.kind, compute_bounding_polygon(lines), lines, paragraph.runs_on))
    return regions


def _classify_running_titles(regions: list[Region]) -> list[Region]:
    """Reclassify small single lines well above or below the body text, which would otherwise interrupt an article."""
    boxes = [region.box for region in regions]
    body_boxes = [box for region, box in zip(regions, boxes, strict=True) if len(region.lines) > 1]
    if not body_boxes:
        return regions
    first_row_bottom = min(box.bottom for box in boxes) + NORMALIZED_LETTER_HEIGHT
    body_top = min(box.top for box in body_boxes)
    body_bottom = max(box.bottom for box in body_boxes)
    classified_regions = []
    for region, box in zip(regions, boxes, strict=True):
        is_small_line = len(region.lines) == 1 and box.height < MAX_RUNNING_TITLE_HEIGHT_UNITS
        is_header = box.top < first_row_bottom and box.bottom < body_top - MIN_HEADER_GAP_UNITS
        is_footer = box.top > body_bottom + MIN_FOOTER_GAP_UNITS
        if is_small_line and (is_header or is_footer):
            region = replace(region, kind=Kind.RUNNING_TITLE)
        classified_regions.append(region)
    return classified_regions
