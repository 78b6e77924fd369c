"""Fuzz language files and JSON results with seeded mutations. Each mutant must work or raise InputError.

For a longer search: BROADSHEET_FUZZ=20000 pytest tests/test_fuzz_models.py
"""

import json
import os
import struct
from itertools import islice
from random import Random

import numpy as np
import pytest
from test_formats import ISSUE
from test_recognizer import build_float_model

from broadsheet.errors import InputError
from broadsheet.formats.json_format import read_json_result, write_json_result
from broadsheet.formats.registry import FORMATS, PageFormat
from broadsheet.ocr.language_files import WEIGHTS_DIRECTORY
from broadsheet.ocr.line_recognizer import LineRecognizer
from broadsheet.ocr.traineddata.reader import load_traineddata

FUZZ_ITERATIONS = int(os.environ.get("BROADSHEET_FUZZ", 150))
MIN_OUTCOME_FRACTION = 0.1
"""At least this fraction of the mutants must be accepted, and at least this fraction rejected."""
BOUNDARY_INTEGERS = (0, 1, 2, 3, 5, -1, -2, 64, 255, 300, 4096, 65536, 2**24, 2**31 - 1, -(2**31))
BOUNDARY_STRINGS = ("", "\0", "../x", '<&"', "r1_1", "\udce9")
BOUNDARY_JSON_VALUES = (*BOUNDARY_INTEGERS, 10**30, 1e308, 0.5, *BOUNDARY_STRINGS, None, [], [[]], {})
MAX_SPLICE_BYTES = 40


def mutate_bytes(data, offsets, random):
    """Return `data` with a few bytes overwritten, deleted or duplicated at some of `offsets`."""
    mutant = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4])):
        offset = random.choice(offsets)
        mutation_selector = random.random()
        if mutation_selector < 0.6:
            mutant[offset : offset + 4] = struct.pack("<i", random.choice(BOUNDARY_INTEGERS))
        elif mutation_selector < 0.9:
            mutant[offset : offset + 1] = random.randbytes(1)
        else:
            source_offset = random.choice(offsets)
            splice = mutant[source_offset : source_offset + random.randrange(MAX_SPLICE_BYTES)]
            mutant[offset : offset + random.randrange(MAX_SPLICE_BYTES)] = splice
    return bytes(mutant)


def mutate_json(container, random):
    """Replace or delete one value somewhere in the tree under `container`, in place."""
    key = random.choice(list(container) if isinstance(container, dict) else range(len(container)))
    child = container[key]
    if isinstance(child, dict | list) and child and random.random() < 0.8:
        mutate_json(child, random)
    elif random.random() < 0.2:
        del container[key]
    else:
        container[key] = random.choice(BOUNDARY_JSON_VALUES)


def find_structural_offsets(data):
    """Return the offsets of headers, sizes and tables, which have many zero bytes where weights have few."""
    zero_counts = np.convolve(np.frombuffer(data, np.uint8) == 0, np.ones(12), "same")
    return [*np.flatnonzero(zero_counts >= 3).tolist(), *range(len(data) - 100, len(data))]


def assert_mutants_are_used_or_rejected(path, original, create_mutant, use_file):
    """Assert that `use_file` accepts `original`, and that it both accepts and rejects a fair number of mutants."""
    path.write_bytes(original)
    use_file(path)
    rejected_count = 0
    for seed in range(FUZZ_ITERATIONS):
        path.write_bytes(create_mutant(seed))
        try:
            use_file(path)
        except InputError as error:
            assert error.path == str(path)
            rejected_count += 1
    accepted_count = FUZZ_ITERATIONS - rejected_count
    assert accepted_count >= MIN_OUTCOME_FRACTION * FUZZ_ITERATIONS
    assert rejected_count >= MIN_OUTCOME_FRACTION * FUZZ_ITERATIONS


def recognize_noise(path):
    traineddata = load_traineddata(path)
    noise = np.random.default_rng(0).integers(0, 256, (traineddata.network.line_height, 90), np.uint8)
    hypotheses = LineRecognizer(traineddata, cache_graph=False).recognize_images([noise, noise[:, :7]])
    assert len(hypotheses) == 2
    assert all(0 <= token.calibrated_confidence <= 1 for tokens in hypotheses for token in tokens)
    assert all(word in traineddata.words for word in islice(traineddata.words or (), 100))


def export_every_format(path):
    issue = read_json_result(path)
    for output_format in FORMATS.values():
        if isinstance(output_format, PageFormat):
            output = output_format.write(issue.pages[0], issue)
        else:
            output = output_format.write(issue)
        assert isinstance(output, bytes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight_type", ["float", "int8"])
def test_mutated_language_file_is_used_or_rejected(tmp_path, weight_type):
    original = (
        build_float_model() if weight_type == "float" else (WEIGHTS_DIRECTORY / "scripts.traineddata").read_bytes()
    )
    offsets = find_structural_offsets(original)

    def create_mutant(seed):
        return mutate_bytes(original, offsets, Random(seed))

    assert_mutants_are_used_or_rejected(tmp_path / "x.traineddata", original, create_mutant, recognize_noise)


@pytest.mark.filterwarnings("error")
def test_mutated_json_result_is_exported_or_rejected(tmp_path):
    original = write_json_result(ISSUE.pages[0], ISSUE)

    def create_mutant(seed):
        document = json.loads(original)
        mutate_json(document["page"] if seed % 8 else document, Random(seed))
        return json.dumps(document).encode()

    assert_mutants_are_used_or_rejected(tmp_path / "p.json", original, create_mutant, export_every_format)
