"""Seeded property tests of geometry, of every local order and of every output format.

For a longer search: BROADSHEET_FUZZ=20000 pytest tests/test_properties.py
"""

import io
import json
import os
import re
from dataclasses import replace
from itertools import pairwise

import lxml.html
import numpy as np
import pypdf
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from broadsheet.formats.json_format import read_json_result
from broadsheet.formats.layout_reader import read_layout
from broadsheet.formats.registry import FORMATS, PageFormat
from broadsheet.formats.yolo.labels import read_yolo
from broadsheet.geometry import (
    Box,
    compute_centerline,
    compute_pairwise_overlaps,
    compute_weighted_median,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    round_to_polygon,
    transform_points,
)
from broadsheet.model import Issue, Kind, Line, Page, Part, Region, Rule, Source, Word, Zone
from broadsheet.model.class_aliases import LAYOUT_CLASSES
from broadsheet.model.transform import PageTransform
from broadsheet.pipeline.layout_pipeline import order_page
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.registry import LOCAL_ORDERS

EXAMPLE_COUNT = int(os.environ.get("BROADSHEET_FUZZ", 150)) // 10
SEEDED_SETTINGS = settings(
    max_examples=EXAMPLE_COUNT,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # Shrinking a page takes minutes.
    suppress_health_check=list(HealthCheck),
)

PAGE_SIDE_PIXELS = 2000
NON_ASCII_LETTERS = "éՀ新𝔘"
# A coarse grid produces boxes that coincide, touch, or have no area.
COORDINATES = st.integers(0, PAGE_SIDE_PIXELS - 1) | st.sampled_from([0, 500, 1000, PAGE_SIDE_PIXELS - 1])
POINTS = st.tuples(COORDINATES, COORDINATES)
BOXES = st.lists(POINTS, min_size=2, max_size=2).map(Box.from_points)
POLYGONS = BOXES.map(lambda box: box.corners) | st.lists(POINTS, min_size=2, max_size=6).map(tuple)
CONFIDENCES = st.integers(0, 1000).map(lambda thousandths: thousandths / 1000)
WORDS = st.builds(Word, st.text("aZ1<>&\"'\\(#*.-" + NON_ASCII_LETTERS, min_size=1, max_size=5), BOXES, CONFIDENCES)


@st.composite
def generate_line(draw):
    words = tuple(draw(st.lists(WORDS, min_size=1, max_size=3)))
    baseline = draw(st.just(()) | st.tuples(POINTS, POINTS))
    return Line(draw(POLYGONS), baseline, " ".join(word.text for word in words), words, draw(CONFIDENCES))


REGIONS_WITHOUT_ID = st.builds(
    Region,
    st.just(""),
    st.sampled_from(Kind),
    POLYGONS,
    st.lists(generate_line(), max_size=2).map(tuple),
    confidence=CONFIDENCES,
    language=st.sampled_from(["", "hy", "de-Latf"]),
)


@st.composite
def generate_page(draw, number=1):
    regions_without_id = draw(st.lists(REGIONS_WITHOUT_ID, max_size=9))
    regions = tuple(replace(region, id=f"r{number}_{index}") for index, region in enumerate(regions_without_id))
    ordered_ids = draw(st.permutations([region.id for region in regions]))
    part_boundaries = sorted({0, len(regions), *draw(st.sets(st.integers(0, len(regions))))})
    return Page(
        Source(f"/absent/p{number}.png", 0, number, f"p{number}"),
        (PAGE_SIDE_PIXELS, PAGE_SIDE_PIXELS),
        orientation=draw(st.sampled_from([0.0, 1.5, 90.0, 180.0])),
        direction=draw(st.sampled_from(["ltr", "rtl"])),
        regions=regions,
        rules=tuple(draw(st.lists(st.builds(Rule, POINTS, POINTS), max_size=3))),
        zones=tuple(draw(st.lists(st.builds(Zone, POLYGONS, CONFIDENCES), max_size=2))),
        parts=tuple(Part(tuple(ordered_ids[start:end])) for start, end in pairwise(part_boundaries)),
    )


