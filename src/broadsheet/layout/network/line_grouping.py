"""Group the network's lines into regions by joining vertically adjacent lines."""

from collections import defaultdict

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.components import find_row_neighbors
from broadsheet.layout.line_fitting import FittedLine
from broadsheet.layout.network.channels import CELL_KINDS
from broadsheet.layout.network.line_extraction import ExtractedLines
from broadsheet.model import Kind
from broadsheet.utils.arrays import label_connected_components

IRREGULAR_KIND_INDICES = [CELL_KINDS.index(kind) for kind in (Kind.ADVERTISEMENT, Kind.METADATA, Kind.TABLE)]
"""The lines of these kinds vary in size and position, and can be side by side."""
MAX_ASCENT_RATIO = 1.45
MIN_KIND_AGREEMENT = 0.3
"""The intersection of two lines' probability distributions over the kinds."""

# The pitch of two lines is the distance between their baselines, relative to the larger ascent.
MAX_PITCH_ASCENTS = 3.2
MAX_IRREGULAR_PITCH_ASCENTS = 6
PITCH_TOLERANCE_ASCENTS = 0.6


def group_lines(extracted: ExtractedLines) -> list[list[int]]:
    """Return the indices of each region's lines, from top to bottom."""
    lines = extracted.lines
    if not lines:
        return []
    region_ids = label_connected_components(len(lines), *_find_joined_pairs(extracted))
    line_indices_by_region = defaultdict(list)
    for line_index in np.argsort([line.curve[0] for line in lines], kind="stable").tolist():
        line_indices_by_region[region_ids[line_index]].append(line_index)
    return list(line_indices_by_region.values())


def _find_joined_pairs(extracted: ExtractedLines) -> Array:
    """Return the indices of the upper and the lower line of each pair in the same region, with shape (2, n)."""
    ascents = np.array([line.ascent for line in extracted.lines])
    kind_probabilities = extracted.kind_probabilities
    is_irregular = kind_probabilities[:, IRREGULAR_KIND_INDICES].sum(axis=1) > 0.5
    is_line_label = np.arange(len(ascents) + 1) > 0
    pairs = np.array(find_row_neighbors(cv2.transpose(extracted.labels), is_line_label)) - 1

    pitches = _measure_baseline_distances(extracted.lines, pairs) / ascents[pairs].max(axis=0)
    is_near = pitches < np.where(is_irregular[pairs].all(axis=0), MAX_IRREGULAR_PITCH_ASCENTS, MAX_PITCH_ASCENTS)
    pairs = pairs[:, is_near]
    pitches = pitches[is_near]
    upper, lower = pairs

    is_irregular_pair = is_irregular[upper] & is_irregular[lower]
    min_ascents, max_ascents = np.sort(ascents[pairs], axis=0)
    is_joined = extracted.start_probabilities[lower] < 0.5
    is_joined &= np.minimum(kind_probabilities[upper], kind_probabilities[lower]).sum(axis=1) > MIN_KIND_AGREEMENT
    is_joined &= _is_nearest_pair(lower, pitches) & _is_nearest_pair(upper, pitches)
    is_joined &= is_irregular_pair | (max_ascents < MAX_ASCENT_RATIO * min_ascents)

    # A line that is joined to two lines on the same side spans two columns.
    successor_counts = np.bincount(upper[is_joined], minlength=len(ascents))
    predecessor_counts = np.bincount(lower[is_joined], minlength=len(ascents))
    is_one_to_one = (successor_counts[upper] == 1) & (predecessor_counts[lower] == 1)
    return pairs[:, is_joined & (is_one_to_one | is_irregular_pair)]


def _measure_baseline_distances(lines: list[FittedLine], pairs: Array) -> Array:
    """Return the distance in pixels between each pair's baselines, at the center of their horizontal overlap."""
    lefts, rights = np.array([(line.left, line.right) for line in lines]).T
    center_xs = (lefts[pairs].max(axis=0) + rights[pairs].min(axis=0)) / 2
    distances = [
        lines[lower].get_baseline_y(x) - lines[upper].get_baseline_y(x)
        for (upper, lower), x in zip(pairs.T.tolist(), center_xs.tolist(), strict=True)
    ]
    return np.array(distances)


def _is_nearest_pair(line_indices: Array, pitches: Array) -> Array:
    """Return for each pair whether its pitch is near the minimum among the pairs with the same line index."""
    min_pitches = np.full(line_indices.max(initial=0) + 1, np.inf)
    np.minimum.at(min_pitches, line_indices, pitches)
    return pitches < min_pitches[line_indices] + PITCH_TOLERANCE_ASCENTS
