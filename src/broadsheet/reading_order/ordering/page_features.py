"""The features from which the learned order decides whether one region follows another.

In the stored feature names, `a` is the first region of a pair and `b` the second. `ink` is a region's fitted box, as
opposed to its column box, and a `rule` is a horizontal separator. Lengths are in column widths.
"""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.features import Features, select_rows
from broadsheet.reading_order.continuity.ngram_model import NgramModel, unwrap_lines
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.continuity.region_features import compute_kind_features, compute_line_features
from broadsheet.reading_order.continuity.text_features import (
    compute_text_end_features,
    compute_text_start_features,
    score_sentence_flow,
)
from broadsheet.reading_order.continuity.topic_vectors import compute_cosine_similarities, compute_topic_vectors
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS, PageGeometry
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex

ADJACENT_COLUMN_START_COLUMNS = 0.1
ADJACENT_COLUMN_END_COLUMNS = 0.9
"""The column beside a region is sampled between these two distances from the region's edge."""
MAX_PAGE_EDGE_DISTANCE_COLUMNS = 1.5
MAX_LEVEL_DIFFERENCE_COLUMNS = 0.06
SCANLINE_OFFSET_COLUMNS = 0.7 * EPSILON_COLUMNS
ZONE_SAMPLE_INSET_COLUMNS = 2 * EPSILON_COLUMNS
MAX_FULL_LINE_SHORTFALL_COLUMNS = 2 * EPSILON_COLUMNS
MAX_FLUSH_INDENT_COLUMNS = EPSILON_COLUMNS
RANK_DIFFERENCE_RANGE = (-3, 4)


