"""Test the .traineddata parser, the ONNX graph and the decoder without a page."""

import struct

import numpy as np
import pytest

from broadsheet.errors import InputError
from broadsheet.ocr import graph_cache
from broadsheet.ocr.batch_inference import NetworkRunner
from broadsheet.ocr.ctc import decode_spans
from broadsheet.ocr.language_files import LATIN_MODEL_PATH
from broadsheet.ocr.lexicon_decoder import LexiconDecoder
from broadsheet.ocr.onnx_graph import build_graph
from broadsheet.ocr.text_normalization import normalize_word
from broadsheet.ocr.traineddata.network import DOUBLE_WEIGHTS_FLAG
from broadsheet.ocr.traineddata.reader import NETWORK_COMPONENT, UNICHARSET_COMPONENT, load_traineddata
from broadsheet.utils.onnx_session import open_session

WEIGHT_GENERATOR = np.random.default_rng(0)
CONVOLUTION_WEIGHTS = WEIGHT_GENERATOR.normal(0, 0.4, (4, 10))
VERTICAL_LSTM_WEIGHTS = WEIGHT_GENERATOR.normal(0, 0.4, (4, 5, 10))
REVERSE_LSTM_WEIGHTS = WEIGHT_GENERATOR.normal(0, 0.4, (4, 6, 12))
SOFTMAX_WEIGHTS = WEIGHT_GENERATOR.normal(0, 0.4, (4, 7))
COMPONENT_COUNT = 24


def pack_ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def pack_string(value):
    return pack_ints(len(value)) + value.encode()


def pack_layer(kind, inputs, outputs, *body):
    header = b"\0" + pack_string(kind) + struct.pack("<2b4i", 0, 0, 0, inputs, outputs, 0) + pack_string("")
    return header + b"".join(body)


def pack_matrix(weights):
    fill_value = bytes(8)
    return bytes([DOUBLE_WEIGHTS_FLAG]) + pack_ints(*weights.shape) + fill_value + weights.astype("<f8").tobytes()


def build_float_model():
    """Return a language file for [1,6,0,1 Ct3,3,4 Mp2,2 Lfys5 Lrx6 O1c4], with float weights like tessdata_best."""
    convolution = pack_layer("Convolve", 1, 9, pack_ints(1, 1))
    activation = pack_layer("Tanh", 9, 4, pack_matrix(CONVOLUTION_WEIGHTS))
    vertical_lstm = pack_layer("SummLSTM", 4, 5, pack_ints(9), *map(pack_matrix, VERTICAL_LSTM_WEIGHTS))
    reverse_lstm = pack_layer("LSTM", 5, 6, pack_ints(11), *map(pack_matrix, REVERSE_LSTM_WEIGHTS))
    children = [
        pack_layer("Input", 1, 1, pack_ints(1, 6, 0, 1, 0)),
        pack_layer("Series", 1, 4, pack_ints(2), convolution, activation),
        pack_layer("Maxpool", 4, 4, pack_ints(2, 2)),
        pack_layer("XYTranspose", 4, 5, pack_ints(1), vertical_lstm),
        pack_layer("RTLReversed", 5, 6, pack_ints(1), reverse_lstm),
        pack_layer("Softmax", 6, 4, pack_matrix(SOFTMAX_WEIGHTS)),
    ]
    root = pack_layer("Series", 1, 4, pack_ints(len(children)), *children)
    blank_code = 2
    network = root + pack_string("spec") + pack_ints(0, 0, 0, blank_code)
    unicharset = b"4\nNULL 0\nJoined 0\n|Broken|0|1 0\na 3\n"
    header_format = f"<i{COMPONENT_COUNT}q"
    offsets = [-1] * COMPONENT_COUNT
    offsets[NETWORK_COMPONENT] = struct.calcsize(header_format)
    offsets[UNICHARSET_COMPONENT] = offsets[NETWORK_COMPONENT] + len(network)
    return struct.pack(header_format, COMPONENT_COUNT, *offsets) + network + unicharset


def run_reference_lstm(gate_weights, sequence):
    """Return the output at each step of `sequence`."""
    output = np.zeros(gate_weights.shape[1])
    state = np.zeros(gate_weights.shape[1])
    outputs = []
    for step_input in sequence:
        cell_input, *gate_logits = gate_weights @ np.r_[step_input, output, 1]
        input_gate, forget_gate, output_gate = 1 / (1 + np.exp(-np.array(gate_logits)))
        state = forget_gate * state + input_gate * np.tanh(cell_input)
        output = output_gate * np.tanh(state)
        outputs.append(output)
    return np.array(outputs)


