"""Accumulate the nodes and constants of an ONNX graph whose weights may be quantized."""

from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from broadsheet.geometry import Array
from broadsheet.utils.onnx_session import WeightDtype

CONTRIB_DOMAIN = "com.microsoft"
"""The domain of ONNX Runtime's quantized operators."""
INT8_MAX = 127
UINT8_ZERO_POINT = 128


class QuantizedWeights(NamedTuple):
    """`values` has shape (inputs, outputs), and the other fields have shape (outputs,)."""

    values: Array
    scales: Array
    zero_points: Array


class GraphBuilder:
    """Each `add_` method returns the name of the value that it adds to the graph."""

    def __init__(self, weight_dtype: WeightDtype) -> None:
        self._weight_dtype = weight_dtype
        self.is_quantized = weight_dtype is not np.float32
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | Array, output_index: int = 0, **attributes: Any) -> str:
        """Each input is a value's name or a constant array. Only the output at `output_index` is kept."""
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output_name = f"{operator}{len(self.nodes)}"
        output_names = [""] * output_index + [output_name]
        self.nodes.append(helper.make_node(operator, input_names, output_names, **attributes))
        return output_name

    def add_affine(self, values: str, weights: Array, bias: Array) -> str:
        """Add `values @ weights.T + bias`. `weights` has shape (outputs, inputs)."""
        if self.is_quantized:
            quantized = self._quantize_weights(weights)
            return self.add_node("DynamicQuantizeMatMul", values, *quantized, bias, domain=CONTRIB_DOMAIN)
        return self.add_node("Add", self.add_node("MatMul", values, weights.T), bias)

    def add_lstm(self, sequence: str, gates: Array, last_step_only: bool) -> str:
        """Add a forward LSTM over `sequence`, shape (steps, batch, inputs).

        `gates` has shape (4 * hidden, inputs + hidden + 1), with the bias last. Its rows are in ONNX order: input gate,
        output gate, forget gate, cell input.
        """
        hidden_size = len(gates) // 4
        input_size = gates.shape[1] - hidden_size - 1
        bias = np.concatenate([gates[:, -1], np.zeros(len(gates), np.float32)])[None]
        output_index = 1 if last_step_only else 0
        if not self.is_quantized:
            matrices = (gates[None, :, :input_size], gates[None, :, input_size:-1], bias)
            return self.add_node("LSTM", sequence, *matrices, output_index=output_index, hidden_size=hidden_size)
        values, scales, zero_points = (array[None] for array in self._quantize_weights(gates[:, :-1]))
        omitted_inputs = ("", "", "", "")  # sequence lengths, initial output, initial state and peepholes
        return self.add_node(
            "DynamicQuantizeLSTM",
            sequence,
            *(values[:, :input_size], values[:, input_size:], bias),
            *omitted_inputs,
            *(scales, zero_points, scales, zero_points),  # for the input and the recurrent weights
            output_index=output_index,
            hidden_size=hidden_size,
            domain=CONTRIB_DOMAIN,
        )

    def _add_constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def _quantize_weights(self, weights: Array) -> QuantizedWeights:
        """Each output has its own scale, as in a .traineddata file, so that an integer model converts losslessly."""
        scales = np.abs(weights).max(axis=1).clip(1e-12) / INT8_MAX
        zero_point = UINT8_ZERO_POINT if self._weight_dtype is np.uint8 else 0
        values = np.rint(weights.T / scales) + zero_point
        return QuantizedWeights(
            values.astype(self._weight_dtype),
            scales.astype(np.float32),
            np.full(len(scales), zero_point, self._weight_dtype),
        )
