"""Find horizontal bands of whitespace across columns. In a file with no separators, they show where one was printed."""

from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.ordering.spatial_grid import Grid

MIN_GAP_HEIGHT_COLUMNS = 0.07
"""The paragraphs of one article are closer than this."""
MIN_GAP_WIDTH_COLUMNS = 0.5
MAX_BAND_HEIGHT_COLUMNS = 0.3
GUTTER_PADDING_COLUMNS = 0.08
"""Each gap is extended by this, so that it meets a gap in the adjacent column."""
VERTICAL_INSET_COLUMNS = 0.02
MIN_SEPARATOR_WIDTH_COLUMNS = 2.6
"""Gaps seldom align by coincidence across more columns than this."""
MAX_SEPARATOR_OFFSET_COLUMNS = 0.03
MAX_SEPARATOR_SLOPE = 0.03
SLOPE_REGULARIZATION = 0.1


class WhitespaceBands(NamedTuple):
    """`spans`, shape (pairs, 2), holds the left and right end of the band between each pair of boxes, or NaN.

    `inferred_separators`, shape (n, 2, 2), holds the endpoints of the separators that the widest bands imply.
    """

    spans: Array
    inferred_separators: Array


def find_whitespace_bands(grid: Grid, upper_boxes: Array, lower_boxes: Array) -> WhitespaceBands:
    """Join the gaps between vertical neighbors into bands. Both arrays have shape (pairs, 4), in column widths."""
    upper = BoxEdges.from_boxes(upper_boxes)
    lower = BoxEdges.from_boxes(lower_boxes)
    left = np.maximum(upper.left, lower.left)
    right = np.minimum(upper.right, lower.right)
    is_gap = (lower.top - upper.bottom > MIN_GAP_HEIGHT_COLUMNS) & (right - left > MIN_GAP_WIDTH_COLUMNS)
    spans = np.full((len(upper_boxes), 2), np.nan)
    if not is_gap.any():
        return WhitespaceBands(spans, np.zeros((0, 2, 2)))
    top = upper.bottom + VERTICAL_INSET_COLUMNS
    bottom = np.minimum(lower.top - VERTICAL_INSET_COLUMNS, upper.bottom + MAX_BAND_HEIGHT_COLUMNS)
    gap_boxes = np.array([left - GUTTER_PADDING_COLUMNS, top, right + GUTTER_PADDING_COLUMNS, bottom]).T[is_gap]

    _, label_raster = cv2.connectedComponents(grid.rasterize_mask(gap_boxes), connectivity=4)
    band_labels = grid.sample_raster(label_raster, gap_boxes[:, 0], gap_boxes[:, 1]).astype(int)
    band_left = np.full(band_labels.max() + 1, np.inf)
    band_right = np.full(band_labels.max() + 1, -np.inf)
    np.minimum.at(band_left, band_labels, left[is_gap])
    np.maximum.at(band_right, band_labels, right[is_gap])
    spans[is_gap] = np.array([band_left[band_labels], band_right[band_labels]]).T

    wide_labels = np.flatnonzero(band_right - band_left > MIN_SEPARATOR_WIDTH_COLUMNS)
    separators = [_fit_separator(gap_boxes[band_labels == label]) for label in wide_labels]
    return WhitespaceBands(spans, np.reshape(separators, (-1, 2, 2)))


def _fit_separator(gap_boxes: Array) -> Array:
    """Return the two endpoints of a line that runs just inside the tops of one band's gaps."""
    gaps = BoxEdges.from_boxes(gap_boxes)
    x = gap_boxes[:, ::2].mean(axis=1)
    y = gaps.top + (gaps.height / 2).clip(0, MAX_SEPARATOR_OFFSET_COLUMNS)
    slope = np.cov(x, y, bias=True)[0, 1] / (x.var() + SLOPE_REGULARIZATION)
    slope = np.clip(slope, -MAX_SEPARATOR_SLOPE, MAX_SEPARATOR_SLOPE)
    end_x = np.array([gaps.left.min() + GUTTER_PADDING_COLUMNS, gaps.right.max() - GUTTER_PADDING_COLUMNS])
    return np.array([end_x, np.median(y - slope * x) + slope * end_x]).T
