"""Parse the network of a .traineddata file into a tree of layers with float weights."""

import math
from dataclasses import dataclass

import numpy as np

from broadsheet import limits
from broadsheet.geometry import Array
from broadsheet.ocr.traineddata.binary_reader import BinaryReader

PARALLEL_LAYER_KINDS = {"Parallel", "Replicated", "ParBidiLSTM", "DepParUDLSTM"}
CONTAINER_LAYER_KINDS = PARALLEL_LAYER_KINDS | {"Series", "RTLReversed", "TTBReversed", "XYTranspose"}
DENSE_LAYER_KINDS = {"Logistic", "Tanh", "Relu", "Linear", "Softmax", "SoftmaxNoCTC"}
DOWNSAMPLING_LAYER_KINDS = {"Maxpool", "Reconfig"}
LSTM_LAYER_KINDS = {"LSTM", "SummLSTM"}
LSTM_GATE_COUNT = 4

LEARNING_RATES_FLAG = 64
"""In a container's flags: a learning rate for each child follows the children."""
# These are flags of a weight matrix.
INT8_WEIGHTS_FLAG = 1
ADAM_STATE_FLAG = 4
DOUBLE_WEIGHTS_FLAG = 128

DEFAULT_LINE_HEIGHT_PIXELS = 48
MAX_NESTING_DEPTH = 32
MAX_WEIGHT_MAGNITUDE = 1e6
"""The weights of Tesseract's models stay below 100."""


@dataclass(frozen=True)
class Layer:
    """A layer, whose `kind` is Tesseract's type name and whose output has a depth of `outputs`.

    `sizes` is (height, depth) for the input layer, and (x, y) for a layer with a window. `weights` holds one matrix for
    a dense layer, and four for an LSTM: cell input, input gate, forget gate and output gate. Each has shape
    (outputs, inputs + 1), with the bias in the last column.
    """

    kind: str
    outputs: int
    sizes: tuple[int, ...] = ()
    weights: tuple[Array, ...] = ()
    children: tuple[Layer, ...] = ()

    def list_layers(self) -> list[Layer]:
        """Return this layer and its descendants in preorder."""
        return [self, *(layer for child in self.children for layer in child.list_layers())]


@dataclass(frozen=True)
class Network:
    """`blank` is the output code of the CTC blank."""

    root: Layer
    blank: int

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The input layer's (height, depth). A height of 0 means variable."""
        return next(layer.sizes for layer in self.root.list_layers() if layer.kind == "Input")

    @property
    def line_height(self) -> int:
        """The height of a line image, in pixels. A one-dimensional network takes each pixel column as its depth."""
        height, depth = self.input_shape
        return depth if height == 1 else height or DEFAULT_LINE_HEIGHT_PIXELS

    @property
    def stride(self) -> int:
        """The number of input pixels per output step."""
        return _compute_stride(self.root)


def parse_network(data: bytes) -> Network:
    """Raise ValueError if `data` is corrupt or has an unsupported layer."""
    reader = BinaryReader(data)
    with np.errstate(all="ignore"):  # Overflowing weights are rejected below.
        root = _parse_layer(reader, 0)
    reader.read_string()  # the VGSL specification
    blank = reader.read_integers("4i")[-1]
    layers = root.list_layers()
    if not 0 <= blank < root.outputs:
        raise ValueError(f"its blank code {blank} is not among its network's {root.outputs} outputs")
    if not any(layer.kind == "Input" for layer in layers):
        raise ValueError("its network has no Input layer")
    if not all(abs(matrix).max(initial=0) < MAX_WEIGHT_MAGNITUDE for layer in layers for matrix in layer.weights):
        raise ValueError(f"its weights are damaged: one is NaN or has a magnitude of {MAX_WEIGHT_MAGNITUDE:g} or more")
    return Network(root, blank)


