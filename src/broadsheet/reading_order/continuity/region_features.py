"""Features of a single region: its kind, its type size, and the shape of its first and last lines."""

from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array, compute_weighted_median
from broadsheet.model import FURNITURE_KINDS, Kind
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.region_arrays import RegionArrays

FEATURE_KINDS = (Kind.PARAGRAPH, Kind.TITLE, Kind.SIGNATURE, Kind.ADVERTISEMENT, Kind.METADATA)
LEAD_LINE_COUNT = 3
"""A block of a library's file may hold its headline within this many first lines."""
DEFAULT_LINE_HEIGHT_COLUMNS = 0.05
MIN_CHARACTERS_FOR_ADVANCE = 3


class LineFeatures(NamedTuple):
    """Features of the `start` and of the `end` of each region. `body_line_height` is in column widths."""

    start: Features
    end: Features
    body_line_height: float


def compute_kind_features(region_arrays: RegionArrays) -> Features:
    return {
        **{str(kind): region_arrays.has_kind(kind) for kind in FEATURE_KINDS},
        "furniture": region_arrays.has_kind(*FURNITURE_KINDS),
        "confidence": np.array([region.confidence for region in region_arrays.regions]),
        "lines": region_arrays.line_counts,
    }


def compute_line_features(region_arrays: RegionArrays, column_boxes: Array) -> LineFeatures:
    """Measure the lines of each region against its row of `column_boxes`, shape (regions, 4).

    In the feature names, `size` is the height of a line, `advance` its width per character, and `pitch` the distance to
    the next line, each as a ratio to the body type. `indent` is the distance from the left of the column, and
    `shortfall` from its right, in column widths. A feature is NaN if the region has too few lines.
    """
    line_counts = region_arrays.line_counts
    line_offsets = region_arrays.line_offsets
    # A last, empty line keeps every index valid on a page that has no lines.
    left, top, right, bottom = np.vstack([region_arrays.line_boxes, np.zeros(4)]).T
    heights = np.append(region_arrays.line_heights, 0)
    character_counts = np.array([*(len(line.text) for region in region_arrays.regions for line in region.lines), 0])

    body_line_height = DEFAULT_LINE_HEIGHT_COLUMNS
    if line_counts.any():
        body_line_height = max(compute_weighted_median(heights, right - left), 1e-3)
    sizes = heights / body_line_height
    advances = _compute_relative_advances(right - left, character_counts)
    pitches = np.append(np.diff(top + bottom) / 2 / body_line_height, np.nan)

    def select_line(values: Array, line_index: int) -> Array:
        """Return the value of one line of each region. A negative `line_index` counts from the region's end."""
        indices = (line_offsets[:-1] if line_index >= 0 else line_offsets[1:]) + line_index
        has_line = line_counts > max(line_index, -line_index - 1)
        return np.where(has_line, values[indices.clip(0, len(values) - 1)], np.nan)

    def compute_lead_maximum(values: Array) -> Array:
        return np.fmax.reduce([select_line(values, line_index) for line_index in range(LEAD_LINE_COUNT)])

    column_left, _, column_right, _ = column_boxes.T
    first_indent = select_line(left, 0) - column_left
    first_shortfall = column_right - select_line(right, 0)
    means = {
        "size": _compute_region_means(sizes, line_offsets),
        "advance": _compute_region_means(advances, line_offsets),
    }
    start_features = means | {
        "first_size": select_line(sizes, 0),
        "first_advance": select_line(advances, 0),
        "lead_size": compute_lead_maximum(sizes),
        "lead_advance": compute_lead_maximum(advances),
        "first_pitch": np.where(line_counts > 1, select_line(pitches, 0), np.nan),
        "indent": first_indent,
        "second_indent": select_line(left, 1) - column_left,
        "first_shortfall": first_shortfall,
        # Positive if the first line has wide and equal margins.
        "centred": np.minimum(first_indent, first_shortfall) - abs(first_indent - first_shortfall),
    }
    end_features = means | {
        "last_size": select_line(sizes, -1),
        "last_advance": select_line(advances, -1),
        "last_indent": select_line(left, -1) - column_left,
        "shortfall": column_right - select_line(right, -1),
    }
    return LineFeatures(start_features, end_features, body_line_height)


def _compute_relative_advances(line_widths: Array, character_counts: Array) -> Array:
    advances = line_widths / character_counts.clip(1)
    body_advance = max(compute_weighted_median(advances, character_counts), 1e-6)
    return np.where(character_counts >= MIN_CHARACTERS_FOR_ADVANCE, advances / body_advance, np.nan)


def _compute_region_means(line_values: Array, line_offsets: Array) -> Array:
    """Return the mean of `line_values` over the lines of each region, ignoring NaN."""
    terms = np.array([np.nan_to_num(line_values), ~np.isnan(line_values)])
    cumulative_sums = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))
    sums, counts = np.diff(cumulative_sums[:, line_offsets])
    return np.where(counts > 0, sums / counts.clip(1), np.nan)
