"""Build the lines, regions, separators and zones of a page from the output of the segmentation network."""

from pathlib import Path

import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.layout.network.channels import CELL_KINDS, VIEW_LETTER_HEIGHT
from broadsheet.layout.network.headline_refinement import refine_headline
from broadsheet.layout.network.line_extraction import ExtractedLines, extract_lines
from broadsheet.layout.network.line_grouping import group_lines
from broadsheet.layout.network.region_masks import extract_pictures, extract_separators, extract_zones
from broadsheet.layout.network.segmenter import VIEW_TO_NORMALIZED, Segmentation, Segmenter
from broadsheet.model import Direction, Kind, Region, compute_bounding_polygon
from broadsheet.protocols import Layout

REGION_MARGIN_UNITS = NORMALIZED_LETTER_HEIGHT // 2
"""Regions have a margin around their lines, as they do in manual annotations."""
MIN_INDENT_ASCENTS = 0.6
TEXT_KINDS_BY_INDEX = {index: kind for index, kind in enumerate(CELL_KINDS) if kind and kind != Kind.PICTURE}


class NetworkLayoutDetector:
    """The default `LayoutDetector`."""

    def __init__(self, model: Path, threads: int, device: str = "cpu") -> None:
        self._segmenter = Segmenter(model, threads, device)
        self.provenance = self._segmenter.provenance

    def __call__(self, normalized_page: NormalizedPage, direction: Direction) -> Layout:
        segmentation = self._segmenter.segment_page(normalized_page)
        return build_layout(segmentation, normalized_page.get_view(VIEW_LETTER_HEIGHT), direction)


def build_layout(segmentation: Segmentation, view: Array, direction: Direction) -> Layout:
    """`view` is the image that the network segmented."""
    extracted = extract_lines(segmentation)
    for line in extracted.lines:
        refine_headline(line, view)
    text_regions = [_create_region(extracted, line_indices, direction) for line_indices in group_lines(extracted)]
    return Layout(
        regions=(*text_regions, *extract_pictures(segmentation, view)),
        rules=tuple(extract_separators(segmentation)),
        zones=tuple(extract_zones(segmentation)),
    )


def _create_region(extracted: ExtractedLines, line_indices: list[int], direction: Direction) -> Region:
    """Return the region of the specified lines. Its kind is their most probable text kind, weighted by line width."""
    fitted_lines = [extracted.lines[index] for index in line_indices]
    line_widths = [line.width for line in fitted_lines]
    kind_probabilities = np.average(extracted.kind_probabilities[line_indices], axis=0, weights=line_widths)
    kind_index = max(TEXT_KINDS_BY_INDEX, key=lambda index: kind_probabilities[index])
    kind = TEXT_KINDS_BY_INDEX[kind_index]
    confidence = kind_probabilities[kind_index] * np.mean([line.confidence for line in fitted_lines])

    first_line = fitted_lines[0]
    next_line = fitted_lines[1] if len(fitted_lines) > 1 else first_line
    indent = first_line.left - next_line.left if direction == "ltr" else next_line.right - first_line.right
    lines = tuple(line.to_line(VIEW_TO_NORMALIZED) for line in fitted_lines)
    return Region(
        id="",
        kind=kind,
        polygon=compute_bounding_polygon(lines, REGION_MARGIN_UNITS),
        lines=lines,
        runs_on=kind == Kind.PARAGRAPH and bool(indent < MIN_INDENT_ASCENTS * first_line.ascent),
        confidence=round(float(confidence), 3),
    )