@SEEDED_SETTINGS
@given(BOXES, BOXES)
def test_intersection_area_is_product_of_interval_overlaps(first, second):
    left, top, right, bottom = np.array([first, second]).T
    horizontal_overlap = compute_pairwise_overlaps(left, right)[0, 1]
    vertical_overlap = compute_pairwise_overlaps(top, bottom)[0, 1]
    expected = max(0, horizontal_overlap) * max(0, vertical_overlap)
    assert first.compute_intersection_area(second) == expected
    assert second.compute_intersection_area(first) == expected
    assert expected <= min(first.area, second.area)


@SEEDED_SETTINGS
@given(BOXES)
def test_box_round_trips_through_corners(box):
    assert Box.from_points(box.corners) == box


@SEEDED_SETTINGS
@given(POLYGONS, st.floats(-360, 360), st.floats(0.1, 10), POINTS)
def test_similarity_transform_is_invertible_and_scales_distances(polygon, degrees, scale, offset):
    matrix = make_translation_matrix(*offset) @ make_rotation_matrix(degrees) @ make_scale_matrix(scale, scale)
    points = transform_points(matrix, polygon)
    assert round_to_polygon(transform_points(np.linalg.inv(matrix), points)) == polygon
    expected_distance = scale * np.hypot(*np.subtract(polygon[0], polygon[1]))
    assert np.hypot(*(points[0] - points[1])) == pytest.approx(expected_distance, abs=1e-6)


@SEEDED_SETTINGS
@given(POLYGONS)
def test_centerline_lies_within_bounding_box(polygon):
    assert Box.from_points([*polygon, *compute_centerline(polygon)]) == Box.from_points(polygon)


@SEEDED_SETTINGS
@given(st.lists(st.tuples(COORDINATES, st.integers(1, 9)), min_size=1))
def test_weighted_median_has_at_most_half_of_weight_on_either_side(weighted_values):
    values, weights = np.array(weighted_values).T
    median = compute_weighted_median(values, weights)
    assert weights[values < median].sum() <= weights.sum() / 2
    assert weights[values > median].sum() <= weights.sum() / 2


@SEEDED_SETTINGS
@given(generate_page())
def test_four_quarter_turns_restore_page(page):
    matrix = make_translation_matrix(PAGE_SIDE_PIXELS - 1, 0) @ make_rotation_matrix(90)
    quarter_turn = PageTransform.from_matrix(matrix, page.size)
    actual = page
    for _ in range(4):
        actual = quarter_turn.transform_page(actual)
    assert actual == page


def list_sorted_ids(regions):
    return sorted(region.id for region in regions)


def describe_parts_without_ids(page):
    """Regions that have the same polygon, kind and text are interchangeable."""
    return [[(sorted(region.polygon), region.kind, region.text) for region in part] for part in page.ordered_parts]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("order", LOCAL_ORDERS)
@SEEDED_SETTINGS
@given(generate_page(), st.randoms(use_true_random=True))
def test_order_is_deterministic_permutation_independent_of_input_order(order, page, random):
    def shuffle_items(items):
        return tuple(random.sample(items, len(items)))

    ordered_page = order_page(page, order)
    assert list_sorted_ids(ordered_page.ordered_regions) == list_sorted_ids(page.regions)
    for part in ordered_page.parts:
        assert part.regions
        assert all(0 <= join <= 1 for join in part.joins)
    assert order_page(page, order) == ordered_page
    shuffled_page = replace(
        page,
        parts=(),
        regions=shuffle_items(page.regions),
        rules=shuffle_items(page.rules),
        zones=shuffle_items(page.zones),
    )
    assert describe_parts_without_ids(order_page(shuffled_page, order)) == describe_parts_without_ids(ordered_page)


@pytest.mark.filterwarnings("error")
@SEEDED_SETTINGS
@given(generate_page(1), generate_page(2))
def test_linking_assigns_every_region_to_one_item(first_page, second_page):
    items = link_issue(Issue((first_page, second_page))).items
    actual = list_sorted_ids(region for item in items for region in item.regions)
    assert actual == list_sorted_ids(first_page.regions + second_page.regions)


@pytest.fixture(scope="module")
def output_path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "p1.xml"


def serialize_page(format_name, page):
    output_format = FORMATS[format_name]
    issue = Issue((page,))
    if isinstance(output_format, PageFormat):
        return output_format.write(page, issue)
    return output_format.write(issue)


