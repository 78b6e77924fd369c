"""A normalized layout as arrays, in column coordinates.

In column coordinates, columns are vertical, reading runs from left to right, and the unit of length is the width of a
column. Throughout `reading_order`, a constant whose name ends in `_COLUMNS` is a length in this unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from broadsheet.geometry import Array, Polygon, compute_weighted_median
from broadsheet.model import Direction, Kind, Region
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.column_deskew import ColumnDeskew

MAX_COLUMNS_PER_PAGE = 60
NON_PARAGRAPH_WEIGHT = 1e-3
SPARSE_TEXT_KINDS = (Kind.PICTURE, Kind.ADVERTISEMENT)
"""The few lines of such a region say nothing about its size."""


@dataclass(frozen=True)
class RegionArrays:
    """The geometry of a page. `regions` are sorted by position, so that their input order has no effect.

    `boxes`, shape (regions, 4), holds left, top, right and bottom; a text region's box is fitted to its lines if it has
    any. Region i has the rows `line_offsets[i]:line_offsets[i + 1]` of `line_boxes` and of `line_heights`, the mean
    height of each line's polygon. Separators have shape (n, 2, 2): two endpoints each. Zones have shape (points, 2).
    """

    regions: list[Region]
    boxes: Array
    line_boxes: Array
    line_heights: Array
    line_offsets: Array
    horizontal_separators: Array
    vertical_separators: Array
    zones: list[Array]

    @classmethod
    def from_layout(cls, layout: Layout, direction: Direction) -> RegionArrays:
        regions = sorted(layout.regions, key=_compute_sort_key)
        mirror = np.array([-1.0 if direction == "rtl" else 1.0, 1])
        boxes, _ = _measure_polygons([region.polygon for region in regions], mirror)
        line_boxes, line_areas = _measure_polygons(
            [line.polygon for region in regions for line in region.lines], mirror
        )
        line_heights = line_areas / (line_boxes[:, 2] - line_boxes[:, 0]).clip(1)
        line_counts = np.array([len(region.lines) for region in regions], int)
        line_offsets = np.concatenate([[0], np.cumsum(line_counts)])

        column_width = estimate_column_width(regions, boxes, MAX_COLUMNS_PER_PAGE)
        deskew = ColumnDeskew(boxes, line_boxes, np.repeat(np.arange(len(regions)), line_counts), column_width)
        line_boxes = deskew.transform_boxes(line_boxes)
        endpoints = np.array([(rule.start, rule.end) for rule in layout.rules], float).reshape(-1, 2) * mirror
        separators = deskew.transform_points(endpoints).reshape(-1, 2, 2)
        is_horizontal = np.array([rule.is_horizontal for rule in layout.rules], bool)
        return cls(
            regions=regions,
            boxes=_fit_boxes_to_lines(regions, deskew.transform_boxes(boxes), line_boxes, line_offsets),
            line_boxes=line_boxes,
            line_heights=line_heights / column_width,
            line_offsets=line_offsets,
            horizontal_separators=separators[is_horizontal],
            vertical_separators=separators[~is_horizontal],
            zones=[deskew.transform_points(np.array(zone.polygon) * mirror) for zone in layout.zones],
        )

    @property
    def line_counts(self) -> Array:
        return np.diff(self.line_offsets)

    @property
    def vertical_separator_boxes(self) -> Array:
        return np.hstack([self.vertical_separators.min(axis=1), self.vertical_separators.max(axis=1)])

    def has_kind(self, *kinds: Kind) -> Array:
        """Return a mask of the regions that are of any of `kinds`."""
        return np.array([region.kind in kinds for region in self.regions], bool)

    def get_regions(self, indices: Array | list[int]) -> list[Region]:
        return [self.regions[index] for index in indices]


def estimate_column_width(regions: Sequence[Region], boxes: Array, max_column_count: int) -> float:
    """Return the median width of the paragraphs, weighted by height, in the unit of `boxes`, shape (len(regions), 4).

    The result is at least the page's longer side divided by `max_column_count`.
    """
    if not regions:
        return 1.0
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    kind_weights = np.array([1 if region.kind == Kind.PARAGRAPH else NON_PARAGRAPH_WEIGHT for region in regions])
    longer_side = (boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)).max()
    return max(compute_weighted_median(widths, kind_weights * (heights + 1)), longer_side / max_column_count, 1)


def _compute_sort_key(region: Region) -> tuple[object, ...]:
    return sorted((y, x) for x, y in region.polygon), region.kind, region.text, region.id


def _measure_polygons(polygons: list[Polygon], mirror: Array) -> tuple[Array, Array]:
    """Return the bounding boxes and the areas of `polygons`, whose points are first multiplied by `mirror`."""
    if not polygons:
        return np.zeros((0, 4)), np.zeros(0)
    ends = np.cumsum(list(map(len, polygons)))
    starts = np.concatenate([[0], ends[:-1]])
    points = np.fromiter(chain.from_iterable(chain.from_iterable(polygons)), float).reshape(-1, 2) * mirror
    next_points = np.roll(points, -1, axis=0)
    next_points[ends - 1] = points[starts]
    cross_products = points[:, 0] * next_points[:, 1] - points[:, 1] * next_points[:, 0]
    areas = abs(np.add.reduceat(cross_products, starts)) / 2
    boxes = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    # Some files give only two corners of a polygon.
    return boxes, np.where(areas > 0, areas, (boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _fit_boxes_to_lines(regions: Sequence[Region], boxes: Array, line_boxes: Array, line_offsets: Array) -> Array:
    indices = np.flatnonzero(np.diff(line_offsets))
    if not len(indices):
        return boxes
    top_left = np.minimum.reduceat(line_boxes[:, :2], line_offsets[indices])
    bottom_right = np.maximum.reduceat(line_boxes[:, 2:], line_offsets[indices])
    is_text = np.array([regions[index].kind not in SPARSE_TEXT_KINDS for index in indices.tolist()])
    fitted_boxes = boxes.copy()
    fitted_boxes[indices[is_text]] = np.hstack([top_left, bottom_right])[is_text]
    return fitted_boxes
