"""The candidates and features of the stage `turn`, which decides where reading goes from the bottom of a column.

The stage `down` has scored the pairs within columns. A region with no likely successor there is a *foot*, and one with
no likely predecessor a *head*. A *stack* is a run of regions that probably follow each other down one column.
"""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.chain_decoding import ScoredPairs, decode_chains
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.topic_vectors import compute_cosine_similarities
from broadsheet.reading_order.ordering.page_features import (
    ADJACENT_COLUMN_START_COLUMNS,
    PageFeatures,
    compute_text_coverage_on_left,
    compute_text_coverage_on_right,
)
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS
from broadsheet.reading_order.ordering.spatial_grid import BoxIndex, shrink_horizontally

MIN_ENDPOINT_PROBABILITY = 0.015
MIN_CANDIDATE_PROBABILITY = MIN_ENDPOINT_PROBABILITY / 5
MIN_STACK_PROBABILITY = 0.6
MIN_CERTAIN_PROBABILITY = 0.998
MAX_HEADS_PER_FOOT = 10
FEET_PER_BATCH = 200
MIN_FORWARD_STEP_COLUMNS = 0.1
LEVEL_TOLERANCE_COLUMNS = 0.3
INNER_BOX_INSET_COLUMNS = 0.25
GUTTER_RADIUS_COLUMNS = 0.1


