"""The `tesseract` engine, against the real program."""

import pytest
from engine_helpers import make_scan
from factories import FRONT_PAGE_TEXT, compute_error_rate

import broadsheet
from broadsheet.errors import MissingDependencyError


def test_tesseract_replaces_text_of_every_region(front_page, tmp_path):
    scan_path = tmp_path / "front.png"
    front_page.save(scan_path)
    usages = []
    page = broadsheet.read(scan_path, engine="tesseract", jobs=1, on_usage=usages.append).pages[0]
    local_page = broadsheet.read(scan_path, jobs=1).pages[0]
    assert compute_error_rate(page.text, FRONT_PAGE_TEXT) < 0.01
    assert "tesseract-" in page.settings["models"]
    assert usages[0].fallbacks == {}
    for region, local_region in zip(page.regions, local_page.regions, strict=True):
        assert region.lines != local_region.lines


def test_missing_program_raises_dependency_error(tmp_path, monkeypatch):
    scan_path = make_scan(tmp_path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MissingDependencyError, match="needs the program tesseract"):
        broadsheet.read(scan_path, engine="tesseract")
