"""Constant-time queries for the boxes above, below or within an area, from a coarse raster of the page.

All coordinates are in column widths, and all arrays of boxes have shape (n, 4).
"""

from functools import cached_property

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.box_edges import BoxEdges

CELLS_PER_COLUMN_WIDTH = np.array([16, 48])
"""The resolution in x and in y. The gaps between paragraphs are much finer than columns."""
MAX_GRID_SIZE_CELLS = np.array([512, 1024])
GRID_MARGIN_COLUMNS = 0.2
DEFAULT_INSET_COLUMNS = 0.12
MAX_SORT_HEIGHT_COLUMNS = 0.1


class Grid:
    """A raster that covers `boxes`. `scale` is its number of cells per column width, in x and in y."""

    def __init__(self, boxes: Array) -> None:
        self._origin = boxes[:, :2].min(axis=0) - GRID_MARGIN_COLUMNS
        size = boxes[:, 2:].max(axis=0) + GRID_MARGIN_COLUMNS - self._origin
        self.scale = np.minimum(CELLS_PER_COLUMN_WIDTH, MAX_GRID_SIZE_CELLS / size)
        self.width, self.height = (np.ceil(size * self.scale).astype(int) + 1).tolist()

    def to_cell_x(self, x: Array) -> Array:
        return ((x - self._origin[0]) * self.scale[0]).clip(0, self.width - 1).astype(int)

    def to_cell_y(self, y: Array) -> Array:
        return ((y - self._origin[1]) * self.scale[1]).clip(0, self.height - 1).astype(int)

    def to_cell_bounds(self, boxes: Array) -> list[list[int]]:
        """Return the slice bounds of each box: left, top, right and bottom. A box covers at least one cell."""
        left, top, right, bottom = boxes.T
        bounds = [self.to_cell_x(left), self.to_cell_y(top), self.to_cell_x(right) + 1, self.to_cell_y(bottom) + 1]
        return np.array(bounds).T.tolist()

    def sample_raster(self, raster: Array, x: Array, y: Array) -> Array:
        return raster[self.to_cell_y(y), self.to_cell_x(x)]

    def rasterize_boxes(self, boxes: Array, values: Array, background: float) -> Array:
        """Return a raster in which each box is filled with its value. Later boxes cover earlier ones."""
        raster = np.full((self.height, self.width), background, values.dtype)
        for (left, top, right, bottom), value in zip(self.to_cell_bounds(boxes), values.tolist(), strict=True):
            raster[top:bottom, left:right] = value
        return raster

    def rasterize_mask(self, boxes: Array) -> Array:
        return self.rasterize_boxes(boxes, np.ones(len(boxes), np.uint8), 0)

    def rasterize_polygons(self, polygons: list[Array]) -> Array:
        """Return a raster with the index of the smallest polygon over each cell, or -1."""
        raster = np.full((self.height, self.width), -1, np.int32)
        largest_first = sorted(range(len(polygons)), key=lambda index: -np.ptp(polygons[index], axis=0).prod())
        for index in largest_first:
            x, y = polygons[index].T
            cv2.fillPoly(raster, [np.array([self.to_cell_x(x), self.to_cell_y(y)]).T], (index,))
        return raster


