"""L2-regularized logistic regression on a few features, by Newton's method."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.utils.arrays import apply_sigmoid

ITERATION_COUNT = 40
MAX_WEIGHT_STEP = 1


def fit_logistic(table: Array, labels: Array, prior_weights: Array, penalties: Array) -> Array:
    """Return one weight per column of `table`, shape (examples, features), for `labels` of 0 or 1.

    Each weight is pulled toward its value in `prior_weights`, with the strength that `penalties` gives it.
    """
    weights = np.zeros(len(prior_weights))
    for _ in range(ITERATION_COUNT):
        probabilities = apply_sigmoid(table @ weights)
        gradient = table.T @ (probabilities - labels) + penalties * (weights - prior_weights)
        hessian = (table.T * probabilities * (1 - probabilities)) @ table + np.diag(penalties)
        weights -= np.linalg.solve(hessian, gradient).clip(-MAX_WEIGHT_STEP, MAX_WEIGHT_STEP)
    return weights
