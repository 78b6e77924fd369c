"""Read and write YOLO label files: one per page, with a class id and a box or polygon on each line.

Coordinates in the files are fractions of the page's width and height.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from broadsheet import limits
from broadsheet.errors import wrap_input_errors
from broadsheet.geometry import Box, Polygon, compute_centerline, round_to_polygon
from broadsheet.model import Issue, Kind, Page, Part, Region, Rule, Source, Zone
from broadsheet.model.class_aliases import H_RULE_CLASS, LAYOUT_CLASSES, V_RULE_CLASS, ZONE_CLASS
from broadsheet.utils.text_io import read_text

SEPARATOR_PADDING_FRACTION = 0.002
"""A separator has no thickness, so its box is padded by this fraction of the page's longer side."""


class LabeledShape(NamedTuple):
    """A region, separator or zone. `class_name` is in `LAYOUT_CLASSES`, and `polygon` is in page coordinates."""

    class_name: str
    polygon: Polygon
    confidence: float


def list_labeled_shapes(page: Page) -> list[LabeledShape]:
    """Return the page's regions, then its separators, then its zones."""
    shapes = [LabeledShape(region.kind.value, region.polygon, region.confidence) for region in page.regions]
    padding = max(1, round(SEPARATOR_PADDING_FRACTION * max(page.size)))
    for rule in page.rules:
        left, top, right, bottom = Box.from_points((rule.start, rule.end))
        padded_box = Box(left - padding, top - padding, right + padding, bottom + padding)
        shapes.append(LabeledShape(H_RULE_CLASS if rule.is_horizontal else V_RULE_CLASS, padded_box.corners, 1.0))
    return shapes + [LabeledShape(ZONE_CLASS, zone.polygon, zone.confidence) for zone in page.zones]


def write_yolo(page: Page, issue: Issue) -> bytes:
    """Return the labels in reading order. All are boxes, because a file may not mix boxes and polygons."""
    lines = []
    for shape in list_labeled_shapes(replace(page, regions=tuple(page.ordered_regions))):
        top_left, bottom_right = (np.reshape(Box.from_points(shape.polygon), (2, 2)) / page.size).clip(0, 1)
        center = (top_left + bottom_right) / 2
        size = bottom_right - top_left
        values = " ".join(f"{value:.6f}" for value in (*center, *size))
        lines.append(f"{LAYOUT_CLASSES.index(shape.class_name)} {values}\n")
    return "".join(lines).encode()


def read_yolo(path: Path, classes: dict[int, str], source: Source, size: tuple[int, int]) -> Page:
    """Return a page without text. `classes` is from `read_class_list`, and `size` is the scan's, in pixels."""
    regions = []
    rules = []
    zones = []
    for shape_number, (line_number, line) in enumerate(_read_nonblank_lines(path), 1):
        with wrap_input_errors(path, f"line {line_number}"):
            class_name, polygon, confidence = _parse_shape(line.split(), classes, size)
        if class_name == ZONE_CLASS:
            zones.append(Zone(polygon, confidence))
        elif class_name in (H_RULE_CLASS, V_RULE_CLASS):
            rules.append(Rule(*compute_centerline(polygon)))
        else:
            regions.append(Region(f"r{source.number}_{shape_number}", Kind(class_name), polygon, confidence=confidence))
    parts = tuple(Part((region.id,)) for region in regions)
    return Page(source, size, regions=tuple(regions), rules=tuple(rules), zones=tuple(zones), parts=parts)


def _read_nonblank_lines(path: Path) -> list[tuple[int, str]]:
    """Return each line with its line number, from 1."""
    with wrap_input_errors(path):
        text = read_text(path)
        limits.POINTS.check((text.count(" ") + text.count("\t")) // 2)
        limits.LINES.check(text.count("\n"))
        lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
        limits.REGIONS.check(len(lines))
        return lines


def _parse_shape(fields: list[str], classes: dict[int, str], size: tuple[int, int]) -> LabeledShape:
    """Parse a class id, then a box's center and size or a polygon's points, then an optional confidence."""
    try:
        class_id, *values = map(float, fields)
    except ValueError:
        raise ValueError("it must be numbers, with decimal points and with spaces between") from None
    if class_id not in classes:
        raise ValueError(f"class {fields[0]} is not in the list of classes")
    if len(values) < 4:
        raise ValueError(f"a box needs four numbers, not {len(values)}")
    confidence = values.pop() if len(values) % 2 else 1.0
    if not 0 <= confidence <= 1:
        raise ValueError(f"the confidence {fields[-1]} is not from 0 to 1")
    # Labeling tools let a box extend past the edge of the page, but not by an entire page.
    if not all(-1 < value < 2 for value in values):
        raise ValueError("it does not fit the scan: coordinates must be shares of the page, from 0 to 1")
    points = np.reshape(values, (-1, 2))
    if len(points) == 2:
        center, box_size = points
        points = center + box_size * np.array(Box(-1, -1, 1, 1).corners) / 2
    return LabeledShape(classes[int(class_id)], round_to_polygon(points.clip(0, 1) * size), confidence)