class BoxIndex:
    """A spatial index of `boxes`. A search that finds none gives the index -1, whose edges are NaN.

    `get_edges` returns rows of `reported_boxes`, if that is specified. `weights` scale the areas of the boxes.
    """

    def __init__(
        self, grid: Grid, boxes: Array, weights: Array | None = None, reported_boxes: Array | None = None
    ) -> None:
        self._grid = grid
        self._weights = np.append(np.ones(len(boxes)) if weights is None else weights, 0)
        self._box_raster = grid.rasterize_boxes(boxes, np.arange(len(boxes), dtype=np.int32), -1)
        self._reported_boxes = np.vstack([boxes if reported_boxes is None else reported_boxes, np.full(4, np.nan)])

    def get_edges(self, indices: Array) -> BoxEdges:
        return BoxEdges.from_boxes(self._reported_boxes[indices])

    def find_above(self, x: Array, y: Array) -> Array:
        """Return the index of the nearest box at or above each point."""
        cell_x = self._grid.to_cell_x(x)
        return self._box_raster[self._nearest_rows_above[self._grid.to_cell_y(y), cell_x], cell_x]

    def find_below(self, x: Array, y: Array) -> Array:
        """Return the index of the nearest box at or below each point."""
        cell_x = self._grid.to_cell_x(x)
        return self._box_raster[self._nearest_rows_below[self._grid.to_cell_y(y), cell_x], cell_x]

    def compute_covered_area(self, left: Array, top: Array, right: Array, bottom: Array) -> Array:
        """Return the weighted area of the boxes within each rectangle, which is 0 if its edges are inverted."""
        covered_cells, _ = self._count_cells(left, top, right, bottom)
        return covered_cells / self._grid.scale.prod()

    def compute_covered_fraction(self, left: Array, top: Array, right: Array, bottom: Array) -> Array:
        covered_cells, total_cells = self._count_cells(left, top, right, bottom)
        return covered_cells / total_cells.clip(1)

    def _count_cells(self, left: Array, top: Array, right: Array, bottom: Array) -> tuple[Array, Array]:
        x0 = self._grid.to_cell_x(left)
        y0 = self._grid.to_cell_y(top)
        x1 = np.maximum(x0, self._grid.to_cell_x(right) + 1)
        y1 = np.maximum(y0, self._grid.to_cell_y(bottom) + 1)
        integral = self._integral_image
        return integral[y1, x1] - integral[y0, x1] - integral[y1, x0] + integral[y0, x0], (x1 - x0) * (y1 - y0)

    @cached_property
    def _integral_image(self) -> Array:
        return cv2.integral(self._weights[self._box_raster])

    @cached_property
    def _nearest_rows_above(self) -> Array:
        rows = np.arange(self._grid.height, dtype=np.int16)[:, None]
        return np.maximum.accumulate(rows * (self._box_raster >= 0), axis=0)

    @cached_property
    def _nearest_rows_below(self) -> Array:
        rows = np.arange(self._grid.height, dtype=np.int16)[:, None]
        return rows[-1] - np.maximum.accumulate(rows * (self._box_raster[::-1] >= 0), axis=0)[::-1]


def find_vertical_neighbors(grid: Grid, boxes: Array, depth: int) -> Array:
    """Return shape (3, pairs): the upper box, the lower box, and how many boxes, fewer than `depth`, lie between."""
    # `skylines[k]` holds, for each x cell, the box that is k boxes above the lowest one seen so far.
    skylines = [[-1] * grid.width for _ in range(depth)]
    cell_bounds = grid.to_cell_bounds(boxes)
    sort_keys = 2 * boxes[:, 1] + (boxes[:, 3] - boxes[:, 1]).clip(0, MAX_SORT_HEIGHT_COLUMNS)
    pairs = []
    for lower in np.argsort(sort_keys, kind="stable").tolist():
        left, _, right, _ = cell_bounds[lower]
        visited = {-1}
        inserted = [lower] * (right - left)
        for between_count, skyline in enumerate(skylines):
            displaced = skyline[left:right]
            skyline[left:right] = inserted
            pairs += [(upper, lower, between_count) for upper in set(displaced) - visited]
            visited.update(displaced)
            inserted = displaced
    return np.array(sorted(pairs), int).reshape(-1, 3).T


def shrink_horizontally(boxes: Array, max_inset: float = DEFAULT_INSET_COLUMNS) -> Array:
    """Move each side in by `max_inset`, or a fifth of the width if that is less, since real neighbors overlap."""
    insets = np.minimum(max_inset, (boxes[:, 2] - boxes[:, 0]) / 5)
    return boxes + insets[:, None] * (1, 0, -1, 0)
