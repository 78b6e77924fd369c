"""Convert a parsed Tesseract network to an ONNX graph.

The graph's inputs are `lines`, shape (batch, 1, height, width), and their `widths` before padding, in pixels. Its
output is probabilities, shape (batch, steps, codes).
"""

from dataclasses import dataclass, replace

import numpy as np
from onnx import TensorProto, helper

from broadsheet.geometry import Array
from broadsheet.ocr.onnx_builder import CONTRIB_DOMAIN, GraphBuilder
from broadsheet.ocr.traineddata.network import (
    DENSE_LAYER_KINDS,
    DOWNSAMPLING_LAYER_KINDS,
    LSTM_LAYER_KINDS,
    PARALLEL_LAYER_KINDS,
    Layer,
    Network,
)
from broadsheet.utils.onnx_session import WeightDtype

ACTIVATION_OPERATORS = {"Logistic": "Sigmoid", "Tanh": "Tanh", "Relu": "Relu"}
GATE_ACTIVATIONS = ("Tanh", "Sigmoid", "Sigmoid", "Sigmoid")
SWAP_XY = str.maketrans("xy", "yx")
MAX_UNROLLED_STEPS = 24


@dataclass(frozen=True)
class Tensor:
    """A value in the graph.

    `axes` gives its memory layout with the letters n (batch), c (channel), y and x, so that it is transposed only on
    demand. `line_axis` is whichever of x and y runs along the text line, and `lengths` names the value that holds each
    line's unpadded size on that axis. `row_count` is the size of the other spatial axis.
    """

    name: str
    axes: str
    row_count: int
    line_axis: str = "x"
    lengths: str = "widths"

    def swap_axes(self) -> Tensor:
        """Exchange the labels x and y, which moves no data."""
        return replace(self, axes=self.axes.translate(SWAP_XY), line_axis=self.line_axis.translate(SWAP_XY))

    def replace_value(self, name: str, axes: str) -> Tensor:
        return replace(self, name=name, axes=axes)


