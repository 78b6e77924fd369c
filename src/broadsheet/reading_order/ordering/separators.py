"""Merge a page's horizontal separators, which are detected broken, doubled and slanted."""

from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Kind
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex, Grid

SEGMENT_LENGTH_COLUMNS = 0.5
"""A slanted separator is approximated by level segments of at most this length."""
MAX_SEGMENTS_PER_SEPARATOR = 200
TABLE_BORDER_COLUMNS = 0.04
MERGE_RADIUS_COLUMNS = 0.02
END_INSET_COLUMNS = 0.1


class MergedSeparators(NamedTuple):
    """All arrays hold boxes of zero height, in column widths.

    `boxes` has one row per separator. `segments` are the level pieces of the separators, and `segment_spans` the same
    rows extended to the ends of their separator.
    """

    boxes: Array
    segments: Array
    segment_spans: Array


def merge_separators(grid: Grid, region_arrays: RegionArrays, endpoints: Array) -> MergedSeparators:
    """Merge the lines `endpoints`, shape (n, 2, 2), that touch. Lines in a table divide no articles, so are dropped."""
    segments = _split_into_segments(grid, endpoints, region_arrays.boxes[region_arrays.has_kind(Kind.TABLE)])
    if not len(segments):
        return MergedSeparators(segments, segments, segments)
    segment_left, segment_y, segment_right, _ = segments.T
    mask = grid.rasterize_mask(segments + np.array([0, -MERGE_RADIUS_COLUMNS, 0, MERGE_RADIUS_COLUMNS]))
    labels = grid.sample_raster(cv2.connectedComponents(mask)[1], segment_left, segment_y)
    _, separator_indices, segment_counts = np.unique(labels, return_inverse=True, return_counts=True)

    left = np.full(len(segment_counts), np.inf)
    right = np.full(len(segment_counts), -np.inf)
    np.minimum.at(left, separator_indices, segment_left)
    np.maximum.at(right, separator_indices, segment_right)
    mean_y = np.bincount(separator_indices, segment_y) / segment_counts
    segment_spans = np.array([left[separator_indices], segment_y, right[separator_indices], segment_y]).T

    # The inset keeps a separator's ends out of the adjacent columns.
    insets = np.minimum(END_INSET_COLUMNS, (right - left) / 4)
    segments[:, ::2] = segments[:, ::2].clip(
        (left + insets)[separator_indices, None], (right - insets)[separator_indices, None]
    )
    return MergedSeparators(np.array([left, mean_y, right, mean_y]).T, segments, segment_spans)


def _split_into_segments(grid: Grid, endpoints: Array, table_boxes: Array) -> Array:
    starts = endpoints[:, 0]
    vectors = endpoints[:, 1] - starts
    counts = np.ceil(abs(vectors[:, 0]) / SEGMENT_LENGTH_COLUMNS).astype(int).clip(1, MAX_SEGMENTS_PER_SEPARATOR)
    line_indices = np.repeat(np.arange(len(endpoints)), counts)
    positions_in_line = np.arange(len(line_indices)) - (np.cumsum(counts) - counts)[line_indices]
    steps = vectors[line_indices] / counts[line_indices, None]
    x, y = (starts[line_indices] + steps * (positions_in_line + 0.5)[:, None]).T
    half_widths = abs(steps[:, 0]) / 2
    segments = np.array([x - half_widths, y, x + half_widths, y]).T
    if not len(table_boxes):
        return segments
    table_interiors = BoxIndex(grid, table_boxes + np.array([0, TABLE_BORDER_COLUMNS, 0, -TABLE_BORDER_COLUMNS]))
    return segments[table_interiors.compute_covered_area(x, y, x, y) == 0]
