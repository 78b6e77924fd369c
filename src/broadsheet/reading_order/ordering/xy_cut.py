"""The orders `whitespace` and `separators`: a recursive XY-cut, then a topological sort of each remaining group."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Direction, Kind, Part
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.article_split import split_at_titles
from broadsheet.reading_order.ordering.separators import merge_separators
from broadsheet.reading_order.ordering.spatial_grid import Grid, shrink_horizontally
from broadsheet.reading_order.ordering.topological import sort_subset

MIN_PROJECTION_GAP_COLUMNS = 0.02
OVERLAP_TOLERANCE_COLUMNS = 0.05
MIN_SEPARATOR_SPAN_FRACTION = 0.6
MAX_SEPARATOR_INTRUSION_COLUMNS = 0.1


class Axis(IntEnum):
    """The value indexes a box's start on the axis, and the value plus 2 its end."""

    X = 0
    Y = 1


type CutFinder = Callable[[Array, Axis], Array]
"""Takes boxes, shape (n, 4), and returns the sorted positions on the axis at which to cut them."""


def order_by_whitespace(layout: Layout, direction: Direction) -> tuple[Part, ...]:
    """Cut at the gaps in the projections of the boxes."""
    region_arrays = RegionArrays.from_layout(layout, direction)
    paragraph_heights = np.diff(region_arrays.boxes[region_arrays.has_kind(Kind.PARAGRAPH), 1::2])
    min_row_height = float(np.median(paragraph_heights)) if len(paragraph_heights) else 0.0

    def find_cuts(boxes: Array, axis: Axis) -> Array:
        if axis is Axis.X:
            return _find_projection_gaps(shrink_horizontally(boxes, OVERLAP_TOLERANCE_COLUMNS), axis)
        positions = _find_projection_gaps(boxes, axis)
        # A row shorter than a paragraph, such as a row of headlines, stays with what is under it.
        return positions[np.diff(positions, prepend=boxes[:, 1].min()) >= min_row_height]

    return split_at_titles(region_arrays.get_regions(_sort_by_xy_cut(region_arrays.boxes, find_cuts)))


def order_by_separators(layout: Layout, direction: Direction) -> tuple[Part, ...]:
    """Cut at the detected separators that span most of a group and cross none of its boxes."""
    if not layout.regions:
        return ()
    region_arrays = RegionArrays.from_layout(layout, direction)
    horizontal = merge_separators(Grid(region_arrays.boxes), region_arrays, region_arrays.horizontal_separators)
    separators_by_axis = {Axis.X: region_arrays.vertical_separator_boxes, Axis.Y: horizontal.boxes}

    def find_cuts(boxes: Array, axis: Axis) -> Array:
        separators = separators_by_axis[axis]
        cross_axis = 1 - axis
        start = boxes[:, cross_axis].min()
        end = boxes[:, cross_axis + 2].max()
        spans = np.minimum(separators[:, cross_axis + 2], end) - np.maximum(separators[:, cross_axis], start)
        positions = separators[spans > MIN_SEPARATOR_SPAN_FRACTION * (end - start), axis::2].mean(axis=1)
        crosses_box = np.greater.outer(positions, boxes[:, axis] + MAX_SEPARATOR_INTRUSION_COLUMNS)
        crosses_box &= np.less.outer(positions, boxes[:, axis + 2] - MAX_SEPARATOR_INTRUSION_COLUMNS)
        return np.sort(positions[~crosses_box.any(axis=1)])

    return split_at_titles(region_arrays.get_regions(_sort_by_xy_cut(region_arrays.boxes, find_cuts)))


def _sort_by_xy_cut(boxes: Array, find_cuts: CutFinder) -> list[int]:
    """Cut the boxes into rows, or failing that into columns, and repeat on each group until no cut is left."""
    order: list[int] = []
    pending_groups = [np.arange(len(boxes))] if len(boxes) else []
    while pending_groups:
        group = pending_groups.pop()
        for axis in Axis.Y, Axis.X:
            centers = boxes[group, axis::2].mean(axis=1)
            labels = find_cuts(boxes[group], axis).searchsorted(centers)
            if np.ptp(labels):
                pending_groups += [group[labels == label] for label in np.unique(labels)[::-1]]
                break
        else:
            order += sort_subset(boxes, group)
    return order


def _find_projection_gaps(boxes: Array, axis: Axis) -> Array:
    """Return the midpoints of the intervals on `axis` that no box covers."""
    starts, ends = boxes[np.argsort(boxes[:, axis]), axis::2].T
    gap_starts = np.maximum.accumulate(ends)[:-1]
    gap_ends = starts[1:]
    return ((gap_ends + gap_starts) / 2)[gap_ends - gap_starts >= MIN_PROJECTION_GAP_COLUMNS]
