"""Serialize a network as an int8 `.traineddata` file, which Tesseract also reads."""

import struct
from collections.abc import Mapping

import numpy as np

from broadsheet.geometry import Array
from broadsheet.ocr.calibration import IDENTITY_CALIBRATION, Calibration, format_calibration
from broadsheet.ocr.traineddata.network import CONTAINER_LAYER_KINDS, DOUBLE_WEIGHTS_FLAG, INT8_WEIGHTS_FLAG, Layer
from broadsheet.ocr.traineddata.reader import (
    NETWORK_COMPONENT,
    RECODER_COMPONENT,
    UNICHARSET_COMPONENT,
    VERSION_COMPONENT,
)
from broadsheet.train.ocr.alphabet import Alphabet

COMPONENT_COUNT = VERSION_COMPONENT + 1
ABSENT_COMPONENT_OFFSET = -1
# Tesseract's training flags.
INTEGER_MODE_FLAG = 1
RECODER_FLAG = 64
# Tesseract expects its trainer's Adam beta, learning rate and momentum after the network.
TESSERACT_OPTIMIZER_SETTINGS = (0.999, 0.001, 0.5)


def serialize_traineddata(
    root_layer: Layer,
    alphabet: Alphabet,
    extra_components: Mapping[int, bytes],
    calibration: Calibration = IDENTITY_CALIBRATION,
) -> bytes:
    """Return the content of the file. `extra_components`, such as DAWGs, are keyed by component number."""
    components = {
        **extra_components,
        NETWORK_COMPONENT: _serialize_network(root_layer, alphabet.blank_code),
        UNICHARSET_COMPONENT: alphabet.serialize_unicharset(),
        RECODER_COMPONENT: alphabet.serialize_recoder(),
        VERSION_COMPONENT: f"4.00.00alpha:broadsheet{format_calibration(calibration)}".encode(),
    }
    header_format = f"<i{COMPONENT_COUNT}q"
    offsets = []
    position = struct.calcsize(header_format)
    for number in range(COMPONENT_COUNT):
        offsets.append(position if number in components else ABSENT_COMPONENT_OFFSET)
        position += len(components.get(number, b""))
    header = struct.pack(header_format, COMPONENT_COUNT, *offsets)
    return header + b"".join(components[number] for number in sorted(components))


def count_weights(root_layer: Layer) -> int:
    return sum(matrix.size for layer in root_layer.list_layers() for matrix in layer.weights)


def _serialize_network(root_layer: Layer, blank_code: int) -> bytes:
    height, depth = next(layer.sizes for layer in root_layer.list_layers() if layer.kind == "Input")
    spec = _serialize_string("")
    settings = struct.pack("<4i3f", INTEGER_MODE_FLAG | RECODER_FLAG, 0, 0, blank_code, *TESSERACT_OPTIMIZER_SETTINGS)
    return _serialize_layer(root_layer, height or depth) + spec + settings


def _serialize_layer(layer: Layer, input_count: int) -> bytes:
    sizes = struct.pack("<2b4i", 0, 0, 0, input_count, layer.outputs, count_weights(layer))
    # The kind is written twice: as the layer's type and as its name.
    header = b"\0" + _serialize_string(layer.kind) + sizes + _serialize_string(layer.kind)
    if layer.kind in CONTAINER_LAYER_KINDS:
        return header + _serialize_children(layer, input_count)
    if layer.kind == "Input":
        height, depth = layer.sizes
        return header + struct.pack("<5i", 1, height, 0, depth, 0)
    dimensions = (input_count + layer.outputs,) if layer.kind in ("LSTM", "SummLSTM") else layer.sizes
    return header + struct.pack(f"<{len(dimensions)}i", *dimensions) + b"".join(map(_serialize_matrix, layer.weights))


def _serialize_children(container: Layer, input_count: int) -> bytes:
    content = struct.pack("<i", len(container.children))
    for child in container.children:
        content += _serialize_layer(child, input_count)
        if container.kind == "Series":
            input_count = child.outputs
    return content


def _serialize_matrix(weights: Array) -> bytes:
    """Quantize `weights`, of shape (outputs, inputs + 1), to int8 with one float64 scale for each row."""
    scales = np.abs(weights).max(axis=1).clip(1e-12).astype("<f8") / 127
    quantized = np.rint(weights / scales[:, None]).astype(np.int8)
    header = struct.pack("<B2ib", INT8_WEIGHTS_FLAG | DOUBLE_WEIGHTS_FLAG, *weights.shape, 0)
    return b"".join([header, quantized.tobytes(), struct.pack("<i", len(scales)), scales.tobytes()])


def _serialize_string(text: str) -> bytes:
    return struct.pack("<i", len(text)) + text.encode()
