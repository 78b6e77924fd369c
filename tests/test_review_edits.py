"""The effect of edits on regions and links, without a server."""

import msgspec
import pytest
from factories import make_page, make_region
from helpers import store_issue
from review_helpers import apply_edits, copy_output, find_region, read_courier

from broadsheet.errors import UsageError
from broadsheet.geometry import Box
from broadsheet.model import Kind, Link
from broadsheet.review import edits
from broadsheet.review.undo_history import MAX_UNDO_STEPS, UndoHistory


@pytest.fixture(scope="module")
def courier_output(tmp_path_factory):
    return read_courier(tmp_path_factory.mktemp("courier"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"do": "arrange", "parts": [["a"]]}, edits.ArrangeRegions([["a"]])),
        ({"do": "link", "region": "a", "target": "b"}, edits.LinkArticles("a", "b")),
        ({"do": "unlink", "region": "a"}, edits.UnlinkArticle("a")),
        ({"do": "classify", "region": "a", "kind": "title"}, edits.ClassifyRegion("a", Kind.TITLE)),
        ({"do": "draw", "box": [1, 2, 3, 4]}, edits.DrawRegion(Box(1, 2, 3, 4))),
        ({"do": "resize", "region": "a", "box": [1, 2, 3, 4]}, edits.ResizeRegion("a", Box(1, 2, 3, 4))),
        ({"do": "reread", "region": "a"}, edits.RereadRegion("a")),
        ({"do": "delete", "region": "a"}, edits.DeleteRegion("a")),
        ({"do": "retype", "region": "a", "line": 1, "text": "x"}, edits.RetypeLine("a", 1, "x")),
        ({"do": "settle", "flag": "text 1"}, edits.SettleFlag("text 1")),
        ({"do": "approve", "approved": True}, edits.ApprovePage(True)),
        ({"do": "reset"}, edits.Reset()),
        ({"do": "undo"}, edits.Undo()),
        ({"do": "redo"}, edits.Redo()),
    ],
)
def test_browser_messages_decode_to_edits(message, expected):
    assert msgspec.convert(message, edits.Edit) == expected


def test_links_follow_their_text_and_manual_links_take_precedence(tmp_path):
    def make_two_article_page(number):
        regions = [make_region(f"r{number}_{row}", (0, 200 * row, 100, 200 * row + 100), "text") for row in (1, 2, 3)]
        return make_page(regions[:2], regions[2:], number=number)

    def edit_and_list_links(page_number, *page_edits):
        return [(link.source, link.target) for link in apply_edits(tmp_path, page_number, *page_edits).issue.links]

    pages = [make_two_article_page(number) for number in (1, 2, 3)]
    store_issue(tmp_path, "a", pages, [Link("r1_1", "r3_1", "note", 0.9)])
    assert edit_and_list_links(1, edits.ArrangeRegions([["r1_1"], ["r1_2"], ["r1_3"]])) == [("r1_2", "r3_1")]
    assert edit_and_list_links(3, edits.DeleteRegion("r3_1")) == [("r1_2", "r3_2")]
    assert edit_and_list_links(2, edits.LinkArticles("r2_3", "r3_2")) == [("r2_3", "r3_2")]
    with pytest.raises(UsageError, match="already linked"):
        edit_and_list_links(1, edits.LinkArticles("r1_3", "r3_2"))
    with pytest.raises(UsageError, match="continue in itself"):
        edit_and_list_links(3, edits.LinkArticles("r3_2", "r2_3"))
    with pytest.raises(UsageError, match="not on another page"):
        edit_and_list_links(1, edits.LinkArticles("r1_1", "r1_3"))
    assert edit_and_list_links(2, edits.UnlinkArticle("r2_3"), edits.Undo()) == [("r2_3", "r3_2")]


def test_draw_takes_over_a_corrected_line_without_duplicating_it(courier_output, tmp_path):
    output_directory = copy_output(courier_output, tmp_path)
    before = apply_edits(output_directory, 1).page
    region = find_region(before, "strong wind")
    draw = edits.DrawRegion(Box.from_points(region.lines[0].polygon))
    after = apply_edits(output_directory, 1, edits.RetypeLine(region.id, 0, "A mighty wind"), draw).page
    assert len(after.regions) == len(before.regions) + 1
    assert after.text.split()[:7] == ["GALE", "ON", "THE", "COAST", "A", "mighty", "wind"]
    assert after.text.count("wind") == before.text.count("wind")


def test_resize_reports_excluded_lines_as_unread(courier_output, tmp_path):
    output_directory = copy_output(courier_output, tmp_path)
    region = find_region(apply_edits(output_directory, 1).page, "strong wind")
    page = apply_edits(
        output_directory, 1, edits.ResizeRegion(region.id, Box.from_points(region.lines[0].polygon))
    ).page
    assert sum(problem.kind == "unread" for problem in page.problems) == len(region.lines) - 1


def test_drawn_region_is_inserted_after_a_short_line_above_it(tmp_path):
    masthead = make_region("r1_1", (0, 0, 900, 50), "MASTHEAD")
    short_line = make_region("r1_2", (0, 100, 60, 120), "end.")
    store_issue(tmp_path, "a", [make_page([masthead], [short_line])])
    draw = edits.DrawRegion(Box(0, 130, 300, 200))
    page = apply_edits(tmp_path, 1, draw, recognize=lambda _, box: make_region("", box, "New")).page
    assert [part.regions for part in page.parts] == [("r1_1",), ("r1_2", "r1_3")]


def test_undo_history_is_bounded_and_a_new_edit_clears_redo():
    history = UndoHistory(None)
    for step in range(MAX_UNDO_STEPS + 5):
        history = history.push(str(step).encode())
    assert len(history.undo_stack) == MAX_UNDO_STEPS
    undone = history.undo()
    assert undone.push(undone.current).redo() == history
    assert not undone.push(b"new").redo_stack
