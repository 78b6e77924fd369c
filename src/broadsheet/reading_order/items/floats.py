"""Assign floats (pictures, their captions, and tables) to the articles around them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Kind
from broadsheet.reading_order.ordering.page_features import PageFeatures
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS, PageGeometry
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex, shrink_horizontally

MAX_NEIGHBOR_GAP_COLUMNS = 0.5
OVERLAP_TOLERANCE_COLUMNS = 0.05
MIN_SEPARATOR_WIDTH_COLUMNS = 0.7
FLOAT_JOIN_CONFIDENCE = 0.8
"""The confidence of a join that rests on position alone."""


class JoinedRegion(NamedTuple):
    """A region of an article, with the confidence that it follows the article's previous region."""

    region_index: int
    join_confidence: float


def assign_floats(page_features: PageFeatures, articles: list[list[JoinedRegion]]) -> list[list[JoinedRegion]]:
    """Return the articles with the floats inserted. A float that adjoins no article becomes a separate part.

    A table is inserted where it is printed. A picture and its caption are deferred to the next region that ends a
    sentence, so that they interrupt none.
    """
    geometry = page_features.geometry
    is_table = geometry.region_arrays.has_kind(Kind.TABLE)
    accepts_floats = geometry.is_article_text | geometry.is_float
    sentence_ends = _find_next_sentence_ends(articles, page_features.end_features["closed"] == 1)
    # A float's anchor is the region after which it is inserted, or the float itself if it starts a part.
    anchors: dict[int, int] = {}
    floats_by_anchor: defaultdict[int, list[JoinedRegion]] = defaultdict(list)
    standalone_parts = []
    for float_index, neighbors in _find_float_neighbors(geometry).items():
        assigned_neighbors = (index for index in neighbors if index in sentence_ends or index in anchors)
        neighbor = next((index for index in assigned_neighbors if accepts_floats[index]), None)
        if neighbor is None:
            anchors[float_index] = float_index
            standalone_parts.append([JoinedRegion(float_index, 0.0)])
            continue
        if neighbor in anchors:
            anchor = anchors[neighbor]
        elif is_table[float_index]:
            anchor = neighbor
        else:
            anchor = sentence_ends[neighbor]
        anchors[float_index] = anchor
        floats_by_anchor[anchor].append(JoinedRegion(float_index, FLOAT_JOIN_CONFIDENCE))

    parts = [_insert_floats(part, floats_by_anchor) for part in (*articles, *standalone_parts)]
    ranks = geometry.topological_ranks
    # The running maximum keeps the articles in their order, with the standalone floats sorted in among them.
    article_ranks = np.maximum.accumulate([ranks[part[0].region_index] for part in articles])
    standalone_ranks = [ranks[part[0].region_index] for part in standalone_parts]
    return [parts[index] for index in np.argsort([*article_ranks, *standalone_ranks], kind="stable")]


def _find_next_sentence_ends(articles: list[list[JoinedRegion]], ends_sentence: Array) -> dict[int, int]:
    """Map each region to the first one, from itself on, that ends a sentence or the article."""
    sentence_ends = {}
    for article in articles:
        sentence_end = article[-1].region_index
        for region_index, _ in reversed(article):
            if ends_sentence[region_index]:
                sentence_end = region_index
            sentence_ends[region_index] = sentence_end
    return sentence_ends


def _insert_floats(part: list[JoinedRegion], floats_by_anchor: dict[int, list[JoinedRegion]]) -> list[JoinedRegion]:
    members = []
    for member in part:
        members.append(member)
        members += floats_by_anchor.get(member.region_index, ())
    return members


def _find_float_neighbors(geometry: PageGeometry) -> dict[int, list[int]]:
    """Map each float to the regions that it may belong to, in order of preference, with -1 for an absent one.

    They are a caption's picture, the region above, and the region below.
    """
    floats = np.flatnonzero(geometry.is_float)
    if not len(floats):
        return {}
    is_picture = geometry.region_arrays.has_kind(Kind.PICTURE)
    is_caption = geometry.region_arrays.has_kind(Kind.CAPTION)
    center_x = geometry.center_x[floats]
    _, top, _, bottom = geometry.column_boxes[floats].T

    pictures = np.append(np.flatnonzero(is_picture), -1)[geometry.picture_index.find_above(center_x, bottom)]
    adjoins_picture = is_caption[floats] & (top - geometry.boxes[pictures, 3] < MAX_NEIGHBOR_GAP_COLUMNS)

    all_regions = BoxIndex(geometry.grid, shrink_horizontally(geometry.column_boxes, OVERLAP_TOLERANCE_COLUMNS))
    above = all_regions.find_above(center_x, top - EPSILON_COLUMNS)
    above_bottom = all_regions.get_edges(above).bottom
    separator = geometry.separator_index.get_edges(geometry.separator_index.find_above(center_x, top + EPSILON_COLUMNS))
    is_separated = is_picture[floats] & (separator.top > above_bottom) & (separator.width > MIN_SEPARATOR_WIDTH_COLUMNS)
    adjoins_above = (top - above_bottom < MAX_NEIGHBOR_GAP_COLUMNS) & ~is_separated

    below = all_regions.find_below(center_x, bottom + EPSILON_COLUMNS)
    adjoins_below = (all_regions.get_edges(below).top - bottom < MAX_NEIGHBOR_GAP_COLUMNS) & ~geometry.is_title[below]

    neighbors = np.where([adjoins_picture, adjoins_above, adjoins_below], [pictures, above, below], -1)
    return dict(zip(floats.tolist(), neighbors.T.tolist(), strict=True))
