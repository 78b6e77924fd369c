"""Train boosted trees with LightGBM, and convert them to a `Forest`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import Features, build_feature_table
from broadsheet.reading_order.continuity.gbdt import Forest
from broadsheet.utils.arrays import apply_sigmoid

type LightGbmNode = dict[str, Any]

INCREASING_FEATURES = (
    "sorted_next",
    "fit",
    "likeness",
    "stack_likeness",
    "section_likeness",
    "same_zone",
    "downward",
    "follows",
    "runs_on",
    "foot_and_head",
)
DECREASING_FEATURES = (
    "rule_length",
    "rule_share",
    "text_between",
    "text_skipped",
    "text_under_a",
    "text_over_b",
    "size_change",
)
MONOTONE_CONSTRAINTS = dict.fromkeys(INCREASING_FEATURES, 1) | dict.fromkeys(DECREASING_FEATURES, -1)
"""These features can only raise, or only lower, the probability of a join. That prevents overfitting one newspaper."""
LIGHTGBM_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 40,
    "min_data_in_leaf": 20,
    "feature_fraction": 0.3,
    "lambda_l2": 5,
    "max_bin": 63,
    "use_missing": False,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
MIN_FINE_TUNING_PAIRS = 20
MIN_FINE_TUNING_PAIRS_PER_LEAF = 5
MIN_HESSIAN = 0.05


@dataclass(frozen=True)
class PairDataset:
    """The examples for one forest. `table` has shape (pairs, len(feature_names)), and `labels` are 0 or 1.

    `prior_log_odds` are added to the forest's output at inference, so fine-tuning must compensate for them.
    """

    feature_names: list[str]
    table: Array
    labels: Array
    weights: Array
    prior_log_odds: Array

    @classmethod
    def from_features(cls, features: Features, labels: Array, weights: Array, prior_log_odds: Array) -> PairDataset:
        """Return the dataset of the pairs whose weight is positive."""
        feature_names = list(features)
        is_included = weights > 0
        return cls(
            feature_names,
            build_feature_table(features, feature_names)[is_included],
            labels[is_included],
            weights[is_included],
            np.broadcast_to(prior_log_odds, len(labels))[is_included],
        )

    @classmethod
    def concatenate(cls, datasets: Sequence[PairDataset]) -> PairDataset:
        return cls(
            datasets[0].feature_names,
            np.concatenate([dataset.table for dataset in datasets]),
            np.concatenate([dataset.labels for dataset in datasets]),
            np.concatenate([dataset.weights for dataset in datasets]),
            np.concatenate([dataset.prior_log_odds for dataset in datasets]),
        )

    @property
    def pair_count(self) -> int:
        return len(self.labels)


def train_forest(
    dataset: PairDataset, tree_count: int, depth: int, base_forest: Forest | None, seed: int, thread_count: int
) -> Forest:
    """Return the trees of `base_forest`, if any, followed by up to `tree_count` new trees that correct them."""
    if base_forest and dataset.pair_count < MIN_FINE_TUNING_PAIRS:
        return base_forest
    parameters = LIGHTGBM_PARAMETERS | {
        "max_depth": depth,
        "seed": seed,
        "num_threads": thread_count,
        "monotone_constraints": [MONOTONE_CONSTRAINTS.get(name, 0) for name in dataset.feature_names],
    }
    initial_scores = None
    if base_forest:
        initial_scores = base_forest.score_table(dataset.table) + dataset.prior_log_odds
        parameters["min_data_in_leaf"] = MIN_FINE_TUNING_PAIRS_PER_LEAF
        parameters["objective"] = partial(_compute_loss_derivatives, dataset)
    training_data = lightgbm.Dataset(dataset.table, dataset.labels, weight=dataset.weights, init_score=initial_scores)
    booster = lightgbm.train(parameters, training_data, tree_count)
    roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    forest = _convert_trees(roots, depth, dataset.feature_names)
    if not base_forest:
        return forest
    return Forest(
        forest.feature_names,
        np.vstack([base_forest.split_features, forest.split_features]),
        np.vstack([base_forest.thresholds, forest.thresholds]),
        np.vstack([base_forest.leaf_values, forest.leaf_values]),
    )


def _convert_trees(roots: Sequence[LightGbmNode], depth: int, feature_names: list[str]) -> Forest:
    """Pad LightGBM's trees to complete binary trees of `depth`."""
    leaf_count = 1 << depth
    shape = (len(roots), leaf_count)
    split_features = np.zeros(shape, np.int16)
    thresholds = np.full(shape, np.inf, np.float32)
    leaf_values = np.zeros(shape, np.float32)

    def write_node(tree_index: int, node: LightGbmNode, node_index: int) -> None:
        if node_index >= leaf_count:
            leaf_values[tree_index, node_index - leaf_count] = node["leaf_value"]
        elif "leaf_value" in node:
            # The threshold of this node stays infinite, so every row goes to its left child.
            write_node(tree_index, node, 2 * node_index)
        else:
            split_features[tree_index, node_index] = node["split_feature"]
            thresholds[tree_index, node_index] = node["threshold"]
            write_node(tree_index, node["left_child"], 2 * node_index)
            write_node(tree_index, node["right_child"], 2 * node_index + 1)

    for tree_index, root in enumerate(roots):
        write_node(tree_index, root, 1)
    return Forest(np.array(feature_names), split_features, thresholds, leaf_values)


def _compute_loss_derivatives(dataset: PairDataset, log_odds: Array, _: object) -> tuple[Array, Array]:
    """Return the gradient and the Hessian of the log loss, with a lower bound on the Hessian.

    LightGBM counts examples by their Hessian. Without the bound, it would ignore those on which the base forest is
    confident, even where it is wrong.
    """
    probabilities = apply_sigmoid(log_odds)
    gradient = dataset.weights * (probabilities - dataset.labels)
    hessian = dataset.weights * np.maximum(probabilities * (1 - probabilities), MIN_HESSIAN)
    return gradient, hessian
