"""Remove the slant of columns, which varies across a curled page and between two facing pages."""

import numpy as np

from broadsheet.geometry import Array

SLOPE_SPAN_LINES = 4
"""A slope is measured between two lines of a region that are this many lines apart."""
MAX_SLOPE = 0.08
MAX_MARGIN_SLOPE_DIFFERENCE = 0.06
"""Two lines give a slope only if both margins move alike, which excludes indented and short lines."""
SMOOTHING_RADIUS_COLUMNS = 0.8
ZERO_SLOPE_PRIOR_WEIGHT = 2
KNOT_COUNT = 24


class ColumnDeskew:
    """A map from pixels to column widths, measured from the top left of the regions, in which columns are vertical.

    `region_boxes` and `line_boxes` have shape (n, 4) and are in pixels, as is `column_width`. `line_regions` holds the
    region index of each line.
    """

    def __init__(self, region_boxes: Array, line_boxes: Array, line_regions: Array, column_width: float) -> None:
        self._column_width = column_width
        self._origin = region_boxes[:, :2].min(axis=0) if len(region_boxes) else np.zeros(2)
        self._center_y = region_boxes[:, [1, 3]].mean() if len(region_boxes) else 0.0
        page_right = region_boxes[:, 2].max(initial=self._origin[0])
        self._knots = np.linspace(self._origin[0], page_right + 1, KNOT_COUNT)
        positions, slopes = _measure_slopes(line_boxes, line_regions)
        distances = np.subtract.outer(self._knots, positions) / (SMOOTHING_RADIUS_COLUMNS * column_width)
        weights = np.exp(-(distances**2))
        self._knot_slopes = weights @ slopes / (weights.sum(axis=1) + ZERO_SLOPE_PRIOR_WEIGHT)

    def transform_boxes(self, boxes: Array) -> Array:
        """Map `boxes`, shape (n, 4). Each moves with its center and is not sheared."""
        center_x = boxes[:, [0, 2]].mean(axis=1)
        center_y = boxes[:, [1, 3]].mean(axis=1)
        offsets = np.interp(center_x, self._knots, self._knot_slopes) * (center_y - self._center_y)
        return (boxes - offsets[:, None] * (1, 0, 1, 0) - np.tile(self._origin, 2)) / self._column_width

    def transform_points(self, points: Array) -> Array:
        """Map `points`, shape (n, 2)."""
        return self.transform_boxes(np.tile(points, 2))[:, :2]


def _measure_slopes(line_boxes: Array, line_regions: Array) -> tuple[Array, Array]:
    """Return the x position and the slope, dx / dy, of each reliable measurement."""
    lower_boxes = line_boxes[SLOPE_SPAN_LINES:]
    displacements = lower_boxes - line_boxes[:-SLOPE_SPAN_LINES]
    vertical_distances = displacements[:, [1, 3]].mean(axis=1).clip(1e-6)
    slopes = displacements[:, [0, 2]].mean(axis=1) / vertical_distances
    is_reliable = line_regions[SLOPE_SPAN_LINES:] == line_regions[:-SLOPE_SPAN_LINES]
    is_reliable &= abs(displacements[:, 0] - displacements[:, 2]) < MAX_MARGIN_SLOPE_DIFFERENCE * vertical_distances
    is_reliable &= abs(slopes) < MAX_SLOPE
    return lower_boxes[is_reliable][:, [0, 2]].mean(axis=1), slopes[is_reliable]