def run_reference_network(image):
    """Compute the network of `build_float_model` in NumPy. `image` has shape (6, width)."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1).T, (3, 3)).reshape(-1, 6, 9)
    convolved = np.tanh(windows @ CONVOLUTION_WEIGHTS[:, :-1].T + CONVOLUTION_WEIGHTS[:, -1])
    pooled = convolved.reshape(-1, 2, 3, 2, 4).max(axis=(1, 3))
    column_summaries = [run_reference_lstm(VERTICAL_LSTM_WEIGHTS, column)[-1] for column in pooled]
    features = run_reference_lstm(REVERSE_LSTM_WEIGHTS, column_summaries[::-1])[::-1]
    exponentials = np.exp(features @ SOFTMAX_WEIGHTS[:, :-1].T + SOFTMAX_WEIGHTS[:, -1])
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def decode_steps(traineddata, *steps):
    """Return the decoded words. Each step is a character, or a dict of characters and their probabilities."""
    charset = traineddata.charset
    code_by_character = {
        charset.characters[character_id]: ord(codes) for codes, character_id in charset.id_by_code_sequence.items()
    }
    probabilities = np.zeros((2 * len(steps), traineddata.network.root.outputs))
    probabilities[1::2, traineddata.network.blank] = 1
    for row, step in zip(probabilities[::2], steps, strict=True):
        distribution = step if isinstance(step, dict) else {step: 1}
        for character, probability in distribution.items():
            row[code_by_character[character]] = probability
    return [token.text for token in LexiconDecoder(traineddata).decode_line(probabilities)]


@pytest.fixture(scope="module")
def latin_model():
    return load_traineddata(LATIN_MODEL_PATH)


@pytest.fixture
def float_model(tmp_path):
    path = tmp_path / "best.traineddata"
    path.write_bytes(build_float_model())
    return load_traineddata(path)


@pytest.mark.parametrize(("weight_dtype", "tolerance"), [(np.uint8, 0.01), (np.float32, 1e-5)])
def test_graph_matches_reference_network_regardless_of_padding(float_model, weight_dtype, tolerance):
    session = open_session(build_graph(float_model.network, weight_dtype))
    lines = np.random.default_rng(1).uniform(-1, 1, (2, 1, 6, 40)).astype(np.float32)
    lines[1, :, :, 16:] = 0
    actual = session.run(None, {"lines": lines, "widths": np.array([40, 16])})[0]
    assert np.allclose(actual[0], run_reference_network(lines[0, 0]), atol=tolerance)
    assert np.allclose(actual[1, :8], run_reference_network(lines[1, 0, :, :16]), atol=tolerance)


def test_cached_graph_is_reused_and_rebuilt_if_corrupt(latin_model, tmp_path, monkeypatch):
    monkeypatch.setenv("BROADSHEET_CACHE", str(tmp_path))
    NetworkRunner(latin_model)
    (graph_path,) = tmp_path.rglob("*.onnx")
    expected_graph = graph_path.read_bytes()
    expected_inode = graph_path.stat().st_ino
    NetworkRunner(latin_model)
    assert graph_path.stat().st_ino == expected_inode
    graph_path.write_bytes(expected_graph[:1000])
    NetworkRunner(latin_model)
    assert graph_path.read_bytes() == expected_graph


@pytest.mark.parametrize("filename", ["onnx_graph.py", "onnx_builder.py"])
def test_builder_source_change_invalidates_cached_graph(float_model, filename, tmp_path, monkeypatch):
    monkeypatch.setenv("BROADSHEET_CACHE", str(tmp_path))
    source_copies = [path.copy_into(tmp_path) for path in graph_cache.BUILDER_SOURCE_PATHS]
    monkeypatch.setattr(graph_cache, "BUILDER_SOURCE_PATHS", source_copies)
    NetworkRunner(float_model)
    (tmp_path / filename).write_text("# edited")
    NetworkRunner(float_model)
    assert len(list(tmp_path.rglob("*.onnx"))) == 2


@pytest.mark.parametrize("byte_count", [0, 3, 150, 400, 3000])
def test_load_rejects_truncated_language_file(byte_count, tmp_path):
    path = tmp_path / "truncated.traineddata"
    path.write_bytes(build_float_model()[:byte_count])
    with pytest.raises(InputError, match=r"truncated\.traineddata: not a usable language file"):
        load_traineddata(path)


def test_load_rejects_nan_weights(tmp_path):
    path = tmp_path / "nan.traineddata"
    path.write_bytes(build_float_model().replace(struct.pack("<d", SOFTMAX_WEIGHTS[0, 0]), struct.pack("<d", np.nan)))
    with pytest.raises(InputError, match="weights are damaged"):
        load_traineddata(path)


def test_ctc_sums_paths_that_collapse_to_the_same_codes():
    # The blank is more probable than code 2 at every step, but code 2 wins over the sum of its paths.
    probabilities = np.array([[0, 1, 0, 0], [0, 0, 0.4, 0.6], [0, 0, 0.4, 0.6], [0, 0, 0.4, 0.6]])
    (span,) = decode_spans(probabilities, blank_code=3, space_code=0)
    assert span.candidates[0] == ("\1\2", pytest.approx(1 - 0.6**3 - 0.4 * 0.6 * 0.4))


def test_lexicon_overrides_the_network_when_probabilities_are_close(latin_model):
    actual = decode_steps(latin_model, *"Harb", {"c": 0.6, "o": 0.4}, *"ur, b", {"0": 0.7, "o": 0.3}, *"ats")
    assert actual == ["Harbour,", "boats"]


def test_lexicon_does_not_override_a_confident_network(latin_model):
    assert decode_steps(latin_model, *"Harb", {"c": 0.99, "o": 0.01}, *"ur") == ["Harbcur"]


@pytest.mark.parametrize(
    ("word", "model_name", "expected"),
    [
        ("ni<t", "frk", "nicht"),
        ("dur<h", "frk", "durch"),
        ("Stüc>", "frk", "Stück"),
        ("<", "frk", "<"),
        ("a<b", "eng", "a<b"),
        ("էր:", "hye", "էր։"),
        ("10:", "hye", "10:"),
    ],
)
def test_normalize_word_undoes_model_specific_substitutions(word, model_name, expected):
    assert normalize_word(word, model_name) == expected
