"""Run a YOLO model from its ONNX export, with the same preprocessing and postprocessing as the upstream predictor."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.errors import InputError
from broadsheet.geometry import Array
from broadsheet.utils.onnx_session import format_provenance, open_session

# The settings of the upstream predictors, of which Ultralytics' now suppresses at an IoU of 0.5.
MIN_DETECTION_CONFIDENCE = 0.25
NMS_IOU_THRESHOLD = 0.7
PADDING_INTENSITY = 114
DEFAULT_STRIDE_PIXELS = 32

MIN_INPUT_SIDE_PIXELS = 128
"""An end-to-end head fails on a narrower input, which has fewer anchors than the boxes that the head must return."""
EXPORT_HINT = "export it with: broadsheet train export WEIGHTS.pt"


class Detections(NamedTuple):
    """Detections by descending confidence. `boxes` has shape (n, 4), and `classes` holds the model's class ids."""

    boxes: Array
    confidences: Array
    classes: Array


@dataclass(frozen=True)
class YoloMetadata:
    """The properties that YOLO exporters store in an ONNX file. `input_size` is (width, height) in pixels."""

    names: dict[int, str]
    input_size: tuple[int, int]
    stride: int

    @classmethod
    def from_properties(cls, path: Path, properties: dict[str, str]) -> YoloMetadata:
        """Parse the ONNX metadata of the file `path`. Raise `InputError` unless it describes a YOLO box detector."""
        task = properties.get("task", "detect")
        if task != "detect":
            raise InputError(path, f"these weights are for the task {task!r}: use weights that detect boxes")
        architecture = properties.get("head", "") + properties.get("description", "").partition(" trained")[0]
        if "rtdetr" in architecture.lower():
            raise InputError(path, "these are RT-DETR weights: use YOLO11 or DocLayout-YOLO")
        try:
            raw_names = dict(ast.literal_eval(properties["names"]))
            names = {int(class_id): str(name) for class_id, name in raw_names.items()}
            height, width = ast.literal_eval(properties["imgsz"])
            return cls(names, (width, height), int(properties.get("stride", DEFAULT_STRIDE_PIXELS)))
        except (KeyError, ValueError, TypeError, SyntaxError) as error:
            raise InputError(path, f"its metadata has no valid `names` and `imgsz`: {EXPORT_HINT}") from error


class YoloModel:
    """A callable that detects boxes in a grayscale image."""

    def __init__(self, path: Path, threads: int = 1, device: str = "cpu") -> None:
        try:
            graph = path.read_bytes()
            self._session = open_session(graph, threads, device)
        except Exception as error:  # ONNX Runtime's exceptions have no common base class.
            raise InputError(path, f"not an ONNX model that can be run: {error}") from error
        self._path = path
        self._input = self._session.get_inputs()[0]
        self.metadata = YoloMetadata.from_properties(path, self._session.get_modelmeta().custom_metadata_map)
        self.provenance = format_provenance(path, graph)

    def __call__(self, gray: Array) -> Detections:
        """Return the detections in the pixel coordinates of `gray`, which has shape (height, width)."""
        image_size = np.array(gray.shape[::-1])
        scaled_size = np.rint(image_size * min(self.metadata.input_size / image_size)).clip(1).astype(int)
        padding = self._compute_padding(scaled_size)
        left, top = padding // 2
        right, bottom = padding - padding // 2
        scaled = cv2.resize(gray, scaled_size.tolist())
        letterboxed = np.pad(scaled, ((top, bottom), (left, right)), constant_values=PADDING_INTENSITY)
        detections = self._decode_output(self._run_network(letterboxed))
        corners = (detections.boxes.reshape(-1, 2, 2) - np.array([left, top])) * image_size / scaled_size
        return detections._replace(boxes=corners.clip(0, image_size).reshape(-1, 4))

    def _compute_padding(self, scaled_size: Array) -> Array:
        """Return the total horizontal and vertical padding. A dynamic input is padded only to a stride multiple."""
        padding = self.metadata.input_size - scaled_size
        has_fixed_size = isinstance(self._input.shape[-1], int)
        if has_fixed_size:
            return padding
        return np.maximum(padding % self.metadata.stride, np.minimum(padding, MIN_INPUT_SIDE_PIXELS - scaled_size))

    def _run_network(self, image: Array) -> Array:
        # A model may have been exported with a fixed batch size, with one channel, or in half precision.
        batch_size, channel_count = (size if isinstance(size, int) else 1 for size in self._input.shape[:2])
        dtype = np.float16 if "float16" in self._input.type else np.float32
        batch = np.tile((image / np.float32(255)).astype(dtype), (batch_size, channel_count, 1, 1))
        return self._session.run(None, {self._input.name: batch})[0][0].astype(np.float32)

    def _decode_output(self, output: Array) -> Detections:
        if output.ndim == 2 and output.shape[1] == 6:
            return _decode_end_to_end_output(output)
        if output.ndim == 2 and len(output) == 4 + len(self.metadata.names):
            return _decode_raw_output(output)
        raise InputError(self._path, f"its output shape {output.shape} is not that of a YOLO detector: {EXPORT_HINT}")


def _decode_end_to_end_output(output: Array) -> Detections:
    """`output` has shape (boxes, 6): left, top, right, bottom, confidence and class id."""
    rows = output[output[:, 4] > MIN_DETECTION_CONFIDENCE]
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))


def _decode_raw_output(output: Array) -> Detections:
    """Apply non-maximum suppression to `output`, of shape (4 + classes, anchors): center, size and class scores."""
    anchors = output[:, output[4:].max(axis=0) > MIN_DETECTION_CONFIDENCE].T
    sizes = anchors[:, 2:4]
    top_lefts = anchors[:, :2] - sizes / 2
    confidences = anchors[:, 4:].max(axis=1)
    class_ids = anchors[:, 4:].argmax(axis=1)
    rectangles = np.hstack([top_lefts, sizes]).tolist()
    indices = list(cv2.dnn.NMSBoxesBatched(rectangles, confidences.tolist(), class_ids.tolist(), 0, NMS_IOU_THRESHOLD))
    boxes = np.hstack([top_lefts, top_lefts + sizes])
    return Detections(boxes[indices], confidences[indices], class_ids[indices])