class PageFeatures:
    """`start_features` and `end_features` describe the top and the bottom of each region."""

    def __init__(self, region_arrays: RegionArrays) -> None:
        geometry = PageGeometry(region_arrays)
        self.geometry = geometry
        texts = [region.text.strip() for region in region_arrays.regions]
        unwrapped_texts = list(map(unwrap_lines, texts))
        self.topic_vectors = compute_topic_vectors(unwrapped_texts)
        self._ngram_model = NgramModel(unwrapped_texts)

        line_features = compute_line_features(region_arrays, geometry.column_boxes)
        self.body_line_height = line_features.body_line_height
        common = compute_kind_features(region_arrays) | _compute_box_features(geometry)
        start = common | line_features.start | compute_text_start_features(texts)
        end = common | line_features.end | compute_text_end_features(texts)
        self.start_features = start | _compute_edge_features(geometry, is_top=True)
        self.end_features = end | _compute_edge_features(geometry, is_top=False)

        is_prose = common["paragraph"] & (common["lines"] > 1)
        is_unfinished = (end["letter"] > 0) | (end["split"] > 0) | (end["comma"] > 0)
        self._ends_mid_sentence = is_prose & is_unfinished & (end["shortfall"] < MAX_FULL_LINE_SHORTFALL_COLUMNS)
        self._starts_mid_sentence = is_prose & (start["lower_word"] > 0) & (start["indent"] < MAX_FLUSH_INDENT_COLUMNS)

        gaps = geometry.boxes[geometry.lower_regions, 1] - geometry.boxes[geometry.upper_regions, 3]
        adjacent_gaps = gaps[geometry.between_counts == 0]
        self._median_gap = np.median(adjacent_gaps) if len(adjacent_gaps) else 0

    def compute_column_pair_features(self) -> Features:
        """Return the features of the stage `down`, for each of the geometry's column pairs."""
        geometry = self.geometry
        pair_features = self.compute_pair_features(geometry.upper_regions, geometry.lower_regions)
        return pair_features | {"through": geometry.between_counts}

    def compute_pair_features(self, first: Array, second: Array) -> Features:
        """Return features of each `second` region following its `first`. Both arrays hold region indices."""
        features = select_rows(self.end_features, first, "a.") | select_rows(self.start_features, second, "b.")
        features |= self._compute_spatial_features(first, second)
        return features | {
            "sizes": features["b.size"] / features["a.size"].clip(0.01),
            "advances": features["b.advance"] / features["a.advance"].clip(0.01),
            "flow": score_sentence_flow(features["a.closed"], features["a.split"], features["b.lower_word"]),
            # A full line that ends mid-sentence meets an unindented line that starts in lowercase.
            "runs_on": self._ends_mid_sentence[first] & self._starts_mid_sentence[second],
            "fit": self._ngram_model.score_joins(first, second),
            "likeness": compute_cosine_similarities(self.topic_vectors, first, second),
            # These tell the model how much the absence of a separator or of a title means on this page.
            "has_rules": np.full(len(first), self.geometry.has_separators),
            "has_titles": np.full(len(first), self.geometry.is_title.any()),
        }

    def _compute_spatial_features(self, first: Array, second: Array) -> Features:
        geometry = self.geometry
        a = BoxEdges.from_boxes(geometry.column_boxes[first])
        b = BoxEdges.from_boxes(geometry.column_boxes[second])
        fitted_a = BoxEdges.from_boxes(geometry.boxes[first])
        fitted_b = BoxEdges.from_boxes(geometry.boxes[second])
        gap = b.top - a.bottom
        between = BoxEdges(
            left=np.maximum(a.left, b.left),
            top=a.bottom + EPSILON_COLUMNS,
            right=np.minimum(a.right, b.right),
            bottom=b.top - EPSILON_COLUMNS,
        )
        separators = geometry.separator_index.find_below((between.left + between.right) / 2, a.bottom - EPSILON_COLUMNS)
        separator = geometry.separator_index.get_edges(separators)
        is_separated = separator.top < b.top + EPSILON_COLUMNS
        rank_differences = geometry.text_ranks[second] - geometry.text_ranks[first]
        first_zones = self._find_zones(first, a.bottom - ZONE_SAMPLE_INSET_COLUMNS)
        second_zones = self._find_zones(second, b.top + ZONE_SAMPLE_INSET_COLUMNS)
        return {
            "left": b.left - a.left,
            "right": b.right - a.right,
            "ink_left": fitted_b.left - fitted_a.left,
            "ink_right": fitted_b.right - fitted_a.right,
            "centre": geometry.center_x[second] - geometry.center_x[first],
            "overlap": between.width / np.minimum(a.width, b.width).clip(0.01),
            "gutter": b.left - a.right,
            "widths": b.width / a.width.clip(0.01),
            "gap": gap,
            "ink_gap": fitted_b.top - fitted_a.bottom,
            "ink_gutter": fitted_b.left - fitted_a.right,
            "gap_lines": gap / self.body_line_height,
            "extra_gap": (gap - self._median_gap) / self.body_line_height,
            "tops": b.top - a.top,
            "bottoms": b.bottom - a.bottom,
            "rule_length": np.where(is_separated, separator.width, 0),
            "rule_share": np.where(is_separated, separator.width / between.width.clip(0.1), 0),
            # How far the separator extends beyond both regions, to the right and to the left.
            "rule_onward": np.where(is_separated, separator.right - np.maximum(a.right, b.right), np.nan),
            "rule_back": np.where(is_separated, np.minimum(a.left, b.left) - separator.left, np.nan),
            "text_between": geometry.text_index.compute_covered_area(*between),
            "others_between": geometry.non_text_index.compute_covered_area(*between),
            # "Sorted" is the topological order of the article text.
            "sorted_next": rank_differences == 1,
            "sorted_ahead": rank_differences.clip(*RANK_DIFFERENCE_RANGE),
            "same_zone": np.where(np.minimum(first_zones, second_zones) < 0, np.nan, first_zones == second_zones),
        }

    def _find_zones(self, region_indices: Array, y: Array) -> Array:
        return self.geometry.grid.sample_raster(self.geometry.zone_raster, self.geometry.center_x[region_indices], y)


