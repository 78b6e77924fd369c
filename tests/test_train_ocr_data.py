"""Extracting, generating and splitting the lines that a recognizer is trained on."""

from dataclasses import replace

import numpy as np
import pytest
from factories import compute_error_rate, read_image
from training_helpers import extract_single_source, write_line_image

import broadsheet
from broadsheet.errors import InputError
from broadsheet.model import Issue
from broadsheet.ocr.calibration import apply_calibration
from broadsheet.ocr.language_files import LATIN_MODEL_PATH
from broadsheet.ocr.lexicon_decoder import Token
from broadsheet.ocr.traineddata.reader import load_traineddata
from broadsheet.train.ocr.discovery import discover_line_sources
from broadsheet.train.ocr.line_extraction import extract_lines
from broadsheet.train.ocr.samples import LineSample
from broadsheet.train.ocr.scoring import fit_calibration, join_tokens, recognize_samples
from broadsheet.train.ocr.synthetic_corpus import load_synthetic_corpus
from broadsheet.train.ocr.synthetic_lines import generate_synthetic_lines
from broadsheet.train.ocr.validation_split import choose_validation_split
from broadsheet.train.reviewed_pages import GroundTruth, ReviewSplit


@pytest.fixture(scope="module")
def recognized_page(small_page, tmp_path_factory):
    return read_image(small_page, tmp_path_factory.mktemp("scan"))


def list_line_texts(page):
    return [line.text for region in page.regions for line in region.lines]


def recognize_texts(samples):
    return [join_tokens(hypothesis) for hypothesis in recognize_samples(load_traineddata(LATIN_MODEL_PATH), samples, 1)]


def make_sample(text="text", **fields):
    return LineSample(np.zeros((1, 1)), text, **fields)


def format_text_region(region_id, box, transcription):
    points = " ".join(f"{x},{y}" for x, y in box.corners)
    return (
        f'<TextRegion id="{region_id}"><Coords points="{points}"/>'
        f"<TextEquiv><Unicode>{transcription}</Unicode></TextEquiv></TextRegion>"
    )


@pytest.mark.parametrize("formats", ["page", "alto", "page,alto"])
def test_lines_are_extracted_once_from_page_and_alto(formats, recognized_page, small_page, tmp_path):
    small_page.save(tmp_path / "page.png")
    broadsheet.save(Issue((recognized_page,)), tmp_path, formats)
    result = extract_single_source(tmp_path)
    expected = sorted(list_line_texts(recognized_page))
    assert sorted(sample.text for sample in result.transcribed) == expected
    assert sorted(recognize_texts(result.transcribed)) == expected
    assert not result.unlabeled


def test_region_transcription_is_paired_with_detected_lines(recognized_page, small_page, tmp_path):
    small_page.save(tmp_path / "page.png")
    headline, body = recognized_page.ordered_regions[:2]
    regions = format_text_region("headline", headline.box, "one line\ntoo many")
    regions += format_text_region("body", body.box, body.text)
    width, height = recognized_page.size
    attributes = f'imageFilename="page.png" imageWidth="{width}" imageHeight="{height}"'
    page_file = tmp_path / "page.xml"
    page_file.write_text(f"<PcGts><Page {attributes}>{regions}</Page></PcGts>")
    result = extract_single_source(tmp_path)
    assert [sample.text for sample in result.transcribed] == body.text.split("\n")
    assert result.rejections == [f"{page_file}, region headline: the transcription has 2 lines, and the scan 1"]
    assert len(result.unlabeled) == len(list_line_texts(recognized_page)) - len(body.lines)


def test_transcription_bom_whitespace_and_accents_are_normalized(tmp_path):
    write_line_image(tmp_path, "line", "café au lait", "\ufeff cafe\u0301\u00a0au  lait\r\n\r\n")
    (tmp_path / "line.png").rename(tmp_path / "line.bin.png")
    assert extract_single_source(tmp_path).transcribed[0].text == "café au lait"


def test_transcription_without_image_is_rejected(tmp_path):
    (tmp_path / "line.gt.txt").write_text("text")
    with pytest.raises(InputError, match=r"line\.gt\.txt: its scan, line,"):
        extract_single_source(tmp_path)


def test_right_to_left_transcription_is_converted_to_visual_order(tmp_path):
    write_line_image(tmp_path, "line", "placeholder", "בשנת 1948 כדי")
    assert extract_single_source(tmp_path).transcribed[0].text == "ידכ 1948 תנשב"


def test_synthetic_lines_match_their_labels_and_are_deterministic(tmp_path):
    (tmp_path / "text.txt").write_text("The mayor thanked the masons for their patience through two hard winters.")
    corpus = load_synthetic_corpus([tmp_path / "text.txt"], [])
    samples = [sample for seed in "abcdef" for sample in generate_synthetic_lines(corpus, seed)]
    expected = " ".join(sample.text for sample in samples)
    actual = " ".join(recognize_texts(samples))
    assert compute_error_rate(actual, expected) < 0.1
    assert np.array_equal(generate_synthetic_lines(corpus, "a")[0].pixels, samples[0].pixels)


def test_validation_split_holds_out_entire_titles():
    samples = [make_sample(title=f"newspaper{index % 10}") for index in range(100)]
    split = choose_validation_split(samples, 0.2, 0)
    assert (len(split.samples), len(split.titles)) == (20, 2)
    assert {sample.title for sample in split.samples} == split.titles


@pytest.mark.parametrize("title", ["courier", "held-out"])
def test_validation_split_of_single_title_draws_random_lines(title):
    split = choose_validation_split([make_sample(title=title) for _ in range(100)], 0.2, 0)
    assert (len(split.samples), split.titles) == (20, set())


def test_validation_split_uses_held_out_approved_page(recognized_page, small_page, tmp_path):
    scan = tmp_path / "page.png"
    small_page.save(scan)
    broadsheet.save(Issue((recognized_page,)), tmp_path, "page")
    (result,) = extract_lines(discover_line_sources(GroundTruth([tmp_path], {scan: ReviewSplit.HELD_OUT})), jobs=1)
    training_samples = [replace(sample, title="other", is_held_out=False) for sample in result.transcribed]
    assert choose_validation_split(training_samples + result.transcribed, 0.1, 0).samples == result.transcribed


def test_calibration_matches_observed_word_accuracy():
    hypotheses = [[Token(tuple("word"), 0, 1, 0.99, True, 0.99)]] * 400
    samples = [make_sample("word" if index % 4 else "ward") for index in range(400)]
    assert apply_calibration(fit_calibration(hypotheses, samples), 0.99, True, 4) == pytest.approx(0.75, abs=0.02)
    assert fit_calibration(hypotheses[:20], samples[:20]) is None
