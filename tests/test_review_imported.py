"""Search and review of imported pages: arbitrary region ids, physical units, no words, and no scan."""

from dataclasses import replace

import pytest
from browser import launch_chromium
from browser_helpers import open_review_tab
from helpers import store_issue
from PIL import Image
from playwright.sync_api import expect
from review_helpers import (
    apply_edits,
    find_hits,
    find_region,
    make_imported_page,
    make_imported_region,
    start_review_server,
    store_imported_issue,
)

import broadsheet
from broadsheet.errors import InputError, UsageError
from broadsheet.geometry import Box
from broadsheet.index.article_text import locate_words
from broadsheet.index.refresh import open_index
from broadsheet.model import Kind, Source, Unit
from broadsheet.review.edits import (
    ApprovePage,
    ArrangeRegions,
    ClassifyRegion,
    DeleteRegion,
    DrawRegion,
    LinkArticles,
    RereadRegion,
    ResizeRegion,
    RetypeLine,
    SettleFlag,
)
from broadsheet.review.views import build_queue_view

LAST_LINE_BOX = Box(100, 500, 1100, 600)


@pytest.fixture
def output_directory(tmp_path):
    return store_imported_issue(tmp_path)


def test_search_locates_a_hit_in_a_line_without_words(output_directory):
    [hit] = find_hits(output_directory, '"back late"')
    [article, _] = broadsheet.load(output_directory).articles
    assert list(locate_words(article, hit.spans)) == [("P1_TB00003", 2, LAST_LINE_BOX)]


def test_edits_that_need_no_pixels_are_stored(output_directory):
    apply_edits(
        output_directory,
        1,
        RetypeLine("P1_TB00003", 0, "The old keeper"),
        RetypeLine("empty-block", 0, "Signed"),
        ClassifyRegion("empty-block", Kind.SIGNATURE),
        DeleteRegion("illustration.1"),
        ArrangeRegions([["empty-block"], ["block1", "P1_TB00003"]]),
        LinkArticles("P1_TB00003", "p2_block_0"),
        ApprovePage(True),
    )
    issue = broadsheet.load(output_directory)
    assert issue.pages[0].is_approved
    assert issue.pages[0].unit is Unit.MM10
    assert [article.pages for article in issue.articles] == [(1,), (1, 2)]
    assert [word.text for word in find_region(issue.pages[0], "old").lines[0].words] == ["The", "old", "keeper"]


@pytest.mark.parametrize("unit", Unit)
def test_draw_without_scan_takes_over_existing_lines(tmp_path, unit):
    page = apply_edits(store_imported_issue(tmp_path, unit), 1, DrawRegion(LAST_LINE_BOX)).page
    assert page.parts[0].regions[1:3] == ("P1_TB00003", "r1_1")
    assert [region.text for region in page.ordered_regions[1:3]] == [
        "The lighthouse keeper\nrowed out at dawn",
        "and came back late.",
    ]


def test_drawn_region_id_is_unique_in_the_issue(tmp_path):
    pages = [
        make_imported_page([make_imported_region("block", 100, "one")]),
        make_imported_page([make_imported_region("r1_1", 100, "two")], number=2),
    ]
    store_issue(tmp_path, "a", pages)
    page = apply_edits(tmp_path, 1, DrawRegion(LAST_LINE_BOX)).page
    assert [(region.id, region.kind) for region in page.regions] == [("block", Kind.PARAGRAPH), ("r1_2", Kind.PICTURE)]


