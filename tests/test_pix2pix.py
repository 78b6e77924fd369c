"""Test image-to-image translation: masks, tiling, degradations and `broadsheet synth --method translate`."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from cli_helpers import run_cli_in_process
from factories import make_page, make_region, read_image

import broadsheet
from broadsheet.layout.network.channels import CELL_KINDS
from broadsheet.model import Issue, Kind, LabelOrigin, Source
from broadsheet.train.dataset_splits import split_by_title
from broadsheet.train.labels import LabeledPage, load_labeled_pages
from broadsheet.train.pix2pix.degradations import DEGRADATIONS
from broadsheet.train.pix2pix.inference import GeneratorSession
from broadsheet.train.pix2pix.masks import MASK_VALUE_COUNT, SEPARATOR_VALUE, TEXT_LINE_OFFSET, build_mask_image_pair


def run_translation(output_directory, *options):
    result = run_cli_in_process("synth", "--method", "translate", "-o", output_directory, "-j", 1, *options)
    assert result.exit_code == 0


def load_pages(directory):
    labeled_pages, _ = load_labeled_pages([directory])
    return labeled_pages


@pytest.fixture(scope="module")
def real_directory(small_page, tmp_path_factory):
    """A directory with one page, in which every region is labeled as a caption with no lines."""
    directory = tmp_path_factory.mktemp("real")
    page = read_image(small_page, directory)
    regions = tuple(replace(region, kind=Kind.CAPTION, lines=()) for region in page.regions)
    page = replace(page, source=Source("page.png", 0, 1, "page"), regions=regions)
    broadsheet.save(Issue((page,)), directory, "page")
    return directory


@pytest.fixture(scope="module")
def translated_directory(real_directory, tmp_path_factory):
    """A directory with a briefly trained generator and two pages that it translated."""
    directory = tmp_path_factory.mktemp("translated")
    run_translation(directory, "--layouts", real_directory, "-n", 2, "--steps", 2)
    return directory


@pytest.fixture(scope="module")
def generator_path(translated_directory):
    return translated_directory / "generator.onnx"


def test_mask_has_labeled_kinds_and_detected_lines(real_directory):
    [labeled_page] = load_pages(real_directory)
    pair = build_mask_image_pair(labeled_page)
    caption_value = CELL_KINDS.index(Kind.CAPTION)
    caption_line_value = TEXT_LINE_OFFSET + caption_value
    assert pair.image[pair.mask == caption_line_value].mean() < 215
    assert pair.image[pair.mask == caption_value].mean() > 240
    assert set(np.unique(pair.mask[pair.mask >= TEXT_LINE_OFFSET])) == {caption_line_value, SEPARATOR_VALUE}


def test_translated_pages_keep_title_and_labels_of_source_page(real_directory, translated_directory):
    [source] = load_pages(real_directory)
    first, second = load_pages(translated_directory)
    assert first.title == "page"
    assert first.is_synthetic
    assert not first.is_complete
    assert [region.kind for region in second.page.regions] == [region.kind for region in source.page.regions]


def test_saved_generator_reproduces_pages(real_directory, translated_directory, generator_path, tmp_path):
    run_translation(tmp_path, "--layouts", real_directory, "--generator", generator_path, "-n", 1)
    assert (tmp_path / "page-0-00001.jpg").read_bytes() == (translated_directory / "page-0-00001.jpg").read_bytes()


def test_translation_without_layouts_uses_typeset_masks(generator_path, tmp_path):
    run_translation(tmp_path, "--generator", generator_path, "-n", 1)
    [labeled_page] = load_pages(tmp_path)
    assert len(labeled_page.page.regions) > 10
    assert not labeled_page.page.text


@pytest.mark.parametrize("shape", [(304, 272), (16, 16)])
def test_translation_by_quadrants_equals_single_pass(generator_path, shape):
    generator = GeneratorSession(generator_path)
    mask = np.random.default_rng(1).integers(MASK_VALUE_COUNT, size=shape)
    expected = generator.translate_tile(mask, np.random.default_rng(0).standard_normal(shape, np.float32))
    actual = generator.translate_mask(mask, np.random.default_rng(0))
    assert np.ptp(expected) > 0.01
    assert np.allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("degradation", DEGRADATIONS, ids=lambda degradation: degradation.apply.__name__)
def test_degradation_changes_image_and_keeps_labels_aligned(degradation):
    gray = np.full((1000, 1000), 200, np.uint8)
    gray[100:130, 800:830] = 20
    degraded, page = degradation.apply(gray, make_page([make_region("r", (800, 100, 829, 129))]), Random(3))
    assert (degraded != gray).any()
    dark_points = np.argwhere(degraded < 120)[:, ::-1]
    expected_box = [*dark_points.min(axis=0), *dark_points.max(axis=0)]
    assert np.allclose(page.regions[0].box, expected_box, atol=2)


def test_split_excludes_pages_translated_from_held_out_newspaper():
    real_pages = [LabeledPage(make_page(), title, frozenset()) for title in "ab"]
    translated_pages = [LabeledPage(make_page(labels=LabelOrigin.TRANSLATED), title, frozenset()) for title in "abc"]
    splits = split_by_title(real_pages + translated_pages, "50/50/0", 0)
    [held_out_page] = splits["val"]
    assert not held_out_page.is_synthetic
    assert {page.title for page in splits["train"] if page.is_synthetic} == {"a", "b", "c"} - {held_out_page.title}


@pytest.mark.parametrize(
    ("options", "expected_exit_code", "expected_message"),
    [
        (["--method", "translate"], 2, "needs --layouts"),
        (["--method", "translate", "--text", __file__], 2, "needs --method typeset"),
        (["--method", "paint"], 2, "typeset, translate"),
        (["--generator", __file__], 2, "needs --method translate"),
        (["--method", "translate", "--generator", __file__], 3, "not a generator"),
    ],
)
def test_invalid_options_fail_without_writing_output(options, expected_exit_code, expected_message, tmp_path):
    result = run_cli_in_process("synth", "-o", tmp_path / "out", *options)
    assert result.exit_code == expected_exit_code
    assert expected_message in result.stderr
    assert not (tmp_path / "out").exists()
