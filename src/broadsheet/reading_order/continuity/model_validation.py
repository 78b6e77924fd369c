"""Validate the arrays of an order model, which may be corrupt or come from another program."""

from collections.abc import Mapping

import numpy as np

from broadsheet.geometry import Array

MAX_PARAMETER_MAGNITUDE = 1e6


def validate_model_arrays(arrays: Mapping[str, Array], reference_arrays: Mapping[str, Array]) -> None:
    """Raise ValueError unless `arrays` has every key of `reference_arrays`, with consistent types and shapes."""
    for key, reference in reference_arrays.items():
        if key not in arrays or not _is_valid_array(key, arrays, reference):
            raise ValueError(f"the array {key} is missing or invalid")


def _is_valid_array(key: str, arrays: Mapping[str, Array], reference: Array) -> bool:
    array = arrays[key]
    if array.dtype.kind != reference.dtype.kind or array.ndim != reference.ndim:
        return False
    stage, _, field = key.partition(".")
    feature_names = arrays.get(f"{stage}.names", np.zeros(0))
    leaf_values = arrays.get(f"{stage}.leaf", np.zeros(0))
    match field:
        case "names":
            # `LearnedOrderer.from_file` checks the feature names of a forest, by ordering a test page.
            is_forest = leaf_values.size > 0
            return is_forest or set(array.tolist()) <= set(reference.tolist())
        case "threshold":
            return array.shape == leaf_values.shape
        case "feature":
            return array.shape == leaf_values.shape and bool(((array >= 0) & (array < feature_names.size)).all())
        case "leaf":
            leaf_count = array.shape[1]
            has_valid_shape = leaf_count > 1 and leaf_count.bit_count() == 1
        case "weights":
            has_valid_shape = array.shape == feature_names.shape
        case _:
            has_valid_shape = array.shape == reference.shape
    return has_valid_shape and bool((abs(array) < MAX_PARAMETER_MAGNITUDE).all())
