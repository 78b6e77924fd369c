"""Inference for gradient-boosted decision trees, in NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import Features, build_feature_table

MAX_TREE_EVALUATIONS_PER_BATCH = 30_000
"""Rows times trees. A batch of this size stays in the CPU cache."""


@dataclass(frozen=True)
class Forest:
    """Complete binary trees of one depth. The root is node 1, and node n has the children 2n and 2n + 1.

    `split_features`, `thresholds` and `leaf_values` have shape (trees, 2 ** depth). The first two are indexed by node,
    and the last by node minus 2 ** depth. `split_features` holds indices into `feature_names`.
    """

    feature_names: Array
    split_features: Array
    thresholds: Array
    leaf_values: Array

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], stage: str) -> Forest:
        """Return the forest that the arrays of a model file store under the prefix `stage`."""
        return cls(*(arrays[f"{stage}.{key}"] for key in ("names", "feature", "threshold", "leaf")))

    def to_arrays(self, stage: str) -> dict[str, Array]:
        return {
            f"{stage}.names": self.feature_names,
            f"{stage}.feature": self.split_features,
            f"{stage}.threshold": self.thresholds,
            f"{stage}.leaf": self.leaf_values,
        }

    def score_features(self, features: Features) -> Array:
        """Return the log odds of each row of `features`."""
        return self.score_table(build_feature_table(features, self.feature_names.tolist()))

    def score_table(self, table: Array) -> Array:
        """Return the log odds of each row of `table`, whose columns are in the order of `feature_names`."""
        batch_size = max(1, MAX_TREE_EVALUATIONS_PER_BATCH // max(1, len(self.leaf_values)))
        scores = [self._score_batch(table[start : start + batch_size]) for start in range(0, len(table), batch_size)]
        return np.concatenate([[], *scores])

    def _score_batch(self, table: Array) -> Array:
        tree_count, leaf_count = self.leaf_values.shape
        depth = leaf_count.bit_length() - 1
        row_offsets = np.arange(len(table))[:, None] * table.shape[1]
        tree_offsets = np.arange(tree_count) * leaf_count
        # `nodes` has shape (rows, trees) and indexes the flattened arrays. It starts at a child of each root.
        nodes = tree_offsets + 2 + (table[:, self.split_features[:, 1]] > self.thresholds[:, 1])
        for _ in range(depth - 1):
            goes_right = table.take(row_offsets + self.split_features.take(nodes)) > self.thresholds.take(nodes)
            nodes += nodes - tree_offsets + goes_right
        return self.leaf_values.take(nodes - leaf_count).sum(axis=1)
