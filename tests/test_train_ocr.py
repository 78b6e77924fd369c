"""The `broadsheet train ocr` command."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from cli_helpers import run_cli_in_process
from factories import compute_error_rate, read_image, render_lines
from test_scripts import ARMENIAN_LINES, FRENCH_LINES
from training_helpers import write_line_image
from typer.testing import Result

from broadsheet.ocr.language_files import ARMENIAN_MODEL_PATH, LATIN_MODEL_PATH
from broadsheet.ocr.traineddata.reader import load_traineddata
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.traineddata_writer import serialize_traineddata
from broadsheet.train.ocr.vgsl import VgslSpec, build_network

ICELANDIC_LINES = [
    "það var þá þoka",
    "við eða þið",
    "þeir fóru með það",
    "að þessu loknu",
    "bæði þar og þá",
    "hvað er það",
]


class FineTuningRun(NamedTuple):
    model_path: Path
    first_result: Result
    resumed_result: Result


def run_train_ocr(*arguments):
    return run_cli_in_process("train", "ocr", "--jobs", 1, *arguments)


@pytest.fixture(scope="module")
def word_list_path(tmp_path_factory):
    """A short word list, which saves the time of copying the base model's."""
    path = tmp_path_factory.mktemp("words") / "words.txt"
    path.write_text("þoka\nharbour\n", "utf-8")
    return path


@pytest.fixture(scope="module")
def fine_tuning_run(word_list_path, tmp_path_factory):
    """A run that adds two letters to the alphabet, and that is stopped and resumed."""
    directory = tmp_path_factory.mktemp("fine_tuning")
    for index, text in enumerate(ICELANDIC_LINES * 3):
        write_line_image(directory / "lines", f"line{index}", text)
    model_path = directory / "thorn.traineddata"
    arguments = [directory / "lines", "-o", model_path, "--words", word_list_path, "--rate", 0.03, "--validation", 20]
    first_result = run_train_ocr(*arguments, "--steps", 10)
    resumed_result = run_train_ocr(*arguments, "--steps", 80)
    return FineTuningRun(model_path, first_result, resumed_result)


def test_training_reports_new_characters_and_resumes(fine_tuning_run):
    _, first_result, resumed_result = fine_tuning_run
    assert (first_result.exit_code, resumed_result.exit_code) == (0, 0), resumed_result.stderr
    assert "þ (U+00FE latin small letter thorn) x30" in first_result.stderr
    assert "from latin.traineddata" in first_result.stderr
    assert "Resuming after step 10." in resumed_result.stderr
    base_error_rate, tuned_error_rate = (float(row.split()[-1]) for row in resumed_result.stdout.splitlines())
    assert tuned_error_rate < base_error_rate


def test_read_recognizes_new_characters_with_fine_tuned_model(fine_tuning_run, tmp_path):
    page = read_image(render_lines(ICELANDIC_LINES, "FreeSerif.ttf"), tmp_path, lang=fine_tuning_run.model_path)
    assert compute_error_rate(page.text, " ".join(ICELANDIC_LINES)) < 0.1


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_tesseract_recognizes_text_with_exported_models(fine_tuning_run, tmp_path):
    image_path = tmp_path / "page.png"
    for model_path, lines, max_error_rate in [
        (fine_tuning_run.model_path, ICELANDIC_LINES, 0.2),
        (LATIN_MODEL_PATH, FRENCH_LINES, 0.03),
        (ARMENIAN_MODEL_PATH, ARMENIAN_LINES, 0.03),
    ]:
        render_lines(lines, "FreeSerif.ttf").save(image_path)
        command = ["tesseract", image_path, "-", "--tessdata-dir", model_path.parent, "-l", model_path.stem]
        result = subprocess.run([*command, "--psm", "6"], capture_output=True, encoding="utf-8", check=True)
        assert compute_error_rate(result.stdout, " ".join(lines)) < max_error_rate


def test_invalid_transcriptions_are_reported_and_unlabeled_scans_are_self_labeled(word_list_path, small_page, tmp_path):
    directory = tmp_path / "data"
    for index in range(4):
        write_line_image(directory, f"valid{index}", "The harbour is closed until Monday")
    write_line_image(directory, "long", "Short", "Far more words than such a short line could ever hold")
    write_line_image(directory, "other", "The harbour is closed until Monday", "Wax figs, 17 quick jumpy vixens")
    write_line_image(directory, "thorn", "það var þoka")
    small_page.save(directory / "scan.png")
    options = ["--base", "eng", "--no-extend", "--steps", 2, "--words", word_list_path]
    result = run_train_ocr(directory, "-o", tmp_path / "out", *options)
    assert result.exit_code == 0
    assert "left out: 3\n" in result.stderr
    assert "long.gt.txt: 53 characters are too many" in result.stderr
    assert "other.gt.txt: it is transcribed as" in result.stderr
    assert "'þðþ' is outside" in result.stderr
    assert "lines self-labeled" in result.stderr
    assert "þ" not in load_traineddata(tmp_path / "out/model.traineddata").charset.characters


def test_new_network_trains_on_text_alone_and_is_not_overwritten_without_checkpoint(tmp_path):
    (tmp_path / "text.txt").write_text("one two three")
    model_path = tmp_path / "new.traineddata"
    arguments = ["-o", model_path, "--base", "none", "--text", tmp_path / "text.txt", "--steps", 2]
    assert run_train_ocr(*arguments).exit_code == 0
    assert set("onetwhr") < set(load_traineddata(model_path).charset.characters)
    (tmp_path / "new.checkpoint").unlink()
    assert "exists" in run_train_ocr(*arguments).stderr


def test_checkpoint_keys_and_fingerprint_match_version_0_2_0(tmp_path):
    spec = "[1,36,0,1 Mp3,3 Lfys8 O1c1]"
    write_line_image(tmp_path / "lines", "line", "abc")
    run_train_ocr(tmp_path / "lines", "-o", tmp_path, "--base", spec, "--steps", 1, "--seed", 7)
    checkpoint = torch.load(tmp_path / "model.checkpoint", weights_only=True)
    assert set(checkpoint) == {"network", "optimisers", "step", "self_labels", "fingerprint"}
    lstm_keys = [f"nodes.2.nodes.0.lstm.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
    assert list(checkpoint["network"]) == [*lstm_keys, "nodes.3.weight", "nodes.3.bias"]

    alphabet = Alphabet().add_characters("abc")
    initial_model = serialize_traineddata(build_network(VgslSpec(spec), alphabet.code_count, 7), alphabet, {})
    hashed_text = f"('{hashlib.sha256(initial_model).hexdigest()}', (['abc'], 0, False), 7)"
    assert checkpoint["fingerprint"] == hashlib.sha256(hashed_text.encode()).hexdigest()


def test_truncated_base_model_is_rejected(tmp_path):
    base_path = tmp_path / "truncated.traineddata"
    base_path.write_bytes(LATIN_MODEL_PATH.read_bytes()[:50_000])
    result = run_train_ocr("-o", tmp_path / "out", "--base", base_path)
    assert result.exit_code == 3
    assert "truncated.traineddata: not a usable language file" in result.stderr
