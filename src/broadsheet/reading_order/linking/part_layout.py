"""Layout features of the parts on one page: where each starts and ends, and how its first and last lines are set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from broadsheet.geometry import Array, to_affine_coefficients
from broadsheet.model import Kind, Page, Region
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.normalization import get_normalizing_matrix, normalize_layout
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.continuity.region_features import compute_line_features

MIN_DISPLAY_SIZE_RATIO = 1.35
MIN_DISPLAY_ADVANCE_RATIO = 0.85 * MIN_DISPLAY_SIZE_RATIO
MIN_CENTERED_MARGIN_COLUMNS = 0.08
MIN_TALL_HEIGHT_COLUMNS = 0.15
MIN_HEADER_WIDTH_COLUMNS = 3
MAX_HEADER_DEPTH_COLUMNS = 0.6
MAX_LEFT_DISTANCE_COLUMNS = 0.5
MAX_TOP_DISTANCE_COLUMNS = 0.3
MAX_RIGHT_DISTANCE_COLUMNS = 0.6
MIN_FEUILLETON_WIDTH_FRACTION = 0.6
MIN_SIGNATURE_INDENT_COLUMNS = 0.3
MAX_FULL_LINE_SHORTFALL_COLUMNS = 0.05
MIN_HORIZONTAL_OVERLAP_COLUMNS = 0.1
MAX_VERTICAL_OVERLAP_COLUMNS = 0.05


def compute_part_layout_features(page: Page, parts: Sequence[Sequence[Region]]) -> Features:
    """Return one boolean per part for each feature. The edges of the page are taken to be those of all `parts`.

    These names are not stored in the model: `implicit_continuations` derives the stored features from them.
    """
    region_arrays = _build_region_arrays(page, parts)
    indices_by_id = {region.id: index for index, region in enumerate(region_arrays.regions)}
    part_indices = [[indices_by_id[region.id] for region in part] for part in parts]
    first = np.array([indices[0] for indices in part_indices])
    last = np.array([indices[-1] for indices in part_indices])
    start_features, end_features, _ = compute_line_features(region_arrays, region_arrays.boxes)

    edges = BoxEdges.from_boxes(region_arrays.boxes)
    left, top, right, bottom = edges
    part_widths = np.array([right[indices].max() - left[indices].min() for indices in part_indices])
    part_tops = np.array([top[indices].min() for indices in part_indices])
    is_title = region_arrays.has_kind(Kind.TITLE)
    is_signature = region_arrays.has_kind(Kind.SIGNATURE)
    is_tall = edges.height > MIN_TALL_HEIGHT_COLUMNS

    has_large_type = start_features["lead_size"][first] > MIN_DISPLAY_SIZE_RATIO
    has_large_type &= start_features["lead_advance"][first] > MIN_DISPLAY_ADVANCE_RATIO
    is_shallow = bottom[first] - top.min() < MAX_HEADER_DEPTH_COLUMNS
    is_in_lower_half = part_tops > (top.min() + bottom.max()) / 2
    return {
        "has_title": is_title[first],
        # A vendor's zone for the running head may have several lines, and no kind.
        "is_page_header": (first == last) & (part_widths > MIN_HEADER_WIDTH_COLUMNS) & is_shallow,
        "has_display_type": has_large_type | (start_features["centred"][first] > MIN_CENTERED_MARGIN_COLUMNS),
        "starts_at_left": left[first] - left.min() < MAX_LEFT_DISTANCE_COLUMNS,
        "starts_at_top": top[first] - top[is_tall].min(initial=np.inf) < MAX_TOP_DISTANCE_COLUMNS,
        "ends_at_right": right.max() - right[last] < MAX_RIGHT_DISTANCE_COLUMNS,
        "ends_at_bottom": ~_is_above_part_start(edges, last, first[is_title[first] | is_tall[first]]),
        "is_feuilleton": is_in_lower_half & (part_widths > MIN_FEUILLETON_WIDTH_FRACTION * (right.max() - left.min())),
        "has_signature": is_signature[last] | (end_features["last_indent"][last] > MIN_SIGNATURE_INDENT_COLUMNS),
        "has_full_last_line": end_features["shortfall"][last] < MAX_FULL_LINE_SHORTFALL_COLUMNS,
    }


def _build_region_arrays(page: Page, parts: Sequence[Sequence[Region]]) -> RegionArrays:
    """Only the first and last region of a part keep their lines, since no feature measures any other."""
    boundary_ids = {region.id for part in parts for region in (part[0], part[-1])}
    regions = [region for part in parts for region in part]
    reduced_page = replace(
        page,
        regions=tuple(region if region.id in boundary_ids else replace(region, lines=()) for region in regions),
        rules=(),
        zones=(),
        to_normalized=to_affine_coefficients(get_normalizing_matrix(page)),
    )
    return RegionArrays.from_layout(normalize_layout(reduced_page), page.direction)


def _is_above_part_start(edges: BoxEdges, last: Array, start_indices: Array) -> Array:
    """Return whether the nearest region below each of the regions `last` is one of `start_indices`.

    Text that continues from another column, as a feuilleton does, leaves the part above it the last in its column.
    """
    is_below = np.less.outer(edges.left[last] + MIN_HORIZONTAL_OVERLAP_COLUMNS, edges.right)
    is_below &= np.greater.outer(edges.right[last] - MIN_HORIZONTAL_OVERLAP_COLUMNS, edges.left)
    is_below &= np.less.outer(edges.bottom[last] - MAX_VERTICAL_OVERLAP_COLUMNS, edges.top)
    tops_below = np.where(is_below, edges.top, np.inf)
    return np.isfinite(tops_below.min(axis=1)) & np.isin(tops_below.argmin(axis=1), start_indices)
