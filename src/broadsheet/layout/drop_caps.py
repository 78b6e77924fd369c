"""Move each drop capital to the start of its paragraph. All boxes are in normalized coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT
from broadsheet.model import Kind, Line, Region

MIN_HEIGHT_UNITS = 2.2 * NORMALIZED_LETTER_HEIGHT
MAX_HEIGHT_UNITS = 12 * NORMALIZED_LETTER_HEIGHT
MAX_WIDTH_HEIGHT_RATIO = 1.5
MAX_FIRST_LINE_HEIGHT_RATIO = 0.7
MAX_X_OFFSET_UNITS = 1.5 * NORMALIZED_LETTER_HEIGHT
MAX_Y_OFFSET_UNITS = 1.2 * NORMALIZED_LETTER_HEIGHT


def attach_drop_caps(regions: Sequence[Region]) -> tuple[Region, ...]:
    """Return `regions` with every drop capital as the first line of its paragraph. Emptied regions are removed."""
    drop_caps = _find_drop_caps(regions)
    moved_line_ids = {id(line) for line in drop_caps.values()}
    updated_regions = []
    for index, region in enumerate(regions):
        lines = tuple(line for line in region.lines if id(line) not in moved_line_ids)
        if index in drop_caps:
            updated_regions.append(replace(region.replace_lines((drop_caps[index], *lines)), runs_on=False))
        elif lines or not region.lines:
            updated_regions.append(region.replace_lines(lines))
    return tuple(updated_regions)


def has_drop_cap_shape(box: Box) -> bool:
    return MIN_HEIGHT_UNITS < box.height < MAX_HEIGHT_UNITS and box.width < MAX_WIDTH_HEIGHT_RATIO * box.height


def find_adjacent_lines(drop_cap: Box, line_boxes: Array) -> Array:
    """Return the indices of the `line_boxes`, of shape (n, 4), that start at the top right corner of `drop_cap`."""
    left, top, _, bottom = line_boxes.T
    is_smaller = bottom - top < MAX_FIRST_LINE_HEIGHT_RATIO * drop_cap.height
    is_at_corner = (abs(left - drop_cap.right) < MAX_X_OFFSET_UNITS) & (abs(top - drop_cap.top) < MAX_Y_OFFSET_UNITS)
    return np.flatnonzero(is_smaller & is_at_corner)


def _find_drop_caps(regions: Sequence[Region]) -> dict[int, Line]:
    """Return the drop capital of each paragraph that has one, by index in `regions`."""
    paragraph_indices = []
    first_text_boxes = []
    candidates = []
    for index, region in enumerate(regions):
        boxes = [Box.from_points(line.polygon) for line in region.lines]
        candidates += [(line, box) for line, box in zip(region.lines, boxes, strict=True) if has_drop_cap_shape(box)]
        if region.kind == Kind.PARAGRAPH and len(boxes) > 1:
            paragraph_indices.append(index)
            first_text_boxes.append(next((box for box in boxes if not has_drop_cap_shape(box)), boxes[0]))

    first_line_boxes = np.array(first_text_boxes).reshape(-1, 4)
    drop_caps: dict[int, Line] = {}
    for line, box in candidates:
        matches = find_adjacent_lines(box, first_line_boxes)
        if len(matches):
            drop_caps.setdefault(paragraph_indices[matches[0]], line)
    return drop_caps
