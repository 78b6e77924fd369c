"""The order `mlp`, after Quirós and Vidal: a multilayer perceptron predicts which of two boxes comes first."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Direction, Kind, Part
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.article_split import split_at_titles
from broadsheet.utils.arrays import apply_sigmoid

LAYER_COUNT = 3


class MlpOrderer:
    def __init__(self, model: ModelArrays) -> None:
        self._layers = [(model[f"mlp.weight{index}"], model[f"mlp.bias{index}"]) for index in range(LAYER_COUNT)]

    def __call__(self, layout: Layout, direction: Direction) -> tuple[Part, ...]:
        if not layout.regions:
            return ()
        region_arrays = RegionArrays.from_layout(layout, direction)
        features = compute_box_features(region_arrays)
        pair_batches = (concatenate_pair_features(np.broadcast_to(row, features.shape), features) for row in features)
        precedence = np.array([self._predict_precedence(batch) for batch in pair_batches])
        # The mean of both directions makes the probabilities of A before B and of B before A sum to 1.
        order = decode_greedily((precedence + 1 - precedence.T) / 2)
        return split_at_titles(region_arrays.get_regions(order))

    def _predict_precedence(self, pair_features: Array) -> Array:
        activations = pair_features
        for weight, bias in self._layers[:-1]:
            activations = np.maximum(activations @ weight.T + bias, 0)
        weight, bias = self._layers[-1]
        return apply_sigmoid(activations @ weight[0] + bias[0])


def compute_box_features(region_arrays: RegionArrays) -> Array:
    """Return a row per region: its edges, center and area as fractions of the page, then its one-hot kind."""
    boxes = region_arrays.boxes
    origin = boxes[:, :2].min(axis=0)
    page_size = np.ptp(boxes.reshape(-1, 2), axis=0).clip(1e-3)
    top_left = (boxes[:, :2] - origin) / page_size
    bottom_right = (boxes[:, 2:] - origin) / page_size
    centers = (top_left + bottom_right) / 2
    areas = (bottom_right - top_left).prod(axis=1)[:, None]
    kinds = np.array([region_arrays.has_kind(kind) for kind in Kind]).T
    return np.hstack([top_left, bottom_right, centers, areas, kinds]).astype(np.float32)


def concatenate_pair_features(first: Array, second: Array) -> Array:
    return np.hstack([first, second])


def decode_greedily(precedence: Array) -> list[int]:
    """Repeatedly take the box that is most likely to precede all the remaining ones.

    `precedence[i, j]` is the probability that box i precedes box j.
    """
    log_probabilities = np.log(precedence.clip(1e-9).astype(float))
    scores = log_probabilities.sum(axis=1)
    order = []
    for _ in precedence:
        index = int(scores.argmax())
        order.append(index)
        scores -= log_probabilities[:, index]
        scores[index] = -np.inf
    return order
