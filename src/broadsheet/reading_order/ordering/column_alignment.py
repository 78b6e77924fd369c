"""Widen short regions to their column. Otherwise a signature, for example, would be read as a separate column."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Kind
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex, Grid, find_vertical_neighbors, shrink_horizontally
from broadsheet.utils.arrays import label_connected_components

MAX_LINE_HEIGHT_COLUMNS = 0.16
"""The height of a region of one or two lines."""
MAX_CELL_HEIGHT_COLUMNS = 0.6
"""The height of a cell of a small table. Taller regions are never moved."""
MIN_FULL_WIDTH_COLUMNS = 0.7
MAX_SINGLE_WIDTH_COLUMNS = 1.45
MAX_NARROW_WIDTH_COLUMNS = MIN_FULL_WIDTH_COLUMNS + 0.2
MAX_OVERHANG_COLUMNS = 0.08
MIN_WIDENING_COLUMNS = 0.1
MAX_LINE_GAP_COLUMNS = 1.5
MAX_CELL_GAP_COLUMNS = 0.5
MAX_WIDE_BODY_GAP_COLUMNS = 0.2
MAX_LEFT_EDGE_DIFFERENCE_COLUMNS = 0.15
SEARCH_OFFSET_CELLS = 1.5
ROW_SEARCH_DEPTH = 3
MIN_ROW_OVERLAP_FRACTION = 0.4
MIN_ROW_CENTER_DISTANCE_FRACTION = 0.35


def align_to_columns(grid: Grid, region_arrays: RegionArrays) -> Array:
    """Return the region boxes, shape (n, 4), with each short one widened to its column.

    Boxes that were side by side in one column are then stacked, the leftmost on top.
    """
    boxes = region_arrays.boxes
    edges = BoxEdges.from_boxes(boxes)
    is_body = region_arrays.has_kind(Kind.PARAGRAPH) & (edges.height > MAX_LINE_HEIGHT_COLUMNS)
    column_boxes = _widen_short_boxes(grid, boxes, is_body)
    is_full_width = edges.width > MIN_FULL_WIDTH_COLUMNS
    is_in_narrow_column = _is_in_narrow_column(grid, boxes)
    for row in _find_rows(grid, boxes, column_boxes):
        # Two full-width boxes are in different rows, even if a third box overlaps them both.
        if is_in_narrow_column[row].any() or np.count_nonzero(is_full_width[row]) > 1:
            column_boxes[row] = boxes[row]
        else:
            boundaries = np.linspace(edges.top[row].min(), edges.bottom[row].max(), len(row) + 1)
            column_boxes[row, 1] = boundaries[:-1]
            column_boxes[row, 3] = boundaries[1:]
    return column_boxes


def _widen_short_boxes(grid: Grid, boxes: Array, is_body: Array) -> Array:
    """Give each short box the left and right edge of the nearest wider box above or below it."""
    edges = BoxEdges.from_boxes(boxes)
    is_full_width = edges.width > MIN_FULL_WIDTH_COLUMNS
    full_width_index = BoxIndex(grid, boxes[is_full_width])
    neighbor_is_body = np.append(is_body[is_full_width], False)
    center_x = (edges.left + edges.right) / 2
    search_offset = SEARCH_OFFSET_CELLS / grid.scale[1]
    above = full_width_index.find_above(center_x, edges.top - search_offset)
    below = full_width_index.find_below(center_x, edges.bottom + search_offset)

    is_line = edges.height < MAX_LINE_HEIGHT_COLUMNS
    max_gaps = np.select(
        [is_line, edges.height < MAX_CELL_HEIGHT_COLUMNS], [MAX_LINE_GAP_COLUMNS, MAX_CELL_GAP_COLUMNS]
    )
    column_boxes = boxes.copy()
    for neighbors in above, below:
        neighbor = full_width_index.get_edges(neighbors)
        gaps = np.maximum(neighbor.top - edges.bottom, edges.top - neighbor.bottom).clip(0)
        is_match = (gaps < max_gaps) & (edges.width < neighbor.width - MIN_WIDENING_COLUMNS)
        is_match &= neighbor.left < edges.left + MAX_OVERHANG_COLUMNS
        is_match &= neighbor.right > edges.right - MAX_OVERHANG_COLUMNS
        # A box as wide as several columns defines a column only if it is body text.
        adjoins_body = neighbor_is_body[neighbors] & is_line & (gaps < MAX_WIDE_BODY_GAP_COLUMNS)
        is_match &= (neighbor.width < MAX_SINGLE_WIDTH_COLUMNS) | adjoins_body
        column_boxes[is_match, 0] = neighbor.left[is_match]
        column_boxes[is_match, 2] = neighbor.right[is_match]
        max_gaps[is_match] = gaps[is_match]
    return column_boxes


def _find_rows(grid: Grid, boxes: Array, column_boxes: Array) -> list[Array]:
    """Return the indices of each group of short boxes that are side by side in one column, from left to right."""
    first, second, _ = find_vertical_neighbors(grid, shrink_horizontally(column_boxes), ROW_SEARCH_DEPTH)
    upper = BoxEdges.from_boxes(boxes[first])
    lower = BoxEdges.from_boxes(boxes[second])
    vertical_overlaps = np.minimum(upper.bottom, lower.bottom) - np.maximum(upper.top, lower.top)
    center_distances = abs((upper.left + upper.right) - (lower.left + lower.right)) / 2
    is_same_row = np.maximum(upper.height, lower.height) < MAX_CELL_HEIGHT_COLUMNS
    is_same_row &= vertical_overlaps > MIN_ROW_OVERLAP_FRACTION * np.minimum(upper.height, lower.height)
    is_same_row &= center_distances > MIN_ROW_CENTER_DISTANCE_FRACTION * np.maximum(upper.width, lower.width)
    labels = label_connected_components(len(boxes), first[is_same_row], second[is_same_row])
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels[first[is_same_row]])]
    sort_keys = boxes[:, 0] + boxes[:, 2] / 2
    return [row[np.argsort(sort_keys[row], kind="stable")] for row in rows]


def _is_in_narrow_column(grid: Grid, boxes: Array) -> Array:
    """Return a mask of the narrow paragraphs that have another directly above or below them."""
    edges = BoxEdges.from_boxes(boxes)
    upper, lower, _ = find_vertical_neighbors(grid, shrink_horizontally(boxes), 1)
    is_narrow = (edges.width < MAX_NARROW_WIDTH_COLUMNS) & (edges.height > MAX_LINE_HEIGHT_COLUMNS)
    is_aligned = abs(edges.left[upper] - edges.left[lower]) < MAX_LEFT_EDGE_DIFFERENCE_COLUMNS
    is_stacked = is_narrow[upper] & is_narrow[lower] & is_aligned
    return np.isin(np.arange(len(boxes)), [upper[is_stacked], lower[is_stacked]])
