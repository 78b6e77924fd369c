"""Convert a `.traineddata` network to PyTorch modules and back. Tensors have shape (batch, y, x, channel)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from broadsheet.geometry import Array
from broadsheet.ocr.traineddata.network import DENSE_LAYER_KINDS, PARALLEL_LAYER_KINDS, Layer

ACTIVATIONS = {"Logistic": torch.sigmoid, "Tanh": torch.tanh, "Relu": torch.relu}
# An LSTM runs on this many sequences at a time, so that its state fits in the CPU cache.
CPU_LSTM_CHUNK_SEQUENCES = 512


class LayerModule(nn.Module):
    """One layer with its children. A softmax layer returns logits, because the loss applies the softmax.

    The attribute names `nodes`, `weight`, `bias` and `lstm` are keys in checkpoint files, and must not change.
    """

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        self.nodes: Sequence[LayerModule] = nn.ModuleList(map(LayerModule, layer.children))  # type: ignore[assignment]
        if layer.kind in DENSE_LAYER_KINDS:
            self.weight = nn.Parameter(torch.tensor(layer.weights[0][:, :-1]))
            self.bias = nn.Parameter(torch.tensor(layer.weights[0][:, -1]))
        elif layer.weights:
            self.lstm = _build_lstm(layer)

    def to_layer(self) -> Layer:
        """Return the layer tree with the current weights."""
        weights: tuple[Array, ...] = ()
        if self.layer.kind in DENSE_LAYER_KINDS:
            weights = (_stack_columns(self.weight, self.bias),)
        elif self.layer.weights:
            input_weights, recurrent_weights, bias, _ = self.lstm.parameters()
            gate_weights = _stack_columns(input_weights, recurrent_weights, bias)
            input_gate, forget_gate, cell_input, output_gate = np.split(gate_weights, 4)
            weights = (cell_input, input_gate, forget_gate, output_gate)
        return replace(self.layer, weights=weights, children=tuple(node.to_layer() for node in self.nodes))

    def forward(self, inputs: Tensor) -> Tensor:
        match self.layer.kind:
            case "Series":
                return _run_series(self._flatten_series(), inputs)
            case kind if kind in PARALLEL_LAYER_KINDS:
                return torch.cat([node(inputs) for node in self.nodes], 3)
            case "XYTranspose":
                return self.nodes[0].forward(inputs.transpose(1, 2)).transpose(1, 2)
            case "RTLReversed":
                return self.nodes[0].forward(inputs.flip(2)).flip(2)
            case "TTBReversed":
                return self.nodes[0].forward(inputs.flip(1)).flip(1)
            case "LSTM" | "SummLSTM":
                return self._run_lstm(inputs)
            case kind if kind in DENSE_LAYER_KINDS:
                return self.apply_activation(functional.linear(inputs, self.weight, self.bias))
            case "Input":
                height, depth = self.layer.sizes
                # A one-dimensional network takes each column of pixels as its channels.
                return inputs.permute(0, 3, 2, 1) if height == 1 else inputs.expand(-1, -1, -1, depth)
            case _:
                return _run_window_layer(self.layer, inputs)

    def apply_activation(self, inputs: Tensor) -> Tensor:
        activation = ACTIVATIONS.get(self.layer.kind)
        return activation(inputs) if activation else inputs

    def _run_lstm(self, inputs: Tensor) -> Tensor:
        """Run along x, with each row as a sequence. A summarizing LSTM returns only its last step."""
        sequences = inputs.permute(2, 0, 1, 3).flatten(1, 2)
        chunks = torch.split(sequences, CPU_LSTM_CHUNK_SEQUENCES, 1) if inputs.is_cpu else (sequences,)
        outputs = []
        for chunk in chunks:
            all_steps, (last_step, _) = self.lstm(chunk)
            outputs.append(all_steps if self.layer.kind == "LSTM" else last_step)
        return torch.unflatten(torch.cat(outputs, 1), 1, inputs.shape[:2]).permute(1, 2, 0, 3)

    def _flatten_series(self) -> list[LayerModule]:
        if self.layer.kind != "Series":
            return [self]
        return [module for node in self.nodes for module in node._flatten_series()]


def _run_series(modules: list[LayerModule], features: Tensor) -> Tensor:
    """Run and consume `modules`. A Convolve layer and the dense layer after it are fused into one convolution."""
    while modules:
        module = modules.pop(0)
        if module.layer.kind == "Convolve" and modules and modules[0].layer.kind in ACTIVATIONS:
            dense = modules.pop(0)
            features = _run_convolution(module.layer, dense, features)
            # The activations are monotonic, so pooling first gives the same result with less work.
            if modules and modules[0].layer.kind == "Maxpool":
                features = modules.pop(0)(features)
            features = dense.apply_activation(features)
        else:
            features = module(features)
    return features


def _run_convolution(window: Layer, dense: LayerModule, inputs: Tensor) -> Tensor:
    radius_x, radius_y = window.sizes
    kernel = torch.unflatten(dense.weight, 1, (2 * radius_x + 1, 2 * radius_y + 1, -1)).permute(0, 3, 2, 1)
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    outputs = functional.conv2d(inputs.permute(0, 3, 1, 2), kernel, dense.bias, padding=(radius_y, radius_x))
    return outputs.permute(0, 2, 3, 1)


def _run_window_layer(layer: Layer, inputs: Tensor) -> Tensor:
    """Run a Maxpool, Convolve or Reconfig layer. The last two stack the values of each window as channels."""
    size_x, size_y = layer.sizes
    if layer.kind == "Maxpool":
        return functional.max_pool2d(inputs.permute(0, 3, 1, 2), (size_y, size_x)).permute(0, 2, 3, 1)
    if layer.kind == "Convolve":
        padded = functional.pad(inputs, (0, 0, size_x, size_x, size_y, size_y))
        patches = padded.unfold(2, 2 * size_x + 1, 1).unfold(1, 2 * size_y + 1, 1)
    else:
        patches = inputs.unfold(2, size_x, size_x).unfold(1, size_y, size_y)
    return patches.permute(0, 1, 2, 4, 5, 3).flatten(3)


def _build_lstm(layer: Layer) -> nn.LSTM:
    cell_input, input_gate, forget_gate, output_gate = layer.weights
    gate_weights = torch.tensor(np.vstack([input_gate, forget_gate, cell_input, output_gate]))
    hidden_size = layer.outputs
    input_size = gate_weights.shape[1] - hidden_size - 1
    lstm = nn.LSTM(input_size, hidden_size)
    lstm.load_state_dict(
        {
            "weight_ih_l0": gate_weights[:, :input_size],
            "weight_hh_l0": gate_weights[:, input_size:-1],
            "bias_ih_l0": gate_weights[:, -1],
            "bias_hh_l0": torch.zeros(4 * hidden_size),
        }
    )
    lstm.get_parameter("bias_hh_l0").requires_grad = False  # The file format has one bias for each gate.
    return lstm


def _stack_columns(*columns: Tensor) -> Array:
    return torch.column_stack(columns).detach().cpu().numpy()
