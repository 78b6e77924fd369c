"""The spatial indices, masks and topological order of one page, which every stage of the learned order queries."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import NON_ARTICLE_KINDS, Kind
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.ordering.column_alignment import align_to_columns
from broadsheet.reading_order.ordering.separators import merge_separators
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex, Grid, find_vertical_neighbors, shrink_horizontally
from broadsheet.reading_order.ordering.topological import sort_page
from broadsheet.reading_order.ordering.whitespace_gaps import find_whitespace_bands

EPSILON_COLUMNS = 0.03
"""The offset that moves a query point off the edge of a box."""
CAPTION_REACH_COLUMNS = np.array([-0.1, -0.25, 0.1, 0.25])
"""A caption belongs to a picture if its box, with these offsets added, touches one."""
BARRIER_INSET_COLUMNS = 0.2
COLUMN_PAIR_DEPTH = 2


class PageGeometry:
    """Lengths are in column widths. Arrays have one row per region, unless a comment says otherwise.

    A *float* is a picture, its caption or a table, which the text flows around. The *article text* is every other
    region, except advertisements and page furniture. `column_boxes` are the `boxes`, with short ones widened to their
    column.
    """

    def __init__(self, region_arrays: RegionArrays) -> None:
        self.region_arrays = region_arrays
        self.region_count = len(region_arrays.regions)
        self.boxes = region_arrays.boxes
        self.grid = Grid(self.boxes)
        self.column_boxes = align_to_columns(self.grid, region_arrays)
        self.center_x = self.column_boxes[:, [0, 2]].mean(axis=1)
        inner_boxes = shrink_horizontally(self.column_boxes)

        self.picture_index = BoxIndex(self.grid, self.boxes[region_arrays.has_kind(Kind.PICTURE)])
        touches_picture = self.picture_index.compute_covered_area(*(self.boxes + CAPTION_REACH_COLUMNS).T) > 0
        is_picture_caption = region_arrays.has_kind(Kind.CAPTION) & touches_picture
        self.is_title = region_arrays.has_kind(Kind.TITLE)
        self.is_float = region_arrays.has_kind(Kind.PICTURE, Kind.TABLE) | is_picture_caption
        self.is_article_text = ~self.is_float & ~region_arrays.has_kind(*NON_ARTICLE_KINDS)
        self.text_index = BoxIndex(self.grid, inner_boxes[self.is_article_text])
        self.non_text_index = BoxIndex(self.grid, inner_boxes[~self.is_article_text])
        self.title_index = BoxIndex(self.grid, self.column_boxes[self.is_title])
        self.zone_raster = self.grid.rasterize_polygons(region_arrays.zones)

        upper, lower, _ = find_vertical_neighbors(self.grid, inner_boxes, 1)
        bands = find_whitespace_bands(self.grid, self.column_boxes[upper], self.column_boxes[lower])
        self.band_spans_above = self._scatter_spans(bands.spans, lower)
        self.band_spans_below = self._scatter_spans(bands.spans, upper)

        self.has_separators = len(region_arrays.horizontal_separators) + len(region_arrays.vertical_separators) > 0
        endpoints = region_arrays.horizontal_separators if self.has_separators else bands.inferred_separators
        separators = merge_separators(self.grid, region_arrays, endpoints)
        self.separator_index = BoxIndex(self.grid, separators.segments, reported_boxes=separators.segment_spans)
        self.vertical_separator_index = BoxIndex(self.grid, region_arrays.vertical_separator_boxes)
        # A barrier is whatever may cross a gutter: the regions, followed by the horizontal separators.
        self.barrier_index = BoxIndex(
            self.grid,
            np.vstack([shrink_horizontally(self.boxes, BARRIER_INSET_COLUMNS), separators.segments]),
            reported_boxes=np.vstack([self.boxes, separators.segment_spans]),
        )

        topological_order = np.array(sort_page(region_arrays, self.column_boxes, separators.boxes))
        self.topological_ranks = np.argsort(topological_order)
        # The indices of the article text in topological order, and each region's rank among them.
        self.text_order = topological_order[self.is_article_text[topological_order]]
        self.text_ranks = np.cumsum(self.is_article_text[topological_order])[self.topological_ranks]

        # One row per column pair: two regions, neither a float, with at most one other vertically between them.
        non_floats = np.flatnonzero(~self.is_float)
        upper, lower, between_counts = find_vertical_neighbors(self.grid, inner_boxes[non_floats], COLUMN_PAIR_DEPTH)
        self.upper_regions = non_floats[upper]
        self.lower_regions = non_floats[lower]
        self.between_counts = between_counts

    @property
    def width(self) -> float:
        return np.ptp(self.boxes[:, ::2])

    @property
    def height(self) -> float:
        return np.ptp(self.boxes[:, 1::2])

    def _scatter_spans(self, spans: Array, region_indices: Array) -> Array:
        """Return shape (regions, 2): the left and right end of each region's whitespace band, or NaN."""
        region_spans = np.full((self.region_count, 2), np.nan)
        region_spans[region_indices] = spans
        return region_spans
