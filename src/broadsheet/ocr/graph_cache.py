"""Open the ONNX session of a language file, and cache its compiled graph on disk."""

import hashlib
import logging
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from broadsheet.errors import InputError, OutputError
from broadsheet.ocr.traineddata.reader import TrainedData
from broadsheet.utils.onnx_session import Session, WeightDtype, open_session
from broadsheet.utils.paths import get_cache_directory, write_atomically

logger = logging.getLogger(__name__)

BUILDER_SOURCE_PATHS = tuple(Path(__file__).with_name(name) for name in ("onnx_graph.py", "onnx_builder.py"))
"""The cache key covers these files, so that a change to how graphs are built invalidates the cache."""
CPU_FEATURE_ID_COUNT = 64


def open_network_session(traineddata: TrainedData, cache_graph: bool, device: str) -> Session:
    """Return a session for the network. A graph that had to be built is written to the cache if `cache_graph`."""
    weight_dtype = _select_weight_dtype(device)
    cache_path = _compute_cache_path(traineddata, weight_dtype)
    try:
        return open_session(cache_path.read_bytes(), device=device)
    except Exception as error:  # The file is absent or corrupt; ONNX Runtime's errors share no base class.
        logger.debug("Building the graph of %s, as the cache has none: %s", traineddata.path, error)
    from broadsheet.ocr.onnx_graph import build_graph  # Importing onnx takes longer than the rest of start-up.

    try:
        graph = build_graph(traineddata.network, weight_dtype)
        session = open_session(graph, device=device)
    except Exception as error:
        raise InputError(traineddata.path, f"not a usable language file: its layers do not fit ({error})") from error
    if cache_graph:
        try:
            write_atomically(cache_path, graph)
        except OutputError:  # A read-only cache directory costs only time.
            logger.debug("Cannot cache the graph at %s", cache_path, exc_info=True)
    return session


def _compute_cache_path(traineddata: TrainedData, weight_dtype: WeightDtype) -> Path:
    digest = hashlib.sha256(f"{traineddata.sha256} {weight_dtype} {onnxruntime.__version__}".encode())
    for source_path in BUILDER_SOURCE_PATHS:
        digest.update(source_path.read_bytes())
    return get_cache_directory() / "graphs" / f"{digest.hexdigest()[:32]}.onnx"


def _select_weight_dtype(device: str) -> WeightDtype:
    """Return the fastest type that `device` computes correctly. A GPU has no integer LSTM."""
    if device == "cuda":
        return np.float32
    return np.int8 if _has_exact_int8() else np.uint8


@cache
def _has_exact_int8() -> bool:
    """On x86 without VNNI, ONNX Runtime sums the products of signed weights in 16 bits, which overflows."""
    feature_ids = filter(cv2.checkHardwareSupport, range(CPU_FEATURE_ID_COUNT))
    features = set(map(cv2.getHardwareFeatureName, feature_ids))
    return "AVX512VNNI" in features or "SSE2" not in features
