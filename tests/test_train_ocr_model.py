"""Building recognizer networks, and serializing them as `.traineddata` files."""

from pathlib import Path

import numpy as np
import pytest
import torch
from training_helpers import extract_single_source, write_line_image

from broadsheet.errors import UsageError
from broadsheet.ocr.batch_inference import NetworkRunner, normalize_line_image
from broadsheet.ocr.language_files import LATIN_MODEL_PATH, find_language_files
from broadsheet.ocr.traineddata.dawg import WordList
from broadsheet.ocr.traineddata.reader import load_traineddata, parse_traineddata
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.dawg_writer import serialize_dawg
from broadsheet.train.ocr.scoring import join_tokens, recognize_samples
from broadsheet.train.ocr.torch_network import LayerModule
from broadsheet.train.ocr.traineddata_writer import serialize_traineddata
from broadsheet.train.ocr.vgsl import VgslSpec, build_network, extend_output_layer

DAWG_HEADER_BYTES = 10
DAWG_EDGE_BYTES = 8


def export_model(network, alphabet):
    return parse_traineddata(Path("exported"), serialize_traineddata(network.to_layer(), alphabet, {}))


@pytest.mark.parametrize(
    "spec", ["[1,36,0,1 Ct3,3,8 Mp3,3 Lfys12 Lfx30 Lrx9 O1c1]", "[1,24,0,1Ct3,5,6Mp2,2Ct3,3,4Mp2,1Lbys7Lbx8O1c1]"]
)
def test_exported_network_matches_pytorch_output(spec):
    alphabet = Alphabet().add_characters("abc")
    network = LayerModule(build_network(VgslSpec(spec), alphabet.code_count, 0))
    model = export_model(network, alphabet)
    image = np.random.default_rng(0).integers(0, 255, (model.network.line_height, 60), np.uint8)
    logits = network(torch.tensor(normalize_line_image(image))[None, :, :, None])
    expected = logits[0, 0].softmax(1).detach().numpy()
    actual = NetworkRunner(model, cache_graph=False).run_batch([image])[0]
    assert np.ptp(expected, axis=0).max() > 0.02
    assert np.allclose(actual, expected, atol=0.004)


def test_extending_alphabet_of_int8_model_preserves_recognition(tmp_path):
    expected = "The harbour is closed"
    write_line_image(tmp_path, "line", expected)
    base_model = load_traineddata(LATIN_MODEL_PATH)
    alphabet = Alphabet.from_model(base_model).add_characters("þð")
    model = export_model(LayerModule(extend_output_layer(base_model.network.root, alphabet.code_count)), alphabet)
    assert model.charset.characters[-2:] == ["ð", "þ"]
    (hypothesis,) = recognize_samples(model, extract_single_source(tmp_path).transcribed, 1)
    assert join_tokens(hypothesis) == expected


def test_multi_code_characters_keep_base_model_encoding():
    base_model = load_traineddata(find_language_files("kor")[0])
    codes = Alphabet.from_model(base_model).add_characters("þ").encode_codes("학교")
    assert len(codes) > 2
    character_ids = base_model.charset.decode_codes("".join(map(chr, codes)))[0]
    assert [base_model.charset.characters[character_id] for character_id in character_ids] == ["학", "교"]


def test_dawg_contains_exactly_its_words_and_shares_suffixes():
    words = {(3,), (3, 4), (3, 4, 5, 6), (7, 4, 5, 6), (8, 5, 6), (8, 5)}
    dawg = serialize_dawg(words, 9)
    assert set(WordList(dawg)) == words
    assert (3, 4, 5) not in WordList(dawg)
    assert len(dawg) == DAWG_HEADER_BYTES + 8 * DAWG_EDGE_BYTES


@pytest.mark.parametrize("spec", ["[1,36,0,1 Lfx96 O1c1]", "[1,36,0,1 Ct2,2,8 Lfys8 O1c1]", "[nonsense]"])
def test_unsupported_vgsl_spec_is_rejected(spec):
    with pytest.raises(UsageError, match="Cannot build"):
        build_network(VgslSpec(spec), 5, 0)
