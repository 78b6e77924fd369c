"""Attach a title that no text follows, such as a centered or inset one, to the untitled article below or around it."""

import numpy as np

from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS, PageGeometry

MIN_ARTICLE_AREA_SQUARE_COLUMNS = 0.4
SEARCH_OFFSET_COLUMNS = 0.25
"""The text is sought to the left of a title's center, which may be over a gutter."""
MAX_TITLE_GAP_COLUMNS = 0.4
MAX_ARTICLE_RISE_COLUMNS = 1.2
"""How far above the bottom of an inset title its article may start."""
MIN_PAGE_SEPARATOR_WIDTH_FRACTION = 0.8


def attach_orphan_titles(geometry: PageGeometry, chains: list[list[int]]) -> list[list[int]]:
    """Prepend each chain of titles alone to its article's chain, in place, and return the chains that remain."""
    chains_by_region = {index: chain for chain in chains for index in chain}
    text_regions = np.flatnonzero(geometry.is_article_text)
    edges = BoxEdges.from_boxes(geometry.boxes)
    areas = edges.width * edges.height
    min_page_separator_width = MIN_PAGE_SEPARATOR_WIDTH_FRACTION * geometry.width
    for chain in chains:
        if not chain or not geometry.is_title[chain].all():
            continue
        # The queries take arrays, here of one element.
        title_x = geometry.center_x[chain[-1:]]
        title_bottom = geometry.column_boxes[chain[-1:], 3]
        text_below = geometry.text_index.find_below(title_x - SEARCH_OFFSET_COLUMNS, title_bottom + EPSILON_COLUMNS)
        if text_below[0] < 0:
            continue
        article = chains_by_region[text_regions[text_below[0]]]
        if not article or geometry.is_title[article[0]] or areas[article].sum() < MIN_ARTICLE_AREA_SQUARE_COLUMNS:
            continue
        text_top = geometry.text_index.get_edges(text_below).top
        separators_below = geometry.separator_index.find_below(title_x, title_bottom - EPSILON_COLUMNS)
        separator = geometry.separator_index.get_edges(separators_below)
        # A separator across the page closes a masthead or a running head.
        is_separated = (separator.top < text_top + EPSILON_COLUMNS) & (separator.width > min_page_separator_width)
        is_adjacent = text_top - title_bottom < MAX_TITLE_GAP_COLUMNS
        is_adjacent &= edges.top[article[0]] > title_bottom - MAX_ARTICLE_RISE_COLUMNS
        if is_adjacent[0] and not is_separated[0]:
            article[:0] = chain
            chain.clear()
    return [chain for chain in chains if chain]
