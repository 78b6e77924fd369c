"""The flags of the review queue: their order, reasons and stored names."""

from dataclasses import replace

import pytest
from factories import make_page, make_region
from helpers import store_issue
from review_helpers import apply_edits

from broadsheet.geometry import Box
from broadsheet.index.listings import load_queue
from broadsheet.index.refresh import open_index
from broadsheet.index.review_flags import FlagKind, ReviewFlag
from broadsheet.model import Kind, Part, Problem
from broadsheet.review.edits import ApprovePage, ArrangeRegions, RetypeLine, SettleFlag


def list_flags(output_directory, kind=""):
    return [entry.flag for entry in load_queue(open_index(output_directory), kind, limit=100).entries]


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        (ReviewFlag(1, FlagKind.JOIN, 0.5, "", ("r1_7", "r1_8")), "join 7 8"),
        (ReviewFlag(12, FlagKind.JUMP, 0.5, "", ("r12_30",)), "jump 30"),
        (ReviewFlag(1, FlagKind.TEXT, 0.5, "", ("r1_7",), line_index=2), "text 7"),
        (ReviewFlag(1, FlagKind.UNREAD, 0.5, "", box=Box(1, 2, 3, 4)), "unread 1 2 3 4"),
        (ReviewFlag(1, FlagKind.PAGE, 1, ""), "page"),
        (ReviewFlag(2, FlagKind.TEXT, 0.5, "", ("p2_block_0",)), "text block_0"),
        (ReviewFlag(1, FlagKind.JOIN, 0.5, "", ("block1", "P1_TB00003")), "join block1 P1_TB00003"),
    ],
)
def test_flag_name_matches_the_stored_format(flag, expected):
    assert flag.name == expected


def test_queue_is_sorted_by_weight_and_drops_resolved_flags(tmp_path):
    title = make_region("r1_4", (0, 600, 100, 700), "blurred wordz", Kind.TITLE)
    title = replace(title, lines=(replace(title.lines[0], confidence=0.5),))
    marker = make_region("r1_3", (0, 400, 100, 500), "(Continued on page 2)")
    page = replace(
        make_page([make_region("r1_1", text="one"), make_region("r1_2", text="two"), marker], [title]),
        parts=(Part(("r1_1", "r1_2", "r1_3"), (0.3, 0.99)), Part(("r1_4",))),
        problems=(Problem("unread", "", Box(0, 900, 400, 920)),),
    )
    store_issue(tmp_path, "a", [page, make_page([make_region("r2_1", text="other")], number=2)])

    flags = list_flags(tmp_path)
    expected_prefixes = ["Jump with no target", "Doubtful join, 30% sure", "Unread ink", "Low-confidence text"]
    for flag, prefix in zip(flags, expected_prefixes, strict=True):
        assert flag.reason.startswith(prefix)
    apply_edits(tmp_path, 1, SettleFlag(flags[1].name), RetypeLine("r1_4", 0, "blurred words"))
    assert [flag.kind for flag in list_flags(tmp_path)] == [FlagKind.JUMP, FlagKind.UNREAD]
    apply_edits(tmp_path, 1, ApprovePage(True))
    assert not list_flags(tmp_path)


def test_article_boundary_in_mid_sentence_is_flagged(tmp_path):
    before = make_region("r1_1", text="The boats are\nout on the")
    after = make_region("r1_2", text="open sea, and\nwill be back.")
    store_issue(tmp_path, "a", [make_page([before], [after])])
    [flag] = list_flags(tmp_path, FlagKind.JOIN)
    assert flag.region_ids == ("r1_1", "r1_2")
    assert "starts in mid-sentence" in flag.reason


def test_low_confidence_opening_stays_flagged_after_other_edits(tmp_path):
    def make_article(title_id, body_id):
        return [make_region(title_id, text="NEWS", kind=Kind.TITLE), make_region(body_id, text="All is well.")]

    page = make_page(make_article("r1_1", "r1_2"), make_article("r1_3", "r1_4"))
    store_issue(tmp_path, "a", [replace(page, parts=(page.parts[0], replace(page.parts[1], opening=0.4)))])
    apply_edits(tmp_path, 1, ArrangeRegions([["r1_1", "r1_2"], ["r1_3", "r1_4"]]))
    [flag] = list_flags(tmp_path, FlagKind.JOIN)
    assert flag.weight == 0.6
    assert "may continue an earlier story" in flag.reason
