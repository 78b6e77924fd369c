"""The local orders, and the models and decoding that they are built on."""

from dataclasses import replace

import numpy as np
import pytest
from factories import make_column_region, make_region
from hypothesis import given, settings
from hypothesis import strategies as st

from broadsheet.geometry import Box
from broadsheet.model import Kind, Line, Region, Rule, Zone, compute_bounding_polygon
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.chain_decoding import decode_chains, propagate_beliefs
from broadsheet.reading_order.continuity.ngram_model import NgramModel
from broadsheet.reading_order.ordering.mlp import decode_greedily
from broadsheet.reading_order.ordering.registry import LOCAL_ORDERS, load_orderer

ORDERERS = {method: load_orderer(method) for method in LOCAL_ORDERS}
PIXELS_PER_UNIT = 100
TWO_BY_TWO_BOXES = {"a": (0, 0, 10, 9), "b": (0, 11, 10, 20), "c": (11, 0, 21, 9), "d": (11, 11, 21, 20)}
MIDDLE_SEPARATOR = Rule((0, 1000), (2100, 1000))


def order_regions(regions, method="learned", direction="ltr", rules=(), zones=()):
    """Return the ordered region ids as one string, with a space between parts."""
    layout = Layout(tuple(reversed(regions)), tuple(rules), tuple(zones))
    parts = ORDERERS[method](layout, direction)
    return " ".join("".join(part.regions) for part in parts)


def order_boxes(boxes_by_id, method="topological", kinds_by_id=None, **options):
    """Like `order_regions`, for boxes in units of `PIXELS_PER_UNIT`. Their kind defaults to paragraph."""
    regions = []
    for region_id, box in boxes_by_id.items():
        kind = (kinds_by_id or {}).get(region_id, Kind.PARAGRAPH)
        regions.append(make_region(region_id, [round(PIXELS_PER_UNIT * edge) for edge in box], kind=kind))
    return order_regions(regions, method, **options)


@pytest.mark.parametrize("method", LOCAL_ORDERS)
def test_order_is_column_major_in_both_directions(method):
    boxes = {"a": (0, 0, 10, 9), "b": (0, 9.1, 10, 20), "c": (11, 0, 21, 13), "d": (11, 13.1, 21, 20)}
    assert order_boxes(boxes, method).replace(" ", "") == "abcd"
    assert order_boxes(boxes, method, direction="rtl").replace(" ", "") == "cdab"


def test_slight_horizontal_overlap_keeps_columns_separate():
    assert order_boxes(TWO_BY_TWO_BOXES | {"b": (0, 11, 11.3, 20)}) == "abcd"


def test_spanning_title_or_separator_ends_columns_above_it():
    assert order_boxes(TWO_BY_TWO_BOXES | {"H": (3, 9.2, 18, 10.8)}, kinds_by_id={"H": Kind.TITLE}) == "ac Hbd"
    assert order_boxes(TWO_BY_TWO_BOXES, rules=[MIDDLE_SEPARATOR]) == "acbd"


def test_whitespace_order_cuts_at_projection_gaps():
    assert order_boxes(TWO_BY_TWO_BOXES, "whitespace") == "acbd"


def test_separators_order_cuts_only_at_separators():
    assert order_boxes(TWO_BY_TWO_BOXES, "separators") == "abcd"
    assert order_boxes(TWO_BY_TWO_BOXES, "separators", rules=[MIDDLE_SEPARATOR]) == "acbd"


def test_zones_order_groups_only_by_zones():
    zones = [Zone(Box(0, top, 2100, top + 1000).corners) for top in (0, 1000)]
    assert order_boxes(TWO_BY_TWO_BOXES, "zones") == "abcd"
    assert order_boxes(TWO_BY_TWO_BOXES, "zones", zones=zones) == "ac bd"


def test_greedy_decoding_breaks_cycle_at_weakest_pair():
    precedence = np.array([[0.5, 0.1, 0.6], [0.9, 0.5, 0.1], [0.4, 0.9, 0.5]])
    assert decode_greedily(precedence) == [2, 1, 0]


def test_page_number_precedes_body():
    assert order_boxes(TWO_BY_TWO_BOXES | {"n": (20, -2, 21, -1)}, kinds_by_id={"n": Kind.PAGE_NUMBER}) == "n abcd"


