"""Load the .pt weights of the YOLO backends, and convert them to ONNX."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from broadsheet.errors import InputError, UsageError
from broadsheet.layout.yolo.inference import MIN_INPUT_SIDE_PIXELS
from broadsheet.train.yolo.backends import get_yolo_backend
from broadsheet.utils.paths import write_atomically

MAX_DETECTIONS = 1000
ANCHORS_PER_PIXEL = 1 / 8**2 + 1 / 16**2 + 1 / 32**2
"""A detector has one anchor per cell at each of the strides 8, 16 and 32."""


def convert_yolo_weights(architecture: str, weights_path: Path, output_path: Path | None) -> Path:
    """Write the weights as a new ONNX file, by default beside `weights_path`, and return its path."""
    get_yolo_backend(architecture).check_installed()
    output_path = output_path or weights_path.with_suffix(".onnx")
    if output_path.suffix.lower() != ".onnx" or output_path.exists():
        raise UsageError(f"Cannot write {output_path}: --out must be the path of a new .onnx file.")
    write_atomically(output_path, export_yolo_to_onnx(architecture, weights_path))
    return output_path


def load_yolo_weights(architecture: str, path: Path) -> Any:
    """Return the backend's model object, after checking that `path` holds a detector of `architecture`."""
    # A backend would download a missing file if it recognized the name.
    if not path.is_file() or path.suffix != ".pt":
        raise InputError(path, f"no such .pt file: download or train weights for {architecture}, and pass their path")
    backend = get_yolo_backend(architecture)
    model_class = backend.import_attribute(backend.model_class_name)
    try:
        model = model_class(str(path.absolute()))
    except Exception as error:  # Unpickling can raise any exception.
        raise InputError(path, f"not weights for {architecture} ({error!r})") from error
    if not type(model.model).__module__.startswith(backend.package):
        raise InputError(path, f"not weights for {architecture}: choose the other --arch")
    if model.task != "detect":
        raise InputError(path, f"these weights are for the task {model.task!r}: use weights for the task 'detect'")
    return model


def export_yolo_to_onnx(architecture: str, weights_path: Path) -> bytes:
    """Return an ONNX file from the backend's exporter, for any aspect ratio, at the image size of training."""
    import torch  # The module must be importable without PyTorch, to report a missing extra.

    model = load_yolo_weights(architecture, weights_path)
    image_size = int(np.max(model.model.args["imgsz"]))
    min_anchor_count = int(ANCHORS_PER_PIXEL * image_size * min(image_size, MIN_INPUT_SIDE_PIXELS))
    max_detections = min(MAX_DETECTIONS, min_anchor_count)
    # DocLayout-YOLO requires PyTorch's TorchScript-based exporter.
    torchscript_export = partial(torch.onnx.export, dynamo=False)
    with tempfile.TemporaryDirectory() as directory, patch("torch.onnx.export", torchscript_export):
        model.model.pt_path = str(Path(directory, "model.pt"))  # The exporter writes its output beside this path.
        with warnings.catch_warnings(action="ignore"):
            onnx_path = model.export(format="onnx", dynamic=True, simplify=False, opset=17, max_det=max_detections)
        return Path(onnx_path).read_bytes()