def test_resize_without_scan_keeps_lines_that_lay_outside_the_region(tmp_path):
    region = make_imported_region("block", 300, "inside", "outside")
    store_issue(tmp_path, "a", [make_imported_page([replace(region, polygon=Box(100, 300, 1100, 400).corners)])])
    page = apply_edits(tmp_path, 1, ResizeRegion("block", Box(50, 250, 1200, 400))).page
    assert page.regions[0].box == Box(50, 250, 1200, 400)
    assert page.regions[0].text == "inside\noutside"
    assert not page.problems


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (ResizeRegion("P1_TB00003", LAST_LINE_BOX), "leaves out 2 lines, and there is no scan"),
        (RereadRegion("P1_TB00003"), "Page 1 has no scan"),
    ],
)
def test_edit_that_would_lose_text_is_rejected_without_scan(output_directory, edit, message):
    with pytest.raises(UsageError, match=message):
        apply_edits(output_directory, 1, edit)
    assert not list(output_directory.rglob("*.corrections"))


@pytest.mark.parametrize(("unit", "message"), [(Unit.MM10, "has no scan"), (Unit.PIXEL, "the scan has 300x400 pixels")])
def test_scan_in_other_coordinates_is_not_recognized(tmp_path, unit, message):
    scan_path = tmp_path / "scan.png"
    Image.new("L", (300, 400), 255).save(scan_path)
    store_imported_issue(tmp_path, unit, source=Source(str(scan_path), 0, 1, "1"))
    with pytest.raises((UsageError, InputError), match=message):
        apply_edits(tmp_path, 1, RereadRegion("P1_TB00003"))


def test_reread_uses_the_default_language_if_the_page_has_none(tmp_path, small_page):
    scan_path = tmp_path / "scan.png"
    small_page.save(scan_path)
    region = replace(make_imported_region("block1", 0), polygon=Box(0, 0, *small_page.size).corners)
    page = make_imported_page([region], unit=Unit.PIXEL)
    store_issue(tmp_path, "a", [replace(page, source=Source(str(scan_path), 0, 1, "1"), size=small_page.size)])
    assert "fishing boats" in apply_edits(tmp_path, 1, RereadRegion("block1")).page.text


@pytest.mark.parametrize(
    "region_ids",
    [("block1", "block2", "block3"), ("a_1", "b_1", "c_1"), ("r1_1", "r2_1", "r3_1"), ("r1_1", "p1_1", "r1_x", "x")],
)
def test_settling_one_flag_leaves_the_others(tmp_path, region_ids):
    regions = [make_imported_region(region_id, 200 * index, "Text.") for index, region_id in enumerate(region_ids)]
    regions = [replace(region, lines=(replace(region.lines[0], confidence=0.5),)) for region in regions]
    store_issue(tmp_path, "a", [make_imported_page(regions)])

    def list_flag_names():
        return [flag["name"] for flag in build_queue_view(open_index(tmp_path), "text")["flags"]]

    flag_names = list_flag_names()
    assert len(set(flag_names)) == len(region_ids)
    apply_edits(tmp_path, 1, SettleFlag(flag_names[0]))
    assert set(list_flag_names()) == set(flag_names[1:])


def test_browser_draws_the_text_on_a_blank_page(output_directory):
    with (
        launch_chromium() as browser,
        start_review_server(output_directory) as server,
        open_review_tab(browser, server.url, output_directory) as tab,
    ):
        expect(tab.page.locator("#missing-scan")).to_contain_text("This page has no scan")
        page_box = tab.page.locator(".blank-page").bounding_box()
        assert page_box["width"] / page_box["height"] == pytest.approx(2100 / 2970, abs=0.01)
        text_box = tab.page.locator(".blank-page text", has_text="THE HARBOUR").bounding_box()
        outline_box = tab.locate_outline("THE HARBOUR").bounding_box()
        assert text_box["y"] == pytest.approx(outline_box["y"], abs=5)

        tab.retype_line("lighthouse", "The old keeper")
        expect(tab.page.locator("#editor img")).to_be_hidden()
        expect(tab.page.locator(".blank-page")).to_contain_text("The old keeper")
        tab.press_keys("Escape", "r")
        expect(tab.page.locator("#notice")).to_contain_text("has no scan")
        assert "The old keeper" in tab.load_stored_page().text