def _compute_stride(layer: Layer, axis: int = 0) -> int:
    """`axis` is the index in `layer.sizes` of the axis that runs along the line."""
    if layer.kind in DOWNSAMPLING_LAYER_KINDS:
        return layer.sizes[axis]
    children = layer.children[:1] if layer.kind in PARALLEL_LAYER_KINDS else layer.children
    child_axis = 1 - axis if layer.kind == "XYTranspose" else axis
    return math.prod(_compute_stride(child, child_axis) for child in children)


def _parse_layer(reader: BinaryReader, nesting_depth: int) -> Layer:
    if nesting_depth > MAX_NESTING_DEPTH:
        raise ValueError(f"its network is nested more than {MAX_NESTING_DEPTH} layers deep")
    if reader.read_integer("b") != 0:
        raise ValueError("its network is damaged: a layer does not start with a type name")
    kind = reader.read_string()
    training_state, _, flags, inputs, outputs, _ = reader.read_integers("2b4i")
    has_optimizer_state = training_state == 1
    reader.read_string()  # the layer's name
    if kind in CONTAINER_LAYER_KINDS:
        return _parse_container(reader, kind, flags, nesting_depth)
    if kind == "Input":
        _, height, _, depth, _ = reader.read_integers("5i")
        return Layer(kind, outputs, (height, depth))
    if kind == "Convolve" or kind in DOWNSAMPLING_LAYER_KINDS:
        return Layer(kind, outputs, reader.read_integers("2i"))
    if kind in DENSE_LAYER_KINDS:
        return Layer(kind, outputs, weights=(_parse_weights(reader, has_optimizer_state),))
    # An LSTM with any other number of gate inputs is two-dimensional or has a built-in softmax.
    if kind in LSTM_LAYER_KINDS and reader.read_integer() == inputs + outputs:
        gates = tuple(_parse_weights(reader, has_optimizer_state) for _ in range(LSTM_GATE_COUNT))
        return Layer(kind, outputs, weights=gates)
    raise ValueError(f"its network has a kind of {kind[:30]!r} layer that is not supported")


def _parse_container(reader: BinaryReader, kind: str, flags: int, nesting_depth: int) -> Layer:
    child_count = reader.read_integer()
    limits.LAYERS.check(child_count)
    children = tuple(_parse_layer(reader, nesting_depth + 1) for _ in range(child_count))
    if flags & LEARNING_RATES_FLAG:
        reader.read_array("<f4", reader.read_integer())
    # Tesseract ignores a container's stored output count, which fine-tuning may leave stale.
    output_layers = children if kind in PARALLEL_LAYER_KINDS else children[-1:]
    return Layer(kind, sum(layer.outputs for layer in output_layers), children=children)


def _parse_weights(reader: BinaryReader, has_optimizer_state: bool) -> Array:
    """Return one float32 weight matrix, dequantized if it is stored as int8."""
    flags = reader.read_integer("B")
    float_dtype = "<f8" if flags & DOUBLE_WEIGHTS_FLAG else "<f4"
    if flags & INT8_WEIGHTS_FLAG:
        quantized = _read_matrix(reader, "i1")
        scale_count = reader.read_integer()
        if scale_count != len(quantized):
            raise ValueError(f"its weights are damaged: {scale_count} scales for {len(quantized)} rows")
        scales = reader.read_array(float_dtype, scale_count)
        return (quantized * scales[:, None]).astype(np.float32)
    weights = _read_matrix(reader, float_dtype)
    if has_optimizer_state:
        state_matrix_count = 2 if flags & ADAM_STATE_FLAG or not flags & DOUBLE_WEIGHTS_FLAG else 1
        for _ in range(state_matrix_count):
            _read_matrix(reader, float_dtype)
    return weights.astype(np.float32)


def _read_matrix(reader: BinaryReader, dtype: str) -> Array:
    row_count, column_count = reader.read_integers("2i")
    if min(row_count, column_count) < 0:
        raise ValueError(f"its weights are damaged: a matrix has shape ({row_count}, {column_count})")
    # A fill value precedes the elements.
    return reader.read_array(dtype, 1 + row_count * column_count)[1:].reshape(row_count, column_count)
