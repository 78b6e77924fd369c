"""Recovery of the lines that layout detection misses, and reporting of the lines that cannot be recognized."""

from dataclasses import replace

import numpy as np
from factories import compute_error_rate, read_image

from broadsheet.cli.run_report import RunReport
from broadsheet.errors import ExitCode
from broadsheet.geometry import Box
from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.model import Kind, Line, Region
from broadsheet.ocr.lstm import LstmRecognizer
from broadsheet.pipeline import scan_pipeline
from broadsheet.pipeline.orientation import OrientationDetector
from broadsheet.pipeline.settings import LAYOUT_DETECTORS
from broadsheet.protocols import Layout


class IncompleteLayoutDetector(NetworkLayoutDetector):
    """Returns only the multi-line paragraphs, each without its last line."""

    def __call__(self, normalized_page, direction):
        layout = super().__call__(normalized_page, direction)
        paragraphs = [region for region in layout.regions if region.kind == Kind.PARAGRAPH and len(region.lines) > 1]
        return replace(layout, regions=tuple(replace(region, lines=region.lines[:-1]) for region in paragraphs))


class FalseHeadlineLayoutDetector(NetworkLayoutDetector):
    """Returns one low-confidence line that covers the entire page."""

    def __call__(self, normalized_page, direction):
        width, height = normalized_page.size
        polygon = Box(0, 0, width, height).corners
        line = Line(polygon, baseline=((0, height), (width, height)), confidence=0.1)
        return Layout((Region("", Kind.TITLE, polygon, (line,)),))


class HeadlineDroppingRecognizer(LstmRecognizer):
    """Returns no text for the headline of `small_page`."""

    def recognize(self, normalized_page, regions):
        recognized_regions = super().recognize(normalized_page, regions)
        return [replace(region, lines=tuple(map(clear_headline_text, region.lines))) for region in recognized_regions]


def clear_headline_text(line):
    return replace(line, text="", words=()) if "GALE" in line.text else line


def test_lines_missed_by_layout_detection_are_recovered(small_page, tmp_path, monkeypatch):
    expected = read_image(small_page, tmp_path).text
    monkeypatch.setitem(LAYOUT_DETECTORS, "incomplete", IncompleteLayoutDetector)
    page = read_image(small_page, tmp_path, layout="incomplete")
    assert compute_error_rate(page.text, expected) < 0.03
    assert not page.problems


def test_unreadable_line_is_reported_with_its_box(small_page, tmp_path, monkeypatch, capsys):
    expected_box = next(region.box for region in read_image(small_page, tmp_path).regions if "GALE" in region.text)
    monkeypatch.setattr(scan_pipeline, "LstmRecognizer", HeadlineDroppingRecognizer)
    page = read_image(small_page, tmp_path, lang="eng+deu")  # No pipeline is cached for these settings.
    (problem,) = page.problems
    assert problem.kind == "unread"
    assert np.abs(np.subtract(problem.box, expected_box)).max() < 15

    report = RunReport()
    report.on_start(1)
    report.on_page_done(page.source, page.problems)
    assert report.print_summary("Read", None) == ExitCode.OK
    assert "unread in 1 place on 1 page" in capsys.readouterr().err


def test_false_headline_does_not_hide_smaller_text(small_page, tmp_path, monkeypatch):
    monkeypatch.setitem(LAYOUT_DETECTORS, "false-headline", FalseHeadlineLayoutDetector)
    monkeypatch.setattr(OrientationDetector, "is_legible", lambda self, candidate: True)
    assert "strong wind" in read_image(small_page, tmp_path, layout="false-headline", lang="eng").text
