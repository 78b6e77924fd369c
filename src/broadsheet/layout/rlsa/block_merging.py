"""Merge rows of letters iteratively into blocks of similar letter height. Boxes are in the component view."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, IntegralImage
from broadsheet.utils.arrays import compute_group_boxes, compute_group_quantiles

MAX_LEADING_LETTER_HEIGHTS = 1.7
MAX_LEADING_REFERENCE_PIXELS = 1.5 * COMPONENT_LETTER_HEIGHT
"""The maximum leading does not grow further for larger letters."""
MAX_LETTER_HEIGHT_RATIO = 1.45
MIN_BODY_LETTER_PIXELS = 0.65 * COMPONENT_LETTER_HEIGHT
MAX_BODY_LETTER_PIXELS = 1.45 * COMPONENT_LETTER_HEIGHT
BARRIER_INSET_PIXELS = 2 * COMPONENT_LETTER_HEIGHT
"""Columns are not straight, so a gutter can cross the edge of a box without dividing it."""

MIN_FRAGMENT_X_OVERLAP_RATIO = 0.6
MIN_FRAGMENT_Y_OVERLAP_RATIO = 0.5
MAX_FRAGMENT_COMPONENTS = 4
MAX_FRAGMENT_HEIGHT_LETTER_HEIGHTS = 4
MIN_HEADLINE_LETTER_PIXELS = 2 * COMPONENT_LETTER_HEIGHT

MAX_TABLE_COLUMN_WIDTH_LETTER_HEIGHTS = 8
MIN_TABLE_COLUMN_HEIGHT_LETTER_HEIGHTS = 3
MIN_TABLE_COLUMN_COMPONENTS = 6
MIN_TABLE_Y_OVERLAP_RATIO = 0.6
MAX_TABLE_GAP_LETTER_HEIGHTS = 20
RIGHT_GAP_WEIGHT = 3
"""A table column is merged with a block on its left in preference to one on its right."""
MAX_TABLE_HEIGHT_RATIO = 3


@dataclass(eq=False)
class Block:
    """A group of letters with their component `labels`, and their typical `letter_height` in pixels."""

    box: Box
    letter_height: float
    labels: list[int]

    def merge_from(self, other: Block) -> None:
        """Move the letters of `other` into this block, which leaves `other` empty."""
        if _has_similar_letter_height(self, other):
            total_height = self.letter_height * len(self.labels) + other.letter_height * len(other.labels)
            self.letter_height = total_height / (len(self.labels) + len(other.labels))
        self.box = _compute_union(self.box, other.box)
        self.labels += other.labels
        other.labels = []


@dataclass(frozen=True)
class Barriers:
    """The separators and gutters that a block must not cross."""

    horizontal_separators: IntegralImage
    vertical_separators: IntegralImage
    gutters: IntegralImage

    def has_barrier_between(self, first: Box, second: Box) -> bool:
        left, top, right, bottom = _compute_union(first, second)
        interior = left + BARRIER_INSET_PIXELS, top, right - BARRIER_INSET_PIXELS, bottom
        if self.vertical_separators.has_pixels(*interior):
            return True
        upper, lower = (first, second) if first.top < second.top else (second, first)
        if upper.bottom < lower.top + COMPONENT_LETTER_HEIGHT:
            gap_top, gap_bottom = sorted((upper.bottom, lower.top))
            gap = max(first.left, second.left), gap_top, min(first.right, second.right), gap_bottom
            if self.horizontal_separators.has_pixels(*gap):
                return True
        return self.gutters.has_pixels(*interior)


def merge_rows(components: Components, letter_labels: Array, row_ids: Array, barriers: Barriers) -> list[Block]:
    """Return the blocks of the components `letter_labels`. `row_ids` identifies the row of every label."""
    if not len(letter_labels):
        return []
    blocks = _create_row_blocks(components, letter_labels, row_ids)
    for include_fragments in (False, True):
        previous_count = 0
        while len(blocks) != previous_count:
            previous_count = len(blocks)
            blocks = _merge_neighbors(blocks, barriers, include_fragments)
    return _merge_table_columns(blocks, barriers)


def _create_row_blocks(components: Components, letter_labels: Array, row_ids: Array) -> list[Block]:
    row_indices = np.unique(row_ids[letter_labels], return_inverse=True)[1]
    heights = components.height[letter_labels]
    short_heights = compute_group_quantiles(heights, row_indices, 0.4)
    tall_heights = compute_group_quantiles(heights, row_indices, 0.7)
    letter_heights = ((short_heights + tall_heights) / 2).tolist()
    sorted_labels = letter_labels[np.argsort(row_indices, kind="stable")]
    labels_by_row = np.split(sorted_labels, np.cumsum(np.bincount(row_indices))[:-1])
    boxes = compute_group_boxes(components.boxes[letter_labels], row_indices).tolist()
    return [
        Block(Box(*box), letter_height, labels.tolist())
        for box, letter_height, labels in zip(boxes, letter_heights, labels_by_row, strict=True)
    ]


def _merge_neighbors(blocks: list[Block], barriers: Barriers, include_fragments: bool) -> list[Block]:
    """Make one union-find pass over the neighboring pairs, and return the remaining blocks."""
    parents = list(range(len(blocks)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            index = parents[index]
        return index

    for pair in _find_neighbor_pairs(blocks):
        large_index, small_index = map(find_root, pair)
        if large_index == small_index:
            continue
        if len(blocks[large_index].labels) < len(blocks[small_index].labels):
            large_index, small_index = small_index, large_index
        large = blocks[large_index]
        small = blocks[small_index]
        if _is_mergeable(large, small, barriers) or (include_fragments and _is_fragment(small, large)):
            large.merge_from(small)
            parents[small_index] = large_index
    return [block for block in blocks if block.labels]


def _find_neighbor_pairs(blocks: list[Block]) -> Iterator[tuple[int, int]]:
    """Return the index pairs of the blocks that overlap after a downward dilation, the closest pair first."""
    lefts, tops, rights, bottoms = np.array([block.box for block in blocks]).T
    dilated_bottoms = bottoms + MAX_LEADING_LETTER_HEIGHTS * np.array([block.letter_height for block in blocks])
    # In the order of their tops, a block's candidates are the blocks that directly follow it.
    order = np.argsort(tops, kind="stable")
    ranks = np.arange(len(order))
    candidate_counts = np.searchsorted(tops[order], dilated_bottoms[order], "right") - ranks - 1
    upper_ranks = np.repeat(ranks, candidate_counts)
    first_pair_indices = np.repeat(np.cumsum(candidate_counts) - candidate_counts, candidate_counts)
    lower_ranks = upper_ranks + 1 + np.arange(len(upper_ranks)) - first_pair_indices
    upper = order[upper_ranks]
    lower = order[lower_ranks]

    has_x_overlap = np.minimum(rights[upper], rights[lower]) > np.maximum(lefts[upper], lefts[lower])
    upper = upper[has_x_overlap]
    lower = lower[has_x_overlap]
    closest_first = np.argsort(tops[lower] - bottoms[upper], kind="stable")
    return zip(upper[closest_first].tolist(), lower[closest_first].tolist(), strict=True)


def _is_mergeable(large: Block, small: Block, barriers: Barriers) -> bool:
    gap = max(large.box.top, small.box.top) - min(large.box.bottom, small.box.bottom)
    max_gap = MAX_LEADING_LETTER_HEIGHTS * min(large.letter_height, small.letter_height, MAX_LEADING_REFERENCE_PIXELS)
    return (
        _has_similar_letter_height(large, small)
        and gap <= max_gap
        and not barriers.has_barrier_between(large.box, small.box)
    )


def _is_fragment(small: Block, large: Block) -> bool:
    """Return whether `small` is a part of `large`, such as accents, broken strokes or letters that touch two lines."""
    x_overlap = min(large.box.right, small.box.right) - max(large.box.left, small.box.left)
    y_overlap = min(large.box.bottom, small.box.bottom) - max(large.box.top, small.box.top)
    if x_overlap <= MIN_FRAGMENT_X_OVERLAP_RATIO * small.box.width:
        return False
    if y_overlap <= MIN_FRAGMENT_Y_OVERLAP_RATIO * small.box.height:
        return False
    if len(small.labels) <= MAX_FRAGMENT_COMPONENTS or _has_similar_letter_height(large, small):
        return True
    is_short = small.box.height < MAX_FRAGMENT_HEIGHT_LETTER_HEIGHTS * large.letter_height
    return is_short and large.letter_height < MIN_HEADLINE_LETTER_PIXELS


def _merge_table_columns(blocks: list[Block], barriers: Barriers) -> list[Block]:
    """Merge each block that is too narrow for a text column into its neighbor, because tables are read row by row."""
    boxes = np.array([block.box for block in blocks])
    for index, block in enumerate(blocks):
        if not _is_table_column(block):
            continue
        box = block.box
        y_overlaps = np.minimum(boxes[:, 3], box.bottom) - np.maximum(boxes[:, 1], box.top)
        gaps = np.maximum(box.left - boxes[:, 2], RIGHT_GAP_WEIGHT * (boxes[:, 0] - box.right))
        is_candidate = y_overlaps > MIN_TABLE_Y_OVERLAP_RATIO * box.height
        is_candidate &= gaps < MAX_TABLE_GAP_LETTER_HEIGHTS * block.letter_height
        candidates = np.flatnonzero(is_candidate)
        for neighbor_index in candidates[np.argsort(gaps[candidates])].tolist():
            neighbor = blocks[neighbor_index]
            if neighbor_index == index or not neighbor.labels or not _has_similar_letter_height(block, neighbor):
                continue
            is_text_column = neighbor.box.height > MAX_TABLE_HEIGHT_RATIO * box.height and gaps[neighbor_index] > 0
            gap = min(box.right, neighbor.box.right), box.top, max(box.left, neighbor.box.left), box.bottom
            if not is_text_column and not barriers.vertical_separators.has_pixels(*gap):
                neighbor.merge_from(block)
                boxes[neighbor_index] = neighbor.box
            break
    return [block for block in blocks if block.labels]


def _is_table_column(block: Block) -> bool:
    return (
        block.box.width <= MAX_TABLE_COLUMN_WIDTH_LETTER_HEIGHTS * block.letter_height
        and block.box.height >= MIN_TABLE_COLUMN_HEIGHT_LETTER_HEIGHTS * block.letter_height
        and len(block.labels) >= MIN_TABLE_COLUMN_COMPONENTS
    )


def _has_similar_letter_height(first: Block, second: Block) -> bool:
    min_height, max_height = sorted((first.letter_height, second.letter_height))
    is_body_text = min_height >= MIN_BODY_LETTER_PIXELS and max_height <= MAX_BODY_LETTER_PIXELS
    return is_body_text or max_height <= MAX_LETTER_HEIGHT_RATIO * min_height


def _compute_union(first: Box, second: Box) -> Box:
    return Box(
        min(first.left, second.left),
        min(first.top, second.top),
        max(first.right, second.right),
        max(first.bottom, second.bottom),
    )