def test_spread_is_ordered_page_by_page_with_running_titles():
    column_lefts = {"a": 0, "b": 10.3, "c": 24, "d": 34.3}
    columns = {region_id: (left, 0, left + 10, 20) for region_id, left in column_lefts.items()}
    running_titles = {"m": (5, -2, 15, -1), "n": (29, -2, 39, -1)}
    kinds_by_id = dict.fromkeys(running_titles, Kind.RUNNING_TITLE)
    assert order_boxes(columns | running_titles, kinds_by_id=kinds_by_id) == "m ab n cd"


def test_short_regions_stay_in_column_and_row_is_ordered_left_to_right():
    boxes = {"a": (0, 0, 10, 5), "s": (7, 5, 10, 6), "t": (0, 7.1, 2, 8), "u": (6, 7, 9, 8), "b": (0, 8, 10, 20)}
    assert order_boxes(boxes | {"c": (11, 0, 21, 20)}) == "astubc"


def test_box_overlapping_two_paragraphs_does_not_merge_them_into_row():
    boxes = {"x": (0, 0, 21, 5), "a": (1, 3, 10, 4), "b": (0, 4, 10, 8), "c": (11, 4, 21, 20), "d": (0, 8, 10, 20)}
    assert order_boxes(boxes).replace("x", "") == "abdc"


def make_slanted_paragraph(column_index, row_index):
    lines = []
    for top in range(600 * row_index, 600 * (row_index + 1), 100):
        left = 1050 * column_index - top // 25
        box = Box(left, top, left + 1000, top + 60)
        lines.append(Line(box.corners, ((box.left, box.bottom), (box.right, box.bottom))))
    return Region(f"{column_index}{row_index}", Kind.PARAGRAPH, compute_bounding_polygon(lines), tuple(lines))


@pytest.mark.parametrize("method", ["learned", "topological"])
def test_slanted_columns_are_not_interleaved(method):
    regions = [make_slanted_paragraph(column_index, row_index) for column_index in range(3) for row_index in range(10)]
    expected = "".join(region.id for region in regions)
    assert order_regions(regions, method).replace(" ", "") == expected


def test_learned_order_follows_article_below_adjacent_article():
    regions = [
        make_column_region("A", 0, 0, 1, "FIRE AT THE MILL", kind=Kind.TITLE),
        make_column_region("b", 0, 3, 60, start="The mill", end="and the engines ar-"),
        make_column_region("C", 1, 0, 1, "NEW SCHOOL OPENS", kind=Kind.TITLE),
        make_column_region("d", 1, 3, 36, start="The school", end="went home."),
        make_column_region("e", 1, 41, 22, start="rived too late", end="no one was hurt."),
        make_column_region("F", 2, 0, 1, "MARKET PRICES", kind=Kind.TITLE),
        make_column_region("g", 2, 3, 60, start="Wheat", end="as before."),
    ]
    rules = [Rule((1040, 2000), (2040, 2000)), Rule((1020, 0), (1020, 3150)), Rule((2060, 0), (2060, 3150))]
    assert order_regions(regions, rules=rules) == "Abe Cd Fg"
    assert order_regions(regions, "topological", rules=rules) == "Ab Cde Fg"


def test_learned_order_finds_feuilleton_without_separators_or_text():
    regions = [make_column_region(region_id, index, 0, 70) for index, region_id in enumerate("abcd")]
    regions += [make_column_region("F", 0, 74, 1, kind=Kind.TITLE), make_column_region("g", 0, 76, 28)]
    regions += [make_column_region(region_id, index, 74, 30) for index, region_id in enumerate("hij", 1)]
    assert order_regions([replace(region, lines=()) for region in regions]) == "abcd Fghij"


def test_learned_order_defers_picture_keeps_table_inline_and_excludes_advertisement():
    regions = [
        make_column_region("A", 0, 0, 1, "THE REGATTA", kind=Kind.TITLE),
        make_column_region("b", 0, 3, 10, start="The race", end="and so the"),
        replace(make_column_region("P", 0, 14, 15, kind=Kind.PICTURE), lines=()),
        make_column_region("q", 0, 29, 1, "The winning crew.", kind=Kind.CAPTION),
        make_column_region("c", 0, 31, 10, start="boats came", end="as follows."),
        make_column_region("t", 0, 41, 5, kind=Kind.TABLE),
        make_column_region("d", 0, 46, 14, start="The cup", end="was won."),
        make_column_region("X", 1, 0, 60, kind=Kind.ADVERTISEMENT),
    ]
    assert order_regions(regions) == "AbcPqtd X"