@SEEDED_SETTINGS
@given(page=generate_page())
def test_json_round_trip_preserves_page(output_path, page):
    output_path.write_bytes(serialize_page("json", page))
    assert read_json_result(output_path).pages == (page,)


@SEEDED_SETTINGS
@given(page=generate_page())
def test_page_xml_round_trip_preserves_layout_and_text(output_path, page):
    output_path.write_bytes(serialize_page("page", page))
    actual = read_layout(output_path)
    # PAGE has no language attribute for a picture that has no text.
    expected_regions = [
        replace(region, language="") if region.kind == Kind.PICTURE and not region.lines else region
        for region in page.ordered_regions
    ]
    assert actual.ordered_regions == expected_regions
    assert actual.size == page.size
    assert actual.orientation == page.orientation
    assert actual.direction == page.direction
    assert actual.zones == page.zones
    assert [{rule.start, rule.end} for rule in actual.rules] == [{rule.start, rule.end} for rule in page.rules]


@SEEDED_SETTINGS
@given(page=generate_page())
def test_alto_round_trip_preserves_regions_and_lines(output_path, page):
    def describe_region(region):
        lines = [(line.polygon, line.baseline, line.text.replace(" -", "-")) for line in region.lines]
        return region.id, region.kind, region.polygon, lines

    output_path.write_bytes(serialize_page("alto", page))
    actual = read_layout(output_path)
    assert list(map(describe_region, actual.regions)) == list(map(describe_region, page.ordered_regions))


@SEEDED_SETTINGS
@given(page=generate_page())
def test_yolo_round_trip_preserves_kinds_and_boxes(output_path, page):
    output_path.write_bytes(serialize_page("yolo", page))
    actual = read_yolo(output_path, dict(enumerate(LAYOUT_CLASSES)), page.source, page.size)
    expected = [(region.kind, region.box) for region in page.ordered_regions]
    assert [(region.kind, region.box) for region in actual.regions] == expected


def list_line_texts(page):
    return [line.text for region in page.ordered_regions for line in region.lines]


def strip_spaces_and_hyphens(text):
    return re.sub(r"[\s-]", "", text)


@SEEDED_SETTINGS
@given(generate_page())
def test_txt_and_pdf_contain_all_text_in_order(page):
    expected = strip_spaces_and_hyphens("".join(list_line_texts(page)))
    assert strip_spaces_and_hyphens(serialize_page("txt", page).decode()) == expected
    pdf_page = pypdf.PdfReader(io.BytesIO(serialize_page("pdf", page))).pages[0]
    assert strip_spaces_and_hyphens(pdf_page.extract_text()) == expected


@SEEDED_SETTINGS
@given(generate_page())
def test_hocr_and_iiif_contain_all_lines_in_order(page):
    expected = list_line_texts(page)
    hocr_lines = lxml.html.fromstring(serialize_page("hocr", page)).find_class("ocr_line")
    assert [" ".join(line.text_content().split()) for line in hocr_lines] == expected
    [canvas] = json.loads(serialize_page("iiif", page))["items"]
    annotations = [item for annotation_page in canvas.get("annotations", ()) for item in annotation_page["items"]]
    assert [annotation["body"]["value"] for annotation in annotations] == expected


@SEEDED_SETTINGS
@given(generate_page())
def test_jsonl_and_markdown_contain_all_characters(page):
    page_text = "".join(list_line_texts(page))
    jsonl_texts = []
    for record in map(json.loads, serialize_page("jsonl", page).splitlines()):
        jsonl_texts += [record["headline"], record["byline"], record["text"], *record["captions"]]
    assert sorted(strip_spaces_and_hyphens("".join(jsonl_texts))) == sorted(strip_spaces_and_hyphens(page_text))
    # Markdown adds ASCII characters, as markup and as escapes.
    letter_pattern = re.compile(f"[{NON_ASCII_LETTERS}]")
    markdown = serialize_page("md", page).decode()
    assert sorted(letter_pattern.findall(markdown)) == sorted(letter_pattern.findall(page_text))


@SEEDED_SETTINGS
@given(generate_page())
def test_mets_references_every_region_once(page):
    actual_ids = re.findall(r'BEGIN="(r.*?)"', serialize_page("mets", page).decode())
    assert sorted(actual_ids) == list_sorted_ids(page.regions)
