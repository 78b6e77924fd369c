"""Combine the regions, zones and separators of YOLO models with the lines of another layout detector.

This is the method of the paper that docs/yolo.md describes. The lines come from the segmentation network.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Box, Polygon, compute_centerline, compute_pairwise_overlaps, find_containers
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.layout.yolo.config import YoloConfig
from broadsheet.layout.yolo.inference import YoloModel
from broadsheet.model import Direction, Kind, Line, Region, Rule, Zone, compute_bounding_polygon
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE
from broadsheet.protocols import Layout, LayoutDetector
from broadsheet.utils.arrays import label_connected_components

MIN_LINE_COVERAGE = 0.5
"""The fraction of a line's area that a box must contain."""
MIN_PARAGRAPH_HEIGHT_RATIO = 0.5
"""A paragraph's box is reduced to its lines if they span no more than this fraction of its height."""
UNDETECTED_REGION_CONFIDENCE = 0.1
"""The confidence of a region whose lines are in no YOLO box."""


class _Detection(NamedTuple):
    layout_class: str
    polygon: Polygon
    confidence: float


class YoloBoxDetector:
    """A `LayoutDetector` that returns only the boxes of the YOLO models, without lines.

    `roles` holds the detector roles for which at least one model has a class.
    """

    def __init__(self, config: YoloConfig, threads: int, device: str = "cpu") -> None:
        self._models = {role: YoloModel(path, threads, device) for role, path in config.models.items()}
        self._classes_by_role = {role: _select_classes(config, role, model) for role, model in self._models.items()}
        classes = {name for classes_by_id in self._classes_by_role.values() for name in classes_by_id.values()}
        self.roles = {role for role, names in CLASSES_BY_DETECTOR_ROLE.items() if classes.intersection(names)}
        self.provenance = " ".join(model.provenance for model in self._models.values())

    def __call__(self, normalized_page: NormalizedPage, direction: Direction) -> Layout:
        regions = []
        separators = []
        zones = []
        for layout_class, polygon, confidence in self._detect_boxes(normalized_page.restore_illumination()):
            if layout_class in CLASSES_BY_DETECTOR_ROLE["zones"]:
                zones.append(Zone(polygon, confidence))
            elif layout_class in CLASSES_BY_DETECTOR_ROLE["separators"]:
                separators.append(Rule(*compute_centerline(polygon)))
            else:
                regions.append(Region("", Kind(layout_class), polygon, confidence=confidence))
        return Layout(tuple(regions), tuple(separators), tuple(zones))

    def _detect_boxes(self, normalized_page: NormalizedPage) -> Iterator[_Detection]:
        for role, model in self._models.items():
            classes_by_id = self._classes_by_role[role]
            scale = min(np.divide(model.metadata.input_size, normalized_page.size))
            detections = model(normalized_page.get_view(NORMALIZED_LETTER_HEIGHT * scale))
            for view_box, confidence, class_id in zip(*detections, strict=True):
                box = Box(*np.rint(view_box / scale).astype(int).tolist())
                if class_id in classes_by_id and min(box.width, box.height) > 0:
                    yield _Detection(classes_by_id[class_id], box.corners, round(float(confidence), 3))


def _select_classes(config: YoloConfig, role: str, model: YoloModel) -> dict[int, str]:
    """Return the layout classes to take from `model`, by class id. The region model also fills roles with no model."""
    selected_classes = set(CLASSES_BY_DETECTOR_ROLE[role])
    if role == "regions":
        for unfilled_role in CLASSES_BY_DETECTOR_ROLE.keys() - config.models.keys():
            selected_classes.update(CLASSES_BY_DETECTOR_ROLE[unfilled_role])
    classes_by_id = config.resolve_classes(role, model.metadata)
    return {class_id: name for class_id, name in classes_by_id.items() if name in selected_classes}


class YoloLayoutDetector:
    """A `LayoutDetector` that takes the lines, and every role that `detect_boxes` lacks, from `detect_lines`."""

    def __init__(self, detect_boxes: YoloBoxDetector, detect_lines: LayoutDetector) -> None:
        self._detect_boxes = detect_boxes
        self._detect_lines = detect_lines
        self.provenance = f"{detect_boxes.provenance} {detect_lines.provenance}"

    def __call__(self, normalized_page: NormalizedPage, direction: Direction) -> Layout:
        box_layout = self._detect_boxes(normalized_page, direction)
        layout = self._detect_lines(normalized_page, direction)
        roles = self._detect_boxes.roles
        if "regions" in roles:
            layout = replace(layout, regions=assign_lines_to_regions(layout.regions, box_layout.regions, direction))
        if "separators" in roles:
            layout = replace(layout, rules=box_layout.rules)
        if "zones" in roles:
            layout = replace(layout, zones=box_layout.zones)
        return layout