def test_join_confidence_is_higher_for_hyphenated_word_than_for_ambiguous_pair():
    def compute_join_confidence(first, second):
        first_part = ORDERERS["learned"](Layout((first, second)), "ltr")[0]
        return first_part.joins[0] if first_part.joins else 0

    hyphenated = compute_join_confidence(
        make_column_region("a", 0, 0, 20, end="and the engines ar-"),
        make_column_region("b", 0, 20, 20, start="rived too late"),
    )
    ambiguous = compute_join_confidence(
        make_column_region("a", 0, 0, 20, end="The end."), make_column_region("b", 1, 9, 20, start="Another")
    )
    assert 1 >= hyphenated > 0.9 > ambiguous >= 0


def test_opening_confidence_is_higher_for_title_than_for_paragraph():
    def compute_opening_confidence(text, kind):
        regions = (
            make_column_region("a", 0, 0, 20, start="The mill", end="went home."),
            make_column_region("b", 0, 26, 2, text, "opens", kind),
            make_column_region("c", 0, 30, 20, start="The school"),
        )
        parts = ORDERERS["learned"](Layout(regions, (Rule((0, 1150), (1000, 1150)),)), "ltr")
        return next((part.opening for part in parts if part.regions[0] == "b"), 0)

    title_confidence = compute_opening_confidence("NEW SCHOOL", Kind.TITLE)
    paragraph_confidence = compute_opening_confidence("A new school", Kind.PARAGRAPH)
    assert 1 >= title_confidence > max(0.8, paragraph_confidence)


def test_ngram_model_prefers_suffix_that_completes_hyphenated_word():
    texts = ["the government met and the government fell, said the govern-", "ment at last", "ous at last"]
    correct_score, incorrect_score = NgramModel(texts).score_joins(np.array([0, 0]), np.array([1, 2]))
    assert correct_score > 1
    assert incorrect_score < 0


def test_decoding_allows_one_successor_and_no_cycle():
    first = np.array([0, 1, 2, 0])
    second = np.array([1, 2, 0, 2])
    probabilities = np.array([0.9, 0.8, 0.7, 0.6])
    assert decode_chains(4, first, second, probabilities, 0.5) == [[0, 1, 2], [3]]
    assert propagate_beliefs(4, first, second, probabilities)[3] < 0.2


POSITIONS = st.integers(0, 2000)
LENGTHS = st.sampled_from([0, 1, 30, 400, 900])
BOXES = st.builds(lambda x, y, width, height: Box(x, y, x + width, y + height), POSITIONS, POSITIONS, LENGTHS, LENGTHS)
TEXTS = st.sampled_from(["", " ", "-", "Word.", "a b-\nc", "\n", "\ud800"])
REGION_FIELDS = st.lists(st.tuples(BOXES, TEXTS, st.sampled_from(Kind)), max_size=20)


@pytest.mark.parametrize("method", LOCAL_ORDERS)
@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=60)
@given(REGION_FIELDS, st.lists(BOXES, max_size=4), st.sampled_from(["ltr", "rtl"]))
def test_order_is_permutation_of_overlapping_and_duplicate_regions(method, region_fields, zone_boxes, direction):
    fields_with_duplicates = region_fields + region_fields[:2]
    regions = tuple(make_region(str(index), *fields) for index, fields in enumerate(fields_with_duplicates))
    rules = tuple(Rule(box[:2], box[2:]) for box in zone_boxes)
    zones = tuple(Zone(box.corners) for box in zone_boxes)
    parts = ORDERERS[method](Layout(regions, rules, zones), direction)
    actual_ids = sorted(region_id for part in parts for region_id in part.regions)
    assert actual_ids == sorted(region.id for region in regions)
    for part in parts:
        assert part.regions
        assert len(part.joins) in (0, len(part.regions) - 1)
        assert all(0 <= join <= 1 for join in part.joins)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(BOXES, max_size=15, unique=True), st.randoms())
def test_learned_order_is_invariant_to_input_order(boxes, random):
    regions = [make_region(chr(ord("a") + index), box) for index, box in enumerate(boxes)]
    assert order_regions(random.sample(regions, len(regions))) == order_regions(regions)
