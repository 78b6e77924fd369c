"""Breuel's reading order: a partial order from the geometry of boxes, completed by topological sort.

All arrays of boxes have shape (n, 4) and are in column widths.
"""

import numpy as np

from broadsheet.geometry import Array, compute_pairwise_overlaps
from broadsheet.model import FURNITURE_KINDS, Direction, Kind, Part
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.article_split import split_at_titles
from broadsheet.reading_order.ordering.column_alignment import align_to_columns
from broadsheet.reading_order.ordering.separators import merge_separators
from broadsheet.reading_order.ordering.spatial_grid import Grid, shrink_horizontally

NO_FOLD = np.inf
"""The x position of the fold of a single page: everything is to the left of it."""
MIN_SPREAD_WIDTH_COLUMNS = 3.5
MIN_FOLD_GAP_COLUMNS = 0.06
MAX_FOLD_OFFSET_FRACTION = 1 / 8
MAX_FOLD_OVERHANG_COLUMNS = 0.2
MIN_SEPARATOR_WIDTH_COLUMNS = 0.3
MARGIN_TOLERANCE_COLUMNS = 0.1
MAX_MASTHEAD_TITLE_DEPTH_FRACTION = 0.2
MAX_DATELINE_DEPTH_FRACTION = 0.3
MAX_BODY_ABOVE_DATELINE_COLUMNS = 0.05
MAX_BODY_BELOW_DATELINE_COLUMNS = 0.1
OVERLAP_TOLERANCE_COLUMNS = 0.06


def order_topologically(layout: Layout, direction: Direction) -> tuple[Part, ...]:
    if not layout.regions:
        return ()
    region_arrays = RegionArrays.from_layout(layout, direction)
    grid = Grid(region_arrays.boxes)
    separators = merge_separators(grid, region_arrays, region_arrays.horizontal_separators)
    order = sort_page(region_arrays, align_to_columns(grid, region_arrays), separators.boxes)
    return split_at_titles(region_arrays.get_regions(order))


def sort_page(region_arrays: RegionArrays, column_boxes: Array, separators: Array) -> list[int]:
    """Return the region indices for each page of a spread in turn: its header, its body, then its footer.

    The horizontal `separators` are sorted as boxes too, so that what is above one is read before what is below it.
    """
    is_metadata = region_arrays.has_kind(Kind.METADATA)
    is_header, is_footer = _find_margins(column_boxes, region_arrays.has_kind(*FURNITURE_KINDS), is_metadata)
    is_body = ~is_header & ~is_footer
    fold_x = _find_fold(np.vstack([column_boxes[is_body], separators]))
    if fold_x == NO_FOLD:
        separators = np.vstack([separators, _infer_masthead_separator(column_boxes, is_metadata, is_body)])
    separators = separators[separators[:, 2] - separators[:, 0] > MIN_SEPARATOR_WIDTH_COLUMNS]

    is_on_second_page = column_boxes[:, [0, 2]].mean(axis=1) > fold_x
    pages = [
        (~is_on_second_page, separators[separators[:, 2] < fold_x + MAX_FOLD_OVERHANG_COLUMNS]),
        (is_on_second_page, separators[separators[:, 0] > fold_x - MAX_FOLD_OVERHANG_COLUMNS]),
    ]
    order = []
    for is_on_page, page_separators in pages:
        order += sort_subset(column_boxes, np.flatnonzero(is_on_page & is_header))
        order += sort_subset(column_boxes, np.flatnonzero(is_on_page & is_body), page_separators)
        order += sort_subset(column_boxes, np.flatnonzero(is_on_page & is_footer))
    return order


def sort_subset(boxes: Array, indices: Array, separators: Array | None = None) -> list[int]:
    """Return `indices` in the reading order of their `boxes`. `separators` constrain the order and are not returned."""
    subset = boxes[indices] if separators is None else np.vstack([boxes[indices], separators])
    return [int(indices[position]) for position in _sort_boxes(subset) if position < len(indices)]


