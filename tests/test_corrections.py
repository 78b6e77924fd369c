"""Corrections persist across runs, appear in every export, and serve as training data."""

import shutil
from unittest.mock import patch

import pytest
from cli_helpers import ALL_FORMATS, get_status, run_cli_in_process
from helpers import store_issue
from PIL import Image
from pypdf import PdfReader
from review_helpers import (
    READ_OPTIONS,
    apply_edits,
    copy_output,
    find_region,
    make_imported_page,
    make_imported_region,
    read_courier,
    read_output_file,
)

import broadsheet
from broadsheet.index.refresh import open_index
from broadsheet.model.page import ReviewState
from broadsheet.review.edit_session import EditSession
from broadsheet.review.edits import ApprovePage, LinkArticles, Reset, RetypeLine
from broadsheet.store import file_store
from broadsheet.store.file_store import compute_issue_key

TEXT_FILE_PATTERNS = "1.txt", "1.page.xml", "1.alto.xml", "1.hocr", "1.json", "*.md", "19*.jsonl", "*.iiif.json"


@pytest.fixture(scope="module")
def courier_output(tmp_path_factory):
    return read_courier(tmp_path_factory.mktemp("courier"))


@pytest.fixture
def output_directory(courier_output, tmp_path):
    return copy_output(courier_output, tmp_path)


def correct_first_page(output_directory):
    first_page, second_page = broadsheet.load(output_directory).pages
    fair_id = find_region(first_page, "autumn").id
    school_id = find_region(second_page, "room").id
    edits = RetypeLine(fair_id, 0, "The <Michaelmas> fair opens"), LinkArticles(fair_id, school_id), ApprovePage(True)
    apply_edits(output_directory, 1, *edits)


def is_corrected(output_directory):
    articles = broadsheet.load(output_directory).articles
    return any("<Michaelmas>" in article.text and article.pages == (1, 2) for article in articles)


def test_corrections_appear_in_every_export(output_directory, tmp_path):
    correct_first_page(output_directory)
    assert run_cli_in_process("export", output_directory, "-f", ALL_FORMATS).exit_code == 0
    assert run_cli_in_process("export", output_directory, "-f", "md", "-o", tmp_path / "copy").exit_code == 0
    for pattern in TEXT_FILE_PATTERNS:
        assert "Michaelmas" in read_output_file(output_directory, pattern), pattern
    assert "Michaelmas" in PdfReader(next(output_directory.rglob("*.pdf"))).pages[0].extract_text()
    assert "Michaelmas" in read_output_file(tmp_path / "copy", "*.md")
    assert not any(page["name"].endswith("/1") for page in get_status(output_directory)["doubtful"])

    apply_edits(output_directory, 1, Reset())
    run_cli_in_process("export", output_directory, "-f", "txt")
    assert "Michaelmas" not in read_output_file(output_directory, "1.hocr")


def test_corrections_survive_store_deletion_new_settings_and_new_scans(tmp_path):
    output_directory = read_courier(tmp_path)
    scan_directory = tmp_path / "scans"
    read_command = "read", scan_directory, "-o", output_directory, *READ_OPTIONS
    correct_first_page(output_directory)

    shutil.rmtree(output_directory / ".broadsheet")
    assert len(run_cli_in_process(*read_command, "--layout", "rlsa").processed_pages) == 2
    assert is_corrected(output_directory)
    assert "Michaelmas" in read_output_file(output_directory, "1.txt")

    for path in scan_directory.rglob("*.png"):
        image = Image.open(path)
        image.resize([side * 3 // 2 for side in image.size]).save(path)
    run_cli_in_process(*read_command)
    assert is_corrected(output_directory)
    assert broadsheet.load(output_directory).pages[0].review is ReviewState.CORRECTED

    # When the file shows another page, the corrections are not applied, and the next edit backs them up.
    shutil.copy(next(scan_directory.rglob("2.png")), next(scan_directory.rglob("1.png")))
    run_cli_in_process(*read_command)
    assert "ninety" in read_output_file(output_directory, "1.txt")
    apply_edits(output_directory, 1, ApprovePage(True))
    assert "Michaelmas" in read_output_file(output_directory, "1.corrections.*")


def test_damaged_corrections_are_reported_and_overwrite_no_result(output_directory):
    correct_first_page(output_directory)
    run_cli_in_process("export", output_directory, "-f", "txt")
    next(output_directory.rglob("1.corrections")).write_text("{")
    result = run_cli_in_process("export", output_directory, "-f", "txt")
    assert result.exit_code != 0
    assert "1.corrections: the corrections are damaged" in result.stderr
    assert "Michaelmas" in read_output_file(output_directory, "1.txt")


@pytest.mark.parametrize(
    ("subcommand", "train_options", "read_option", "model_name", "expected_phrases"),
    [
        ("order", ("--lang", "eng"), "--order", "order.npz", ("before", "after")),
        ("layout", ("--steps", 1), "--layout", "layout.onnx", ("val, before:", "val:")),
        ("ocr", ("--steps", 1, "--base", "eng"), "--lang", "model.traineddata", ("CER of latin", "CER of model")),
    ],
)
def test_approved_pages_train_a_usable_model(
    courier_output, output_directory, tmp_path, subcommand, train_options, read_option, model_name, expected_phrases
):
    train_command = "train", subcommand, output_directory, "-o", tmp_path / "model", "-j", 1, *train_options
    assert "is approved" in run_cli_in_process(*train_command).stderr
    for page_number in (1, 2):
        apply_edits(output_directory, page_number, ApprovePage(True))
    result = run_cli_in_process(*train_command)
    assert result.exit_code == 0, result.stderr
    assert all(phrase in result.stdout for phrase in expected_phrases), result.stdout

    scan_path = next(courier_output.parent.rglob("2.png"))
    run_cli_in_process("read", scan_path, "-o", tmp_path / "reread", read_option, tmp_path / "model" / model_name)
    assert "ninety children" in (tmp_path / "reread/2.txt").read_text()


def test_edit_decodes_only_its_own_corrections_however_many_pages_have_some(tmp_path):
    page_numbers = range(1, 71)
    pages = [make_imported_page([make_imported_region(f"p{number}_a", 0, "text")], number) for number in page_numbers]
    store_issue(tmp_path, "issue", pages)
    session = EditSession(open_index(tmp_path), None, lambda issue_name: None)
    issue_key = compute_issue_key("issue")
    with patch.object(file_store, "decode_correction", wraps=file_store.decode_correction) as decode_correction:
        for number in page_numbers:
            session.apply_edit(issue_key, number, session.open_page(issue_key, number).version, ApprovePage(True))
    assert decode_correction.call_count == len(page_numbers)
