"""The command line as a user runs it, in a process of its own."""

import os
import sys

import numpy as np
import pytest
from factories import run_cli
from PIL import Image


@pytest.fixture
def scans(small_page, tmp_path):
    (tmp_path / "scans/Մշակ & co").mkdir(parents=True)
    small_page.save(tmp_path / "scans/Մշակ & co/[b]1.png")
    return tmp_path / "scans"


def test_output_directory_mirrors_the_input(scans, tmp_path):
    result = run_cli("read", scans, "-o", tmp_path / "out")
    assert (result.returncode, result.stdout) == (0, "")
    names = sorted(path.name for path in (tmp_path / "out/Մշակ & co").iterdir())
    assert names == ["[b]1.json", "[b]1.jsonl", "[b]1.md", "[b]1.page.xml", "[b]1.txt"]
    assert "Read 1 of 1 page" in result.stderr


def test_without_an_output_directory_text_is_printed_in_page_order(front_page, small_page, tmp_path):
    front_page.save(tmp_path / "p2.png")
    small_page.save(tmp_path / "p10.png")
    result = run_cli("read", tmp_path, "-j", 2)
    assert result.stdout.startswith("THE HARBOUR COURIER")
    assert "hospital.\n\nGALE ON THE COAST" in result.stdout


def test_unreadable_file_is_named_and_the_others_finish(scans, tmp_path):
    (scans / "[red]cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    result = run_cli("read", scans, "-o", tmp_path / "out", "--format", "txt")
    assert result.returncode == 5
    assert "[red]cut.jpg" in result.stderr
    assert [path.name for path in (tmp_path / "out").glob("[!.]*/*")] == ["[b]1.txt"]


@pytest.mark.parametrize(
    ("options", "expected_code", "expected_message"),
    [
        (["--lang", "hey"], 2, "Did you mean"),
        (["--layout", "magic"], 2, "choose from network, rlsa"),
        (["--order", "random"], 2, "Unknown order 'random'"),
        (["--format", "docx"], 2, "Unknown format 'docx'"),
        (["--format", "page"], 2, "add -o"),
        (["--lang", "absent.traineddata"], 4, "absent.traineddata: no such language file"),
        (["--layout", "absent.onnx"], 3, "absent.onnx"),
        (["-o", __file__], 1, "cannot be used as the output directory"),
        (["--lang", "heb"], 5, "does not read as heb"),
    ],
)
def test_exit_code_identifies_the_cause(scans, options, expected_code, expected_message):
    result = run_cli("read", scans, *options)
    assert result.returncode == expected_code
    assert expected_message in result.stderr


def test_missing_file_is_unreadable_input(tmp_path):
    result = run_cli("read", tmp_path / "absent.tif")
    assert result.returncode == 3
    assert "absent.tif: No such file" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_every_command_accepts_a_file_name_that_is_not_utf8(small_page, tmp_path):
    small_page.save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    assert run_cli("read", tmp_path, "-o", tmp_path / "out").returncode == 0
    assert run_cli("show", tmp_path / "out", "-o", tmp_path / "out").returncode == 0
    assert len(list((tmp_path / "out").glob("caf*"))) == 6
    assert run_cli("export", tmp_path / "out", "-f", "mets,hocr,pdf,iiif").returncode == 0
    assert "caf" in run_cli("status", tmp_path / "out", "--json").stdout


def test_show_draws_a_scan_or_its_stored_result(scans, small_page, tmp_path):
    run_cli("read", scans, "-o", tmp_path / "out", "-f", "json,yolo")
    assert run_cli("show", tmp_path / "out", "-o", tmp_path / "stored.png").returncode == 0
    assert run_cli("show", scans, "-o", tmp_path / "fresh").returncode == 0
    overlay = np.asarray(Image.open(tmp_path / "stored.png"))
    assert overlay.shape == (small_page.height, small_page.width, 3)
    assert (np.ptp(overlay, axis=2) > 100).sum() > 2000
    assert (overlay == np.asarray(Image.open(tmp_path / "fresh/Մշակ & co/[b]1.overlay.png"))).all()


def test_show_never_draws_over_the_scan(scans):
    scan = next(scans.rglob("*.png"))
    original_data = scan.read_bytes()
    assert run_cli("show", scan, "-o", scan).returncode == 2
    assert scan.read_bytes() == original_data
