"""Test the typesetting of synthetic pages: determinism, label accuracy, templates and custom text."""

from dataclasses import replace
from random import Random

import cv2
import numpy as np
import pytest
from factories import compute_error_rate, make_page, make_region, run_cli

import broadsheet
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, LabelOrigin, Rule
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.degradation import degrade_page
from broadsheet.train.synth.font import Font
from broadsheet.train.synth.page_layout import draw_random_page
from broadsheet.train.synth.pages import TypesetConfig, typeset_page
from broadsheet.train.synth.scripts import load_scripts
from broadsheet.train.synth.style import PageStyle
from broadsheet.train.synth.templates import draw_page_from_template


@pytest.fixture(scope="module")
def scripts_by_name():
    return {script.name: script for script in load_scripts()}


def test_pages_depend_on_seed_and_not_on_worker_count(tmp_path):
    serial_directory = tmp_path / "serial"
    parallel_directory = tmp_path / "parallel"
    for directory, jobs in ((serial_directory, 1), (parallel_directory, 2)):
        result = run_cli("synth", "-o", directory, "-n", 2, "--seed", 4, "-j", jobs, "-f", "page,yolo")
        assert result.returncode == 0
    for name in ("synth4-00002.jpg", "labels/synth4-00002.txt"):
        assert (serial_directory / name).read_bytes() == (parallel_directory / name).read_bytes()
    assert (serial_directory / "synth4-00002.jpg").read_bytes() != typeset_page(TypesetConfig(seed=5), 2).jpeg
    page = read_page_xml(serial_directory / "synth4-00002.page.xml")
    assert page.labels is LabelOrigin.TYPESET
    assert len(page.text) > 500


def test_labels_cover_every_script_and_kind_and_contain_foreground(scripts_by_name):
    assert set(scripts_by_name) == {"armenian", "latin", "blackletter", "hebrew"}
    actual_kinds = set()
    for seed, script in enumerate([*scripts_by_name.values()] * 4):
        canvas = draw_random_page(PageStyle.from_random(Random(seed), script))
        page = canvas.to_page("page.jpg")
        actual_kinds |= {region.kind for region in page.regions}
        assert page.ordered_regions == list(page.regions)
        assert page.zones
        line_boxes = [Box.from_points(line.polygon) for region in page.regions for line in region.lines]
        has_foreground = [canvas.foreground[box.top : box.bottom, box.left : box.right].any() for box in line_boxes]
        assert np.mean(has_foreground) > 0.995
    assert actual_kinds == set(Kind)


@pytest.mark.parametrize(("script_name", "language"), [("latin", "eng"), ("hebrew", "heb")])
def test_line_label_matches_recognized_text(scripts_by_name, script_name, language, tmp_path):
    script = scripts_by_name[script_name]
    font = Font(next(path for path in script.body_fonts if path.stem.startswith("DejaVu")), 28)
    canvas = Canvas(np.zeros((300, 1700), np.uint8), script.direction)
    lines = []
    for index, sentence in enumerate(script.sentences[:4]):
        lines += canvas.draw_line(sentence.split(), font, 50, 1650, 100 + 40 * index, Alignment.START)
    foreground = canvas.foreground[:, ::-1] if script.direction == "rtl" else canvas.foreground
    cv2.imwrite(tmp_path / "page.png", 255 - foreground)
    expected = " ".join(line.text for line in lines)
    actual = broadsheet.read(tmp_path, lang=language).text
    assert compute_error_rate(actual, expected) < 0.04


@pytest.mark.parametrize("seed", range(6))
def test_labels_follow_page_warp(seed):
    foreground = np.zeros((1500, 1500), np.uint8)
    foreground[200:230, 1200:1230] = 255
    page = replace(make_page([make_region("r", (1200, 200, 1230, 230))]), size=(1500, 1500))
    jpeg, labels = degrade_page(foreground, page, Random(seed))
    gray = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    left, top, right, bottom = labels.regions[0].box
    patch = gray[top - 10 : bottom + 10, left - 10 : right + 10]
    dark_points = np.argwhere(cv2.medianBlur(patch, 5) < patch.mean())
    expected_center = 24.5
    assert np.allclose(np.median(dark_points, axis=0), expected_center, atol=2)


def test_template_layout_is_filled_with_new_text(scripts_by_name):
    title = make_region("a", (50, 50, 950, 110), "x", Kind.TITLE)
    body = make_region("b", (50, 140, 950, 900), "x\n" * 25)
    template = make_page([title, body], rules=(Rule((50, 950), (950, 950)),))
    style = PageStyle.from_random(Random(1), scripts_by_name["armenian"])
    page = draw_page_from_template(template, style).to_page("page.jpg")
    assert page.regions[0].kind == Kind.TITLE
    assert len(page.parts) == 1
    assert page.rules
    assert page.regions[-1].box.bottom / page.size[1] == pytest.approx(0.9, abs=0.06)
    assert "ա" in Issue((page,)).text


def test_custom_text_is_assigned_to_its_script(tmp_path):
    (tmp_path / "a.txt").write_text("Բարեւ աշխարհ\n", "utf-8-sig")
    (tmp_path / "b.txt").write_text("Das iſt alt\n", "utf-8")
    sentences = {script.name: script.sentences for script in load_scripts([tmp_path])}
    assert sentences["armenian"] == ("Բարեւ աշխարհ",)
    assert sentences["blackletter"] == ("Das iſt alt",)
