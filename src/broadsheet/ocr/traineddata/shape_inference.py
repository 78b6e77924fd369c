"""Infer the tensor shapes of a parsed network, to reject an inconsistent or oversized one before its graph is built."""

from functools import reduce
from typing import NamedTuple

from broadsheet import limits
from broadsheet.ocr.traineddata.network import (
    CONTAINER_LAYER_KINDS,
    DENSE_LAYER_KINDS,
    PARALLEL_LAYER_KINDS,
    Layer,
    Network,
)

MIN_LINE_HEIGHT_PIXELS = 5
MAX_INPUT_CHANNELS = 4


class Shape(NamedTuple):
    """One step along the line spans `stride` input pixels, and has `rows` cells of `depth` values."""

    rows: int
    depth: int
    stride: int = 1
    is_transposed: bool = False

    def transpose_axes(self) -> Shape:
        return self._replace(is_transposed=not self.is_transposed)


def validate_shapes(network: Network) -> None:
    """Raise ValueError if the layers' shapes are inconsistent or exceed a limit."""
    layers = network.root.list_layers()
    limits.LAYERS.check(len(layers))
    limits.LINE_HEIGHT.check(network.line_height)
    height, depth = network.input_shape
    is_one_dimensional = height == 1
    _require_valid_shape(network.line_height >= MIN_LINE_HEIGHT_PIXELS, "Input")
    _require_valid_shape(is_one_dimensional or 1 <= depth <= MAX_INPUT_CHANNELS, "Input")
    input_shape = Shape(1 if is_one_dimensional else network.line_height, depth)
    output_shape = _infer_output_shape(input_shape, network.root)
    last_layer = layers[-1]
    is_softmax_output = last_layer.kind.startswith("Softmax") and last_layer.outputs == output_shape.depth
    _require_valid_shape(output_shape.rows == 1 and is_softmax_output, "last")


def _infer_output_shape(input_shape: Shape, layer: Layer) -> Shape:
    if layer.kind in CONTAINER_LAYER_KINDS:
        shape = _infer_container_shape(input_shape, layer)
    elif layer.weights:
        shape = _infer_weighted_shape(input_shape, layer)
    elif layer.kind == "Input":
        shape = input_shape
    else:
        shape = _infer_window_shape(input_shape, layer)
    _require_valid_shape(shape.rows > 0 and shape.depth == layer.outputs > 0, layer.kind)
    limits.STRIDE.check(shape.stride)
    limits.LAYER_VALUES.check(shape.rows * shape.depth / shape.stride)
    return shape


def _infer_container_shape(shape: Shape, layer: Layer) -> Shape:
    if layer.kind == "Series":
        return reduce(_infer_output_shape, layer.children, shape)
    if layer.kind in PARALLEL_LAYER_KINDS:
        branch_shapes = [_infer_output_shape(shape, child) for child in layer.children]
        _require_valid_shape(len({branch._replace(depth=0) for branch in branch_shapes}) == 1, layer.kind)
        return branch_shapes[0]._replace(depth=sum(branch.depth for branch in branch_shapes))
    _require_valid_shape(len(layer.children) == 1, layer.kind)
    if layer.kind == "XYTranspose":
        return _infer_output_shape(shape.transpose_axes(), layer.children[0]).transpose_axes()
    return _infer_output_shape(shape, layer.children[0])


def _infer_weighted_shape(shape: Shape, layer: Layer) -> Shape:
    recurrent_inputs = 0 if layer.kind in DENSE_LAYER_KINDS else layer.outputs
    expected_matrix_shape = (layer.outputs, shape.depth + recurrent_inputs + 1)
    _require_valid_shape(all(matrix.shape == expected_matrix_shape for matrix in layer.weights), layer.kind)
    if layer.kind != "SummLSTM":
        return shape._replace(depth=layer.outputs)
    # Along the line, a summarizing LSTM would reduce all the text to one step.
    _require_valid_shape(shape.is_transposed, layer.kind)
    return shape._replace(rows=1, depth=layer.outputs)


def _infer_window_shape(shape: Shape, layer: Layer) -> Shape:
    width, height = layer.sizes[::-1] if shape.is_transposed else layer.sizes
    limits.WINDOW_VALUES.check(layer.outputs)
    if layer.kind == "Convolve":  # Its sizes are radii.
        _require_valid_shape(min(width, height) >= 0, layer.kind)
        return shape._replace(depth=shape.depth * (2 * width + 1) * (2 * height + 1))
    _require_valid_shape(min(width, height) > 0, layer.kind)
    depth = shape.depth * width * height if layer.kind == "Reconfig" else shape.depth
    return shape._replace(rows=shape.rows // height, depth=depth, stride=shape.stride * width)


def _require_valid_shape(is_valid: bool, layer_name: str) -> None:
    if not is_valid:
        raise ValueError(f"the shape of its {layer_name} layer does not fit the rest of its network")
