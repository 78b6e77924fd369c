"""The representation of features: named columns, and the table that a model takes.

Feature names are stored in every `order.npz`, including those that users have trained. A name must never change, nor
the meaning of its values.
"""

import numpy as np

from broadsheet.geometry import Array

type Features = dict[str, Array]
"""Maps a feature's name to an array with one value per region, or per pair of regions."""

UNKNOWN = -9.0
"""The value of a feature that cannot be measured, as on a page with no text, lines or separators."""


def select_rows(features: Features, indices: Array, name_prefix: str = "") -> Features:
    return {name_prefix + name: values[indices] for name, values in features.items()}


def build_feature_table(features: Features, names: list[str]) -> Array:
    """Return a float32 table of shape (rows, len(names)), with `UNKNOWN` in place of NaN."""
    table = np.array([features[name] for name in names], np.float32).T.copy()
    table[np.isnan(table)] = UNKNOWN
    return table