def _find_margins(boxes: Array, is_furniture: Array, is_metadata: Array) -> tuple[Array, Array]:
    """Return masks of the header (running heads) and of the footer (running feet and imprints)."""
    _, top, _, bottom = boxes.T
    center_y = boxes[:, [1, 3]].mean(axis=1)
    is_text = ~is_furniture & ~is_metadata
    is_imprint = is_metadata & (center_y > bottom[is_text].max(initial=0) - MARGIN_TOLERANCE_COLUMNS)
    # A running title that is high on a page, but beside or under other print, is part of a masthead.
    is_in_masthead = bottom > top[~is_furniture].min(initial=np.inf) + MARGIN_TOLERANCE_COLUMNS
    is_in_masthead &= center_y < MAX_MASTHEAD_TITLE_DEPTH_FRACTION * bottom.max(initial=0)
    is_margin = (is_furniture | is_imprint) & ~is_in_masthead
    is_in_upper_half = center_y <= (center_y[is_text].mean() if is_text.any() else np.inf)
    return is_margin & is_in_upper_half, is_margin & ~is_in_upper_half


def _infer_masthead_separator(boxes: Array, is_metadata: Array, is_body: Array) -> Array:
    """Return a separator under the masthead's metadata, as the printed one is often broken or missed.

    The result has no rows if there is no such metadata, or if the separator would cross a region.
    """
    left, top, right, bottom = boxes.T
    is_dateline = is_metadata & (bottom < top.min(initial=0) + MAX_DATELINE_DEPTH_FRACTION * bottom.max(initial=0))
    if not is_dateline.any():
        return np.zeros((0, 4))
    y = bottom[is_dateline].max()
    is_crossed = is_body & (top < y - MAX_BODY_ABOVE_DATELINE_COLUMNS) & (bottom > y + MAX_BODY_BELOW_DATELINE_COLUMNS)
    return np.zeros((0, 4)) if is_crossed.any() else np.array([[left.min(), y, right.max(), y]])


def _find_fold(boxes: Array) -> float:
    """Return the x of the gap between two facing pages: near the middle of a wide scan, and crossed by no box."""
    if len(boxes) < 2:
        return NO_FOLD
    width, height = np.ptp(boxes.reshape(-1, 2), axis=0)
    left, right = boxes[np.argsort(boxes[:, 0]), ::2].T
    gap_starts = np.maximum.accumulate(right)[:-1]
    gap_ends = left[1:]
    is_central = abs((gap_ends + gap_starts) / 2 - left[0] - width / 2) < MAX_FOLD_OFFSET_FRACTION * width
    gap_widths = np.where(is_central, gap_ends - gap_starts, 0)
    if width > max(height, MIN_SPREAD_WIDTH_COLUMNS) and gap_widths.max() > MIN_FOLD_GAP_COLUMNS:
        return float(gap_starts[gap_widths.argmax()] + gap_widths.max() / 2)
    return NO_FOLD


def _sort_boxes(boxes: Array) -> list[int]:
    """Return the box indices in topological order. Where there is a cycle, the least constrained box comes next."""
    precedes = _compute_precedence(boxes)
    # The integer part counts the unread predecessors. The fraction breaks ties in favor of the highest box.
    priorities = precedes.sum(axis=0).astype(float)
    priorities += np.argsort(np.lexsort((boxes[:, 0], boxes[:, 1]))) / max(1, len(boxes))
    order = []
    for _ in boxes:
        index = int(priorities.argmin())
        order.append(index)
        priorities -= precedes[index]
        priorities[index] = np.inf
    return order


def _compute_precedence(boxes: Array) -> Array:
    """Return an (n, n) mask of whether box A, the row, precedes box B, the column.

    A precedes B if they overlap horizontally and A is higher. It also does if A is to the left of B, and no box
    that is vertically between them overlaps both horizontally.
    """
    left, top, right, bottom = shrink_horizontally(boxes, OVERLAP_TOLERANCE_COLUMNS).T.astype(np.float32)
    overlaps_horizontally = compute_pairwise_overlaps(left, right) > 0
    is_above = overlaps_horizontally & np.less.outer(top + bottom, top + bottom)
    is_left = ~overlaps_horizontally & np.less.outer(left + right, left + right)
    adjacency = is_above.astype(np.float32)
    has_box_between = adjacency @ adjacency > 0
    return is_above | (is_left & ~has_box_between & ~has_box_between.T)
