"""Provide the NumPy routines that several stages share.

A `group_ids` array, shape (n,), assigns each of n values to one of g groups. The ids run from 0 to g - 1, and no group
is empty.
"""

import numpy as np

from broadsheet.geometry import Array

PARABOLA_RIDGE_PENALTIES = (0, 0.3, 3)
"""The regularization of the constant, linear and quadratic coefficients."""


def apply_sigmoid(log_odds: Array) -> Array:
    # Unlike exp, tanh cannot overflow.
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def label_connected_components(node_count: int, first_nodes: Array, second_nodes: Array) -> Array:
    """Return the lowest node in each node's component. Edge i joins `first_nodes[i]` and `second_nodes[i]`."""
    roots = np.arange(node_count)
    while (roots[first_nodes] != roots[second_nodes]).any():
        first_roots = roots[first_nodes]
        second_roots = roots[second_nodes]
        np.minimum.at(roots, np.maximum(first_roots, second_roots), np.minimum(first_roots, second_roots))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots


def compute_group_quantiles(values: Array, group_ids: Array, fraction: float) -> Array:
    """Return each group's nearest-rank quantile, shape (g,). `fraction` is from 0 to 1."""
    counts = np.bincount(group_ids)
    group_starts = np.cumsum(counts) - counts
    ranks = np.rint(fraction * (counts - 1)).astype(int)
    return values[np.lexsort((values, group_ids))[group_starts + ranks]]


def compute_group_boxes(boxes: Array, group_ids: Array) -> Array:
    """Return each group's bounding box, shape (g, 4). `boxes` has shape (n, 4)."""
    order = np.argsort(group_ids, kind="stable")
    group_starts = np.flatnonzero(np.diff(group_ids[order], prepend=-1))
    top_left = np.minimum.reduceat(boxes[order, :2], group_starts)
    bottom_right = np.maximum.reduceat(boxes[order, 2:], group_starts)
    return np.hstack([top_left, bottom_right])


def fit_group_parabolas(x: Array, y: Array, weights: Array, group_ids: Array) -> Array:
    """Return the constant, linear and quadratic coefficients of each group's least-squares parabola, shape (g, 3).

    With `x` in units of ten letters and a weight of 1 per letter, the regularization keeps a short text line level and
    straight.
    """
    moments = np.array([np.bincount(group_ids, term) for term in np.cumprod([weights, x, x, x, x], axis=0)]).T
    targets = np.array([np.bincount(group_ids, term) for term in np.cumprod([weights * y, x, x], axis=0)]).T
    normal_matrices = moments[:, np.add.outer(range(3), range(3))] + np.diag(PARABOLA_RIDGE_PENALTIES)
    return np.linalg.solve(normal_matrices, targets[:, :, None])[:, :, 0]