class ColumnTransitions:
    """`down_probabilities` holds the result of the stage `down` for each column pair of the page's geometry."""

    def __init__(self, page_features: PageFeatures, down_probabilities: Array) -> None:
        geometry = page_features.geometry
        self._page_features = page_features
        self._geometry = geometry
        self._column_pairs = ScoredPairs(geometry.upper_regions, geometry.lower_regions, down_probabilities)
        self._foot_probabilities = np.where(geometry.is_float, 0.0, 1.0)
        self._head_probabilities = self._foot_probabilities.copy()
        np.minimum.at(self._foot_probabilities, geometry.upper_regions, 1 - down_probabilities)
        np.minimum.at(self._head_probabilities, geometry.lower_regions, 1 - down_probabilities)

        stacks = decode_chains(geometry.region_count, *self._column_pairs, MIN_STACK_PROBABILITY)
        stacked_regions = np.concatenate(stacks)
        stack_sizes = np.array(list(map(len, stacks)))
        stack_offsets = np.cumsum(stack_sizes) - stack_sizes
        self._stack_topic_vectors = np.add.reduceat(page_features.topic_vectors[stacked_regions], stack_offsets)
        # For each region: the index of its stack, and that stack's first and last region.
        self._stack_indices = np.empty(geometry.region_count, int)
        self._stack_indices[stacked_regions] = np.repeat(np.arange(len(stacks)), stack_sizes)
        self._stack_first_regions = stacked_regions[stack_offsets][self._stack_indices]
        self._stack_last_regions = stacked_regions[stack_offsets + stack_sizes - 1][self._stack_indices]

    def get_certain_pairs(self) -> ScoredPairs:
        """Return the column pairs that are too probable to need scoring again."""
        is_certain = self._column_pairs.probabilities > MIN_CERTAIN_PROBABILITY
        return ScoredPairs(*(array[is_certain] for array in self._column_pairs))

    def find_candidates(self) -> ScoredPairs:
        """Return the other plausible pairs, with their probability from the stage `down`, or NaN if they have none."""
        upper, lower, down_probabilities = self._column_pairs
        text_order = self._geometry.text_order
        column_keys = self._encode_pairs(upper, lower)
        key_batches = [self._encode_pairs(text_order[:-1], text_order[1:])]
        feet = np.flatnonzero(self._foot_probabilities > MIN_ENDPOINT_PROBABILITY)
        heads = np.flatnonzero(self._head_probabilities > MIN_ENDPOINT_PROBABILITY)
        if len(heads):
            for start in range(0, len(feet), FEET_PER_BATCH):
                key_batches.append(self._pair_with_nearest_heads(feet[start : start + FEET_PER_BATCH], heads))
        keys = np.union1d(np.concatenate(key_batches), column_keys[down_probabilities > MIN_CANDIDATE_PROBABILITY])
        keys = np.setdiff1d(keys, column_keys[down_probabilities > MIN_CERTAIN_PROBABILITY])

        probabilities = np.full(len(keys), np.nan)
        _, key_indices, column_indices = np.intersect1d(keys, column_keys, assume_unique=True, return_indices=True)
        probabilities[key_indices] = down_probabilities[column_indices]
        first, second = np.divmod(keys, self._geometry.region_count)
        return ScoredPairs(first, second, probabilities)

    def compute_features(self, candidates: ScoredPairs) -> Features:
        first, second, down_probabilities = candidates
        endpoint_features = {
            "downward": down_probabilities,
            "foot": self._foot_probabilities[first],
            "head": self._head_probabilities[second],
            "foot_and_head": self._foot_probabilities[first] * self._head_probabilities[second],
        }
        pair_features = self._page_features.compute_pair_features(first, second)
        return pair_features | endpoint_features | self._compute_context_features(first, second)

    def _encode_pairs(self, first: Array, second: Array) -> Array:
        """Return one integer key per pair of region indices, for set operations."""
        return first * self._geometry.region_count + second

    def _pair_with_nearest_heads(self, feet: Array, heads: Array) -> Array:
        """Return the keys of the pairs of each foot with the heads that cost the least to reach."""
        column_boxes = self._geometry.column_boxes.astype(np.float32)
        costs = _compute_transition_costs(column_boxes[feet], column_boxes[heads], self._head_probabilities[heads])
        costs[feet[:, None] == heads] = np.inf
        head_count = min(MAX_HEADS_PER_FOOT, len(heads))
        nearest_heads = heads[np.argpartition(costs, head_count - 1, axis=1)[:, :head_count]]
        probabilities = self._foot_probabilities[feet, None] * self._head_probabilities[nearest_heads]
        is_candidate = (probabilities > MIN_CANDIDATE_PROBABILITY) & (nearest_heads != feet[:, None])
        return self._encode_pairs(feet[:, None], nearest_heads)[is_candidate]

    def _compute_context_features(self, first: Array, second: Array) -> Features:
        """Return features of the stacks of both regions, and of the area around the gutter between them.

        The `ceiling` is the nearest barrier across that gutter above the bottom of `a`, and the `floor` the nearest
        below the top of `b`. The `title` is the nearest one above the bottom of `a`.
        """
        geometry = self._geometry
        a = BoxEdges.from_boxes(geometry.column_boxes[first])
        b = BoxEdges.from_boxes(geometry.column_boxes[second])
        inner_a = BoxEdges.from_boxes(shrink_horizontally(geometry.column_boxes[first], INNER_BOX_INSET_COLUMNS))
        inner_b = BoxEdges.from_boxes(shrink_horizontally(geometry.column_boxes[second], INNER_BOX_INSET_COLUMNS))
        first_stacks = self._stack_indices[first]
        second_stacks = self._stack_indices[second]
        stack_a_start = BoxEdges.from_boxes(geometry.column_boxes[self._stack_first_regions[first]])
        stack_b_end = BoxEdges.from_boxes(geometry.column_boxes[self._stack_last_regions[second]])
        below_a = a.bottom + EPSILON_COLUMNS
        above_b = b.top - EPSILON_COLUMNS

        gutter_x = (a.right + b.left) / 2
        ceilings = geometry.barrier_index.find_above(gutter_x, a.bottom - EPSILON_COLUMNS)
        floors = geometry.barrier_index.find_below(gutter_x, b.top + EPSILON_COLUMNS)
        ceiling = geometry.barrier_index.get_edges(ceilings)
        ceiling_y = np.nan_to_num(ceiling.bottom, nan=-1)
        floor_y = np.nan_to_num(geometry.barrier_index.get_edges(floors).top, nan=geometry.boxes[:, 3].max())
        first_titles = geometry.title_index.find_above(geometry.center_x[first], a.bottom - EPSILON_COLUMNS)
        second_titles = geometry.title_index.find_above(geometry.center_x[second], above_b)
        title = geometry.title_index.get_edges(first_titles)

        top_edges = shrink_horizontally(geometry.column_boxes[:, [0, 1, 2, 1]])
        bottom_edges = shrink_horizontally(geometry.column_boxes[:, [0, 3, 2, 3]])
        head_index = BoxIndex(geometry.grid, top_edges, self._head_probabilities)
        foot_index = BoxIndex(geometry.grid, bottom_edges, self._foot_probabilities)
        compute_text_area = geometry.text_index.compute_covered_area
        return {
            "same_stack": first_stacks == second_stacks,
            "stack_a.height": a.bottom - stack_a_start.top,
            "stack_a.titled": geometry.is_title[self._stack_first_regions[first]],
            "stack_a.left": stack_a_start.left - b.left,
            "stack_a.right": stack_a_start.right - b.right,
            "stack_b.height": stack_b_end.bottom - b.top,
            "stack_tops": b.top - stack_a_start.top,
            "stack_bottoms": stack_b_end.bottom - a.bottom,
            "stack_likeness": compute_cosine_similarities(self._stack_topic_vectors, first_stacks, second_stacks),
            "ceiling.over_b": b.top - ceiling.bottom,
            "ceiling.over_stack": stack_a_start.top - ceiling.bottom,
            "ceiling.left": a.left - ceiling.left,
            "ceiling.right": ceiling.right - b.right,
            "ceiling.title": np.isin(ceilings, np.flatnonzero(geometry.is_title)),
            "ceiling.rule": ceilings >= geometry.region_count,
            "floor.under_a": floor_y - a.bottom,
            "floor.under_stack": floor_y - stack_b_end.bottom,
            "floor.rule": floors >= geometry.region_count,
            "title.over_b": b.top - title.bottom,
            "title.reach": title.right - b.left,
            "title.left": b.left - title.left,
            "title.shared": np.where(first_titles < 0, np.nan, first_titles == second_titles),
            # The text, feet and heads that the transition would skip.
            "text_under_a": compute_text_area(inner_a.left, below_a, inner_a.right, floor_y - EPSILON_COLUMNS),
            "text_over_b": compute_text_area(inner_b.left, ceiling_y + EPSILON_COLUMNS, inner_b.right, above_b),
            "text_level_over_b": compute_text_area(inner_b.left, stack_a_start.top, inner_b.right, above_b),
            "feet_under_a": foot_index.compute_covered_area(
                inner_a.left, below_a, inner_a.right, floor_y + EPSILON_COLUMNS
            ),
            "heads_over_b": head_index.compute_covered_area(
                inner_b.left, ceiling_y - EPSILON_COLUMNS, inner_b.right, above_b
            ),
            "text_skipped": compute_text_area(
                a.right + ADJACENT_COLUMN_START_COLUMNS, b.top, b.left - ADJACENT_COLUMN_START_COLUMNS, a.bottom
            ),
            "text_left_of_b": compute_text_coverage_on_left(geometry, b.left, b.top, b.bottom),
            "text_right_of_a": compute_text_coverage_on_right(geometry, a.right, a.top, a.bottom),
            # How much of the gutter a vertical separator covers.
            "column_rule": geometry.vertical_separator_index.compute_covered_fraction(
                gutter_x - GUTTER_RADIUS_COLUMNS, b.top, gutter_x + GUTTER_RADIUS_COLUMNS, a.bottom
            ),
        }


def _compute_transition_costs(foot_boxes: Array, head_boxes: Array, head_probabilities: Array) -> Array:
    """Return a heuristic cost of shape (feet, heads), which only preselects candidates.

    It is low for the two usual moves: forward, which is up and to the right, and down and back to the left.
    """
    foot = BoxEdges(*foot_boxes.T[:, :, None])
    head = BoxEdges(*head_boxes.T[:, None])
    rise = foot.bottom - head.top
    is_forward = head.right > foot.right + MIN_FORWARD_STEP_COLUMNS
    is_forward &= head.top < foot.bottom + LEVEL_TOLERANCE_COLUMNS
    forward_costs = 1.5 * abs(head.left - foot.right) + 0.03 * rise
    horizontal_gaps = np.maximum(head.left - foot.right, foot.left - head.right).clip(0)
    backward_costs = 0.25 * horizontal_gaps + np.where(rise < LEVEL_TOLERANCE_COLUMNS, -0.8 * rise, 3 + 0.3 * rise)
    costs = np.where(is_forward, forward_costs, backward_costs)
    costs -= 0.3 * np.log(head_probabilities)
    return costs
