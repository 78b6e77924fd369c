"""Build a network from a VGSL specification (Tesseract's notation), or add outputs to an existing network."""

import re
from dataclasses import dataclass, replace

import numpy as np

from broadsheet.errors import UsageError
from broadsheet.geometry import Array
from broadsheet.ocr.traineddata.network import Layer


@dataclass(frozen=True)
class VgslSpec:
    """A network description in the Variable-size Graph Specification Language."""

    text: str


DEFAULT_SPEC = VgslSpec("[1,36,0,1 Ct3,3,16 Mp3,3 Lfys48 Lfx96 Lrx96 Lfx128 O1c1]")
SIZE_PATTERN = r"([1-9]\d{0,2})"
# The groups are the input height and the hidden layers.
NETWORK_PATTERN = rf"\[1,{SIZE_PATTERN},0,1 *((?:(?:Ct[\d,]+|Mp[\d,]+|L[a-z]+\d+) *)+)O1c\d+\]"
MIN_INPUT_HEIGHT_PIXELS = 16
NEW_OUTPUT_BIAS_OFFSET = -2.0
# Half-closed gates attenuate the signal in every LSTM layer, so the input weights start large.
LSTM_INPUT_WEIGHT_GAIN = 3
LSTM_RECURRENT_WEIGHT_GAIN = 0.5


def build_network(spec: VgslSpec, output_count: int, seed: int) -> Layer:
    """Return the root layer of a randomly initialized network. Raise `UsageError` if `spec` is not supported."""
    match = re.fullmatch(NETWORK_PATTERN, spec.text.strip())
    if not match or int(match[1]) < MIN_INPUT_HEIGHT_PIXELS or not re.search("L[frb]ys", spec.text):
        raise UsageError(f"Cannot build --base {spec.text!r}. A spec is like {DEFAULT_SPEC.text}, with one Lfys layer.")
    rng = np.random.default_rng(seed)
    layers = [Layer("Input", 1, (int(match[1]), 1))]
    for layer_spec in re.findall(r"[A-Z][a-z]+[\d,]+", match[2]):
        layers.append(_build_layer(layer_spec, layers[-1].outputs, rng))
    output_weights = _initialize_weights(output_count, layers[-1].outputs, rng)
    layers.append(Layer("Softmax", output_count, weights=(output_weights,)))
    return Layer("Series", output_count, children=tuple(layers))


def extend_output_layer(layer: Layer, output_count: int) -> Layer:
    """Return `layer` with `output_count` outputs. New outputs have a low bias, so recognition is unchanged at first."""
    if layer.children:
        *earlier_children, last_child = layer.children
        children = (*earlier_children, extend_output_layer(last_child, output_count))
        return replace(layer, outputs=output_count, children=children)
    weights = layer.weights[0]
    new_rows = np.tile(weights.mean(axis=0), (output_count - len(weights), 1))
    new_rows[:, -1] += NEW_OUTPUT_BIAS_OFFSET
    return replace(layer, outputs=output_count, weights=(np.vstack([weights, new_rows]),))


def _build_layer(layer_spec: str, input_count: int, rng: np.random.Generator) -> Layer:
    if match := re.fullmatch(rf"Ct([13579]),([13579]),{SIZE_PATTERN}", layer_spec):
        height, width, output_count = map(int, match.groups())
        window = Layer("Convolve", input_count * height * width, (width // 2, height // 2))
        dense = Layer("Tanh", output_count, weights=(_initialize_weights(output_count, window.outputs, rng),))
        return Layer("Series", output_count, children=(window, dense))
    if match := re.fullmatch(r"Mp([1-4]),([1-4])", layer_spec):
        height, width = map(int, match.groups())
        return Layer("Maxpool", input_count, (width, height))
    if match := re.fullmatch(rf"L([frb])(x|ys){SIZE_PATTERN}", layer_spec):
        direction, axis, hidden_size = match.groups()
        if axis == "x":
            return _build_lstm(direction, "LSTM", input_count, int(hidden_size), rng)
        lstm = _build_lstm(direction, "SummLSTM", input_count, int(hidden_size), rng)
        return Layer("XYTranspose", lstm.outputs, children=(lstm,))
    raise UsageError(f"Cannot build the layer {layer_spec!r}. Layers are like those of {DEFAULT_SPEC.text}, or Lbx96.")


def _build_lstm(direction: str, kind: str, input_count: int, hidden_size: int, rng: np.random.Generator) -> Layer:
    """`direction` is VGSL's letter: "f" for forward, "r" for reverse, or "b" for bidirectional."""
    if direction == "b":
        forward = _build_lstm("f", kind, input_count, hidden_size, rng)
        reverse = _build_lstm("r", kind, input_count, hidden_size, rng)
        return Layer("Parallel", 2 * hidden_size, children=(forward, reverse))
    gate_weights = tuple(_initialize_gate_weights(hidden_size, input_count, rng) for _ in range(4))
    lstm = Layer(kind, hidden_size, weights=gate_weights)
    return lstm if direction == "f" else Layer("RTLReversed", hidden_size, children=(lstm,))


def _initialize_gate_weights(hidden_size: int, input_count: int, rng: np.random.Generator) -> Array:
    """Return an array of shape (hidden_size, input_count + hidden_size + 1), with the bias last."""
    input_weights = LSTM_INPUT_WEIGHT_GAIN * _initialize_weights(hidden_size, input_count, rng)[:, :-1]
    recurrent_weights_and_bias = LSTM_RECURRENT_WEIGHT_GAIN * _initialize_weights(hidden_size, hidden_size, rng)
    return np.hstack([input_weights, recurrent_weights_and_bias])


def _initialize_weights(output_count: int, input_count: int, rng: np.random.Generator) -> Array:
    """Return an array of shape (output_count, input_count + 1), with the bias last."""
    return rng.normal(0, 1 / np.sqrt(input_count), (output_count, input_count + 1)).astype(np.float32)
