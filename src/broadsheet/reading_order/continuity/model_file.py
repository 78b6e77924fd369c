"""Read and write `order.npz`, the file that holds every learned parameter of ordering and linking.

Keys have the form `<stage>.<field>`. The stages are the forests `down`, `turn`, `article` and `join`, the logistic
model `run_on` of linking, and the perceptron `mlp`. Users' files hold these keys, so they must never change.
"""

import io
import zipfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from broadsheet import limits
from broadsheet.errors import wrap_input_errors
from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.model_validation import validate_model_arrays

ORDER_MODEL_SUFFIX = ".npz"
BUNDLED_ORDER_MODEL = Path(__file__).parents[2] / "weights" / f"order{ORDER_MODEL_SUFFIX}"
INVALID_MODEL_MESSAGE = "not a model made by `broadsheet train order` of this version"
MAX_ERROR_CHARACTERS = 100

type ModelArrays = dict[str, Array]


def load_order_model(path: Path) -> ModelArrays:
    """Return the arrays of the model, which are cached and must not be modified. Raises InputError if it is invalid."""
    with wrap_input_errors(path, INVALID_MODEL_MESSAGE):
        limits.MODEL_MEGABYTES.check(path.stat().st_size / 1e6)
        arrays = _deserialize_model(path.read_bytes())
        if path != BUNDLED_ORDER_MODEL:
            validate_model_arrays(arrays, load_order_model(BUNDLED_ORDER_MODEL))
        return arrays


def serialize_order_model(arrays: ModelArrays) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


@lru_cache(4)
def _deserialize_model(data: bytes) -> ModelArrays:
    """Raise ValueError unless `data` is an `.npz` archive whose uncompressed size is within the limit."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.MODEL_MEGABYTES.check(sum(member.file_size for member in archive.infolist()) / 1e6)
        with np.load(io.BytesIO(data), allow_pickle=False) as npz_file:
            return {key: np.asarray(array) for key, array in npz_file.items()}
    except Exception as error:  # The errors of zipfile, zlib and NumPy's parser have no other common base class.
        raise ValueError(str(error)[:MAX_ERROR_CHARACTERS]) from error
