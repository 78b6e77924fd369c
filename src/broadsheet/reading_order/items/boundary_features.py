"""The features of the stages `article` and `join`: what an ordered sequence of regions shows about article starts.

A *section* is a run of titles and the text up to the next title. A subheading is smaller than the headline before it,
so many features compare the section after a boundary, `next`, with the one before it, `last`.
"""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.topic_vectors import compute_cosine_similarities
from broadsheet.reading_order.ordering.page_features import PageFeatures
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS, PageGeometry

MIN_SAME_SECTION_PROBABILITY = 0.2
RECENT_SECTION_COUNT = 3
SIMILAR_SIZE_RATIO = 1.12
MIN_SIZE_RATIO = 0.1
"""The lower bound of a divisor, since a section with no title has the size 0."""
MAX_SEPARATOR_DISTANCE_COLUMNS = 0.2
MAX_TEXT_DISTANCE_COLUMNS = 0.3
MIN_SPANNING_WIDTH_COLUMNS = 1.2
SPANNING_TOLERANCE_COLUMNS = 0.3


def compute_boundary_features(page_features: PageFeatures, sequence: Array, successor_probabilities: Array) -> Features:
    """Return features of the n - 1 boundaries between the n region indices of `sequence`.

    `successor_probabilities` holds the result of the earlier stages for each boundary.
    """
    geometry = page_features.geometry
    is_title = geometry.is_title[sequence]
    edges = BoxEdges.from_boxes(geometry.boxes[sequence])
    text_areas = edges.width * edges.height * ~is_title
    cumulative_text_areas = np.cumsum(text_areas)
    lead_sizes = page_features.start_features["lead_size"][sequence]
    lead_advances = np.nan_to_num(page_features.start_features["lead_advance"][sequence])
    # Without lines, only the height of a title shows its type size.
    type_sizes = np.where(np.isnan(lead_sizes), edges.height / page_features.body_line_height, lead_sizes)

    starts_heading = is_title[1:] & ~is_title[:-1]
    starts_section = np.append(True, starts_heading | (successor_probabilities < MIN_SAME_SECTION_PROBABILITY))
    section_starts = np.flatnonzero(starts_section)
    section_indices = np.cumsum(starts_section) - 1
    before = section_indices[:-1]
    after = section_indices[1:]

    # These arrays have one row per section.
    title_sizes = np.maximum.reduceat(np.where(is_title, type_sizes, 0), section_starts)
    title_widths = np.maximum.reduceat(np.where(is_title, edges.width, 0), section_starts)
    title_counts = np.add.reduceat(is_title.astype(int), section_starts)
    advances = np.maximum.reduceat(lead_advances * (is_title | starts_section), section_starts)
    section_areas = np.add.reduceat(text_areas, section_starts)
    topic_vectors = np.add.reduceat(page_features.topic_vectors[sequence], section_starts)
    lagged_sizes = [np.pad(title_sizes, (lag, 0))[: len(title_sizes)] for lag in range(RECENT_SECTION_COUNT)]
    recent_sizes = np.max(lagged_sizes, axis=0)

    sorted_sizes = np.sort(title_sizes[title_sizes > 0])
    next_sizes = title_sizes[after]
    similar_size_counts = sorted_sizes.searchsorted(SIMILAR_SIZE_RATIO * next_sizes)
    similar_size_counts -= sorted_sizes.searchsorted(next_sizes / SIMILAR_SIZE_RATIO)
    features = page_features.compute_pair_features(sequence[:-1], sequence[1:])
    features |= _compute_spanning_title_features(geometry, sequence, type_sizes)
    has_separator = starts_heading & (features["b.rule_distance"] < MAX_SEPARATOR_DISTANCE_COLUMNS)
    has_text_below = features["a.text_distance"] < MAX_TEXT_DISTANCE_COLUMNS
    has_text_above = features["b.text_distance"] < MAX_TEXT_DISTANCE_COLUMNS
    return features | {
        # The fraction of the other headings that are under a separator. If it is high, one without is a subheading.
        "ruled_peers": (has_separator.sum() - has_separator + 0.5) / (starts_heading.sum() - starts_heading + 1),
        "over_largest": next_sizes / max(MIN_SIZE_RATIO, title_sizes.max()),
        "mid_column": has_text_below & has_text_above,
        "follows": successor_probabilities,
        "opens": starts_section[1:],
        "next.size": next_sizes,
        "next.advance": advances[after],
        "next.width": title_widths[after],
        "next.titles": title_counts[after],
        "next.text": section_areas[after],
        "next.rank": sorted_sizes.searchsorted(next_sizes) / max(1, len(sorted_sizes)),
        "next.peers": similar_size_counts,
        "last.size": title_sizes[before],
        "last.width": title_widths[before],
        "last.titles": title_counts[before],
        # The area of text from the start of the section up to the boundary.
        "last.text": cumulative_text_areas[:-1] - np.append(0, cumulative_text_areas)[section_starts[before]],
        "size_change": next_sizes / title_sizes[before].clip(MIN_SIZE_RATIO),
        "recent_change": next_sizes / recent_sizes[before].clip(MIN_SIZE_RATIO),
        "advance_change": advances[after] / advances[before].clip(MIN_SIZE_RATIO),
        "section_likeness": np.where(
            starts_section[1:], compute_cosine_similarities(topic_vectors, before, after), np.nan
        ),
        # The region after `b` is a title.
        "then_title": np.append(is_title[2:], False)[: len(successor_probabilities)],
    }


def _compute_spanning_title_features(geometry: PageGeometry, sequence: Array, type_sizes: Array) -> Features:
    """Relate each region but the first to the `head`: the most recent title that spans several columns."""
    left, top, right, bottom = geometry.column_boxes[sequence].T
    is_spanning = geometry.is_title[sequence] & (right - left > MIN_SPANNING_WIDTH_COLUMNS)
    titles = np.maximum.accumulate(np.where(is_spanning, np.arange(len(sequence)), -1))[:-1]
    center_x = (left + right)[1:] / 2
    is_below_title = (titles >= 0) & (bottom[titles] < top[1:] + EPSILON_COLUMNS)
    is_below_title &= left[titles] - SPANNING_TOLERANCE_COLUMNS < center_x
    is_below_title &= center_x < right[titles] + SPANNING_TOLERANCE_COLUMNS
    return {
        "head.over": is_below_title,
        "head.inset": np.where(is_below_title, center_x - left[titles], np.nan),
        "head.drop": np.where(is_below_title, top[1:] - bottom[titles], np.nan),
        "head.sizes": np.where(is_below_title, type_sizes[1:] / type_sizes[titles].clip(MIN_SIZE_RATIO), np.nan),
    }
