"""Seeded mutation fuzzing of layout files and scans. Every mutant must be processed or raise a clear error.

Each test also requires that a fraction of the mutants is accepted, so that it fails if every input is rejected.
For a longer search: BROADSHEET_FUZZ=20000 pytest tests/test_fuzz_input_files.py
"""

from dataclasses import replace
from random import Random

import pypdfium2 as pdfium
import pytest
from factories import make_page, make_region
from lxml import etree
from order_helpers import run_order
from PIL import Image
from test_decode import SAMPLE_FILES
from test_formats import ISSUE
from test_fuzz_models import FUZZ_ITERATIONS, mutate_bytes

import broadsheet
from broadsheet.errors import InputError
from broadsheet.formats.json_format import read_json_result
from broadsheet.formats.registry import FORMATS
from broadsheet.imaging.decode import list_frames, open_scan
from broadsheet.model import Issue

MIN_ACCEPTED_FRACTION = 0.1
HEADER_AND_TRAILER_BYTES = 200
EDGE_CASE_VALUES = [
    *("", "0", "-5", "999999", "-999999", "1e9", "nan"),
    *("x y", "1,1", "0,0 0,0", "r1_1", "../..", "é" * 300, "{id:;}"),
]


def assert_enough_accepted(accepted_flags):
    assert sum(accepted_flags) >= max(1, MIN_ACCEPTED_FRACTION * len(accepted_flags))


def mutate_xml(root, random):
    """Change the attributes or text of a few elements, or remove or move them."""
    for _ in range(random.choice([1, 3, 9])):
        element, new_parent = random.choices(list(root.iter())[1:] or [root], k=2)
        if random.random() < 0.2:
            element = root.find(".//{*}Page")
        mutation_draw = random.random()
        if element is None or element is root:
            continue
        if mutation_draw < 0.6 and element.keys():
            element.set(random.choice(element.keys()), random.choice(EDGE_CASE_VALUES))
        elif mutation_draw < 0.7:
            element.text = random.choice(EDGE_CASE_VALUES)
        elif mutation_draw < 0.9 or element in (new_parent, *new_parent.iterancestors()):
            element.getparent().remove(element)
        else:
            new_parent.append(element)


def order_mutated_layout(directory, format_name, seed):
    """Return whether the mutant was ordered without a problem."""
    paths = broadsheet.save(ISSUE, directory, format_name)
    path = paths[-1] if format_name == "mets" else paths[0]
    root = etree.parse(path).getroot()
    mutate_xml(root, Random(seed))
    path.write_bytes(etree.tostring(root))
    outcomes = run_order(path, directory / "out", tuple(FORMATS), "learned")
    if any(outcome.problems for outcome in outcomes):
        return False
    assert read_json_result(directory / f"out/{outcomes[0].source.name}.json").pages
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format_name", ["page", "alto", "mets"])
def test_mutated_layout_file_is_ordered_or_reported(tmp_path, format_name):
    seeds = range(max(5, FUZZ_ITERATIONS // 30))
    assert_enough_accepted([order_mutated_layout(tmp_path / str(seed), format_name, seed) for seed in seeds])


def decode_mutated_scan(path, seed):
    """Return whether the mutant was decoded."""
    random = Random(seed)
    data = SAMPLE_FILES[random.choice(sorted(SAMPLE_FILES))]
    trailer_start = max(0, len(data) - HEADER_AND_TRAILER_BYTES)
    offsets = [*range(HEADER_AND_TRAILER_BYTES), *range(trailer_start, len(data))]
    path.write_bytes(mutate_bytes(data, offsets, random))
    try:
        scans = [open_scan(path, frame) for frame in list_frames(path)]
    except InputError:
        return False
    assert all(scan.pixels.ndim == 2 for scan in scans)
    return bool(scans)


def test_mutated_scan_is_decoded_or_reported(tmp_path):
    assert_enough_accepted([decode_mutated_scan(tmp_path / "scan", seed) for seed in range(FUZZ_ITERATIONS)])


def export_mutated_pdf(data, directory, seed):
    """Return whether a searchable PDF was written over the mutant."""
    path = directory / "scan.pdf"
    path.write_bytes(mutate_bytes(data, range(len(data)), Random(seed)))
    page = make_page([make_region("r1_1", text="word")])
    page = replace(page, source=replace(page.source, path=str(path)))
    try:
        [output_path] = broadsheet.save(Issue((page,)), directory, "pdf")
    except InputError:
        return False
    with pdfium.PdfDocument(output_path) as document:
        assert document[0].get_textpage().get_text_range() == "word"
    return True


def test_mutated_pdf_is_embedded_or_reported(tmp_path):
    Image.new("L", (16, 16), 200).save(tmp_path / "original.pdf", creationDate=None, modDate=None)
    data = (tmp_path / "original.pdf").read_bytes()
    assert_enough_accepted([export_mutated_pdf(data, tmp_path, seed) for seed in range(max(5, FUZZ_ITERATIONS // 5))])