def build_graph(network: Network, weight_dtype: WeightDtype) -> bytes:
    """Return the serialized ONNX model, with its dense and LSTM weights stored as `weight_dtype`."""
    builder = _NetworkBuilder(weight_dtype)
    height, depth = network.input_shape
    if height == 1:
        tensor = Tensor("lines", "nycx", 1)
    else:
        tensor = Tensor("lines", "ncyx", network.line_height)
        if depth > 1:
            tensor = replace(tensor, name=builder.add_node("Concat", *["lines"] * depth, axis=1))
    probabilities = builder.add_transpose(builder.add_layer(network.root, tensor), "nxyc")
    output = builder.add_node("Reshape", probabilities, np.array([0, 0, -1]))
    inputs = [
        helper.make_tensor_value_info("lines", TensorProto.FLOAT, ["n", 1, network.line_height, "x"]),
        helper.make_tensor_value_info("widths", TensorProto.INT64, ["n"]),
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
    graph = helper.make_graph(builder.nodes, "recognizer", inputs, outputs, builder.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


class _NetworkBuilder(GraphBuilder):
    """Adds the ONNX nodes for each kind of Tesseract layer."""

    def add_transpose(self, tensor: Tensor, axes: str) -> str:
        if tensor.axes == axes:
            return tensor.name
        return self.add_node("Transpose", tensor.name, perm=[tensor.axes.index(axis) for axis in axes])

    def add_layer(self, layer: Layer, tensor: Tensor) -> Tensor:
        match layer.kind:
            case "Series":
                return self._add_series(_flatten_series(layer), tensor)
            case kind if kind in PARALLEL_LAYER_KINDS:
                branches = [self.add_layer(child, tensor) for child in layer.children]
                branch_names = [self.add_transpose(branch, "xync") for branch in branches]
                return branches[0].replace_value(self.add_node("Concat", *branch_names, axis=3), "xync")
            case "XYTranspose":
                return self.add_layer(layer.children[0], tensor.swap_axes()).swap_axes()
            case "RTLReversed" | "TTBReversed":
                axis = "x" if layer.kind == "RTLReversed" else "y"
                reversed_output = self.add_layer(layer.children[0], self._add_reversal(tensor, axis))
                return self._add_reversal(reversed_output, axis)
            case "SummLSTM" if self._is_unrolling_faster(tensor):
                return self._add_unrolled_summary(layer, tensor)
            case kind if kind in LSTM_LAYER_KINDS:
                return self._add_lstm_layer(layer, tensor)
            case kind if kind in DENSE_LAYER_KINDS:
                return self._add_activation(layer, self._add_dense(layer, tensor))
            case kind if kind in DOWNSAMPLING_LAYER_KINDS:
                return self._add_downsampling(layer, tensor)
            case "Convolve":  # This layer has no weights: it stacks the values of its window.
                identity = np.eye(layer.outputs, layer.outputs + 1, dtype=np.float32)
                return self._add_convolution(layer, identity, tensor)
            case _:
                return tensor

    def _add_series(self, layers: list[Layer], tensor: Tensor) -> Tensor:
        """A Convolve layer and the dense layer after it are fused into one convolution."""
        while layers:
            layer = layers.pop(0)
            if layer.kind == "Convolve" and layers and layers[0].kind in ACTIVATION_OPERATORS:
                dense_layer = layers.pop(0)
                tensor = self._add_convolution(layer, dense_layer.weights[0], tensor)
                # The activation is monotonic, so pooling first gives the same result for a ninth of the work.
                if layers and layers[0].kind == "Maxpool":
                    tensor = self._add_downsampling(layers.pop(0), tensor)
                tensor = self._add_activation(dense_layer, tensor)
            else:
                tensor = self.add_layer(layer, tensor)
        return tensor

    def _add_convolution(self, layer: Layer, weights: Array, tensor: Tensor) -> Tensor:
        radius_x, radius_y = layer.sizes
        kernel = weights[:, :-1].reshape(len(weights), 2 * radius_x + 1, 2 * radius_y + 1, -1).transpose(0, 3, 2, 1)
        image = self.add_transpose(tensor, "ncyx")
        output = self.add_node("Conv", image, kernel, weights[:, -1], pads=[radius_y, radius_x, radius_y, radius_x])
        return tensor.replace_value(output, "ncyx")

    def _add_downsampling(self, layer: Layer, tensor: Tensor) -> Tensor:
        """Maxpool keeps the maximum of each window, and Reconfig stacks the window's values as channels."""
        width, height = layer.sizes
        image = self.add_transpose(tensor, "ncyx")
        line_factor, row_factor = (width, height) if tensor.line_axis == "x" else (height, width)
        lengths = self.add_node("Div", tensor.lengths, np.array(line_factor))
        if layer.kind == "Maxpool":
            output = self.add_node("MaxPool", image, kernel_shape=[height, width], strides=[height, width])
        else:
            identity = np.eye(layer.outputs, dtype=np.float32)
            kernel = identity.reshape(layer.outputs, width, height, -1).transpose(0, 3, 2, 1)
            output = self.add_node("Conv", image, kernel, strides=[height, width])
        return replace(tensor, name=output, axes="ncyx", lengths=lengths, row_count=tensor.row_count // row_factor)

    def _add_dense(self, layer: Layer, tensor: Tensor) -> Tensor:
        axes = tensor.axes.replace("c", "") + "c"
        (weights,) = layer.weights
        output = self.add_affine(self.add_transpose(tensor, axes), weights[:, :-1], weights[:, -1])
        return tensor.replace_value(output, axes)

    def _add_activation(self, layer: Layer, tensor: Tensor) -> Tensor:
        if layer.kind.startswith("Softmax"):
            return replace(tensor, name=self.add_node("Softmax", tensor.name, axis=tensor.axes.index("c")))
        return replace(tensor, name=self.add_node(ACTIVATION_OPERATORS.get(layer.kind, "Identity"), tensor.name))

    def _add_reversal(self, tensor: Tensor, axis: str) -> Tensor:
        if axis == tensor.line_axis:
            # Padding must stay after the text: an LSTM that has read through padding starts to drop spaces.
            axes = axis + "n" + axis.translate(SWAP_XY) + "c"
            output = self.add_node("ReverseSequence", self.add_transpose(tensor, axes), tensor.lengths)
            return tensor.replace_value(output, axes)
        start_end_axis_step = np.array([-1, np.iinfo(np.int64).min, tensor.axes.index(axis), -1])
        return replace(tensor, name=self.add_node("Slice", tensor.name, *start_end_axis_step[:, None]))

    def _add_lstm_layer(self, layer: Layer, tensor: Tensor) -> Tensor:
        """The LSTM runs along x, with every row of every line as one member of the batch."""
        cell_input, input_gate, forget_gate, output_gate = layer.weights
        gates = np.vstack([input_gate, output_gate, forget_gate, cell_input])
        grid = self.add_transpose(tensor, "xync")
        sequence = self.add_node("Reshape", grid, np.array([0, -1, _get_lstm_input_size(layer)]))
        is_summary = layer.kind == "SummLSTM"
        output = self.add_lstm(sequence, gates, last_step_only=is_summary)
        if is_summary and tensor.line_axis == "y":
            tensor = replace(tensor, row_count=1)
        return tensor.replace_value(self._add_grid_reshape(output, grid, layer.outputs), "xync")

    def _is_unrolling_faster(self, tensor: Tensor) -> bool:
        return self.is_quantized and tensor.line_axis == "y" and 0 < tensor.row_count <= MAX_UNROLLED_STEPS

    def _add_unrolled_summary(self, layer: Layer, tensor: Tensor) -> Tensor:
        """Add the LSTM that summarizes each pixel column as elementary operations.

        It has few steps and thousands of sequences. ONNX Runtime's LSTM operator processes one sequence at a time, so
        operations on all sequences at once take a third less time.
        """
        grid = self.add_transpose(tensor, "xync")
        state = output = ""
        for step in range(tensor.row_count):
            step_input = self.add_node("Gather", grid, np.array(step), axis=0)
            if step == 0:  # The previous output and state are zero.
                weight_columns = slice(_get_lstm_input_size(layer))
            else:
                weight_columns = slice(-1)
                step_input = self.add_node("Concat", step_input, output, axis=2)
            cell_input, input_gate, forget_gate, output_gate = (
                self.add_node(activation, self.add_affine(step_input, weights[:, weight_columns], weights[:, -1]))
                for activation, weights in zip(GATE_ACTIVATIONS, layer.weights, strict=True)
            )
            update = self.add_node("Mul", cell_input, input_gate)
            state = update if step == 0 else self.add_node("Add", self.add_node("Mul", state, forget_gate), update)
            output = self.add_node("Mul", self.add_node("Tanh", state), output_gate)
        return replace(tensor, name=self._add_grid_reshape(output, grid, layer.outputs), axes="xync", row_count=1)

    def _add_grid_reshape(self, values: str, grid: str, depth: int) -> str:
        """Reshape `values` to the layout xync, with the y and n of `grid` and with `depth` channels."""
        middle_sizes = self.add_node("Shape", grid, start=1, end=3)
        shape = self.add_node("Concat", np.array([-1]), middle_sizes, np.array([depth]), axis=0)
        return self.add_node("Reshape", values, shape)


def _get_lstm_input_size(layer: Layer) -> int:
    return layer.weights[0].shape[1] - layer.outputs - 1


def _flatten_series(layer: Layer) -> list[Layer]:
    if layer.kind != "Series":
        return [layer]
    return [descendant for child in layer.children for descendant in _flatten_series(child)]