def compute_text_coverage_on_left(geometry: PageGeometry, left: Array, top: Array, bottom: Array) -> Array:
    """Return the fraction of the column to the left of `left` that is article text, between `top` and `bottom`."""
    return geometry.text_index.compute_covered_fraction(
        left - ADJACENT_COLUMN_END_COLUMNS, top, left - ADJACENT_COLUMN_START_COLUMNS, bottom
    )


def compute_text_coverage_on_right(geometry: PageGeometry, right: Array, top: Array, bottom: Array) -> Array:
    """Return the fraction of the column to the right of `right` that is article text, between `top` and `bottom`."""
    return geometry.text_index.compute_covered_fraction(
        right + ADJACENT_COLUMN_START_COLUMNS, top, right + ADJACENT_COLUMN_END_COLUMNS, bottom
    )


def _compute_box_features(geometry: PageGeometry) -> Features:
    edges = BoxEdges.from_boxes(geometry.column_boxes)
    return {
        "width": edges.width,
        "ink_width": BoxEdges.from_boxes(geometry.boxes).width,
        "height": edges.height,
        "from_left": (edges.left - edges.left.min()).clip(0, MAX_PAGE_EDGE_DISTANCE_COLUMNS),
        "from_right": (edges.right.max() - edges.right).clip(0, MAX_PAGE_EDGE_DISTANCE_COLUMNS),
    }


def _compute_edge_features(geometry: PageGeometry, is_top: bool) -> Features:
    """Return features of what lies above the top of each region, or else below its bottom."""
    left, top, right, bottom = geometry.column_boxes.T
    y = top if is_top else bottom
    outward_sign = -1 if is_top else 1
    band_left, band_right = (geometry.band_spans_above if is_top else geometry.band_spans_below).T

    def find_neighbor(index: BoxIndex, offset: float) -> BoxEdges:
        find = index.find_above if is_top else index.find_below
        return index.get_edges(find(geometry.center_x, y + outward_sign * offset))

    def compute_distance(neighbor: BoxEdges) -> Array:
        return outward_sign * ((neighbor.bottom if is_top else neighbor.top) - y)

    separator = find_neighbor(geometry.separator_index, -EPSILON_COLUMNS)
    text = find_neighbor(geometry.text_index, EPSILON_COLUMNS)
    non_text = find_neighbor(geometry.non_text_index, EPSILON_COLUMNS)
    scanline_y = y + outward_sign * SCANLINE_OFFSET_COLUMNS
    page_left = np.full_like(y, left.min())
    page_right = np.full_like(y, right.max())
    sorted_y = np.sort(y)
    level_counts = sorted_y.searchsorted(y + MAX_LEVEL_DIFFERENCE_COLUMNS)
    level_counts -= sorted_y.searchsorted(y - MAX_LEVEL_DIFFERENCE_COLUMNS)
    return {
        # The vertical position of the edge on the page, from 0 to 1.
        "depth": (y - y.min()) / max(np.ptp(y), 0.01),
        "rule_distance": compute_distance(separator),
        "rule_left": left - separator.left,
        "rule_right": separator.right - right,
        "text_distance": compute_distance(text),
        "text_left": left - text.left,
        "text_right": text.right - right,
        "other_distance": compute_distance(non_text),
        # How far the adjacent whitespace band extends beyond the region. A wide one implies a separator.
        "bare_left": left - band_left,
        "bare_right": band_right - right,
        # How much of a scanline just outside the edge is text: across the page, and in the two adjacent columns.
        "band": geometry.text_index.compute_covered_fraction(page_left, scanline_y, page_right, scanline_y),
        "band_left": compute_text_coverage_on_left(geometry, left, scanline_y, scanline_y),
        "band_right": compute_text_coverage_on_right(geometry, right, scanline_y, scanline_y),
        # The number of other regions whose same edge is level with this one, per column of the page.
        "level_with": (level_counts - 1) / (np.ptp(left) + 1),
    }