def assign_lines_to_regions(
    line_regions: Sequence[Region], box_regions: Sequence[Region], direction: Direction
) -> tuple[Region, ...]:
    """Move the lines of `line_regions` into `box_regions`. A line in no box keeps its region, so no text is lost."""
    pictures = [region for region in box_regions if region.kind == Kind.PICTURE]
    text_boxes = [region for region in box_regions if region.kind != Kind.PICTURE]
    all_lines = [line for region in line_regions for line in region.lines]
    all_box_indices = iter(_find_box_indices(all_lines, text_boxes))
    lines_by_box: dict[int, list[Line]] = defaultdict(list)
    undetected_regions = []
    for region in line_regions:
        box_indices = _make_runs_contiguous(list(islice(all_box_indices, len(region.lines))))
        for box_index, run in groupby(zip(box_indices, region.lines, strict=True), key=itemgetter(0)):
            lines = tuple(line for _, line in run)
            if box_index is None:
                undetected_regions.append(replace(region.replace_lines(lines), confidence=UNDETECTED_REGION_CONFIDENCE))
            else:
                lines_by_box[box_index] += lines

    paragraph_starts = {region.lines[0] for region in line_regions if region.lines and not region.runs_on}
    text_regions = []
    for box_index, box_lines in lines_by_box.items():
        region = _fill_region(text_boxes[box_index], box_lines, direction)
        runs_on = region.kind == Kind.PARAGRAPH and region.lines[0] not in paragraph_starts
        text_regions.append(replace(region, runs_on=runs_on))
    return *text_regions, *undetected_regions, *pictures


def _find_box_indices(lines: Sequence[Line], box_regions: Sequence[Region]) -> list[int | None]:
    """Return the index of each line's box, or None. Boxes overlap, so coverage is weighted by their confidence."""
    confidences = np.array([region.confidence for region in box_regions])
    line_boxes = [Box.from_points(line.polygon) for line in lines]
    region_boxes = [region.box for region in box_regions]
    indices = find_containers(line_boxes, region_boxes, MIN_LINE_COVERAGE, lambda coverages: coverages * confidences)
    return [index if index >= 0 else None for index in indices.tolist()]


def _make_runs_contiguous(box_indices: list[int | None]) -> list[int | None]:
    """Assign all lines between two lines of one box to that box.

    Otherwise a nested box would take lines from the middle of a text, and they would be read out of order.
    """
    contiguous = list(box_indices)
    for position, box_index in enumerate(box_indices):
        if box_index is not None:
            first_position = contiguous.index(box_index)
            contiguous[first_position:position] = [box_index] * (position - first_position)
    return contiguous


def _fill_region(region: Region, lines: Sequence[Line], direction: Direction) -> Region:
    """Return `region` with `lines` in reading order, and with a polygon that contains them."""
    # A box can span two columns, whose lines must not be interleaved. A table, however, is read row by row.
    lefts, _, rights, _ = np.array([Box.from_points(line.polygon) for line in lines]).T
    is_same_column = (compute_pairwise_overlaps(lefts, rights) > 0) | (region.kind == Kind.TABLE)
    column_xs = lefts[label_connected_components(len(lines), *np.nonzero(is_same_column))]
    baseline_ys = [line.baseline[0][1] for line in lines]
    order = np.lexsort((baseline_ys, -column_xs if direction == "rtl" else column_xs))

    polygon = compute_bounding_polygon(lines)
    # A paragraph that lost most of its lines to other boxes would otherwise be ordered as if it still had them.
    is_mostly_filled = Box.from_points(polygon).height > MIN_PARAGRAPH_HEIGHT_RATIO * region.box.height
    if region.kind != Kind.PARAGRAPH or is_mostly_filled:
        polygon = Box.from_points((*region.polygon, *polygon)).corners
    return replace(region, polygon=polygon, lines=tuple(lines[index] for index in order))
