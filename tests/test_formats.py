"""Round trips through the JSON, PAGE and YOLO formats."""

import json
from dataclasses import replace

import pytest
from factories import make_page, make_region
from lxml import etree

import broadsheet
from broadsheet.errors import InputError, UsageError
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.formats.yolo.class_list import read_class_list
from broadsheet.formats.yolo.labels import list_labeled_shapes, read_yolo
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Link, Problem, Rule, Zone

PART_FOR_EVERY_KIND = [
    [make_region(f"r1_{kind.name}", (500, 100 + index, 900, 200), "" if kind == Kind.PICTURE else "x", kind)]
    for index, kind in enumerate(Kind)
]
FIRST_PAGE = make_page(
    [
        make_region("r1_9", (10, 10, 900, 60), "<b>A & B</b>", Kind.TITLE),
        make_region("r1_1", (10, 70, 400, 900), "Հայ\nթերթ"),
    ],
    *PART_FOR_EVERY_KIND,
    rules=(Rule((10, 65), (900, 65)), Rule((450, 70), (450, 900))),
    zones=(Zone(Box(5, 5, 905, 905).corners, 0.5),),
    problems=(Problem("unread", "lost", Box(1, 2, 3, 4)),),
    settings={"layout": "network"},
)
SECOND_PAGE = make_page([make_region("r2_1", text="More.")], number=2)
ISSUE = Issue((FIRST_PAGE, SECOND_PAGE), (Link("r1_9", "r2_1", "note"),), {"title": "T"})


@pytest.fixture
def output_directory(tmp_path):
    broadsheet.save(ISSUE, tmp_path, "txt,page,json,yolo")
    return tmp_path


def test_json_round_trip_is_lossless(output_directory):
    assert broadsheet.load(output_directory) == ISSUE


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"version": 2}, "needs a newer Broadsheet"),
        ({"page": 3}, "not a Broadsheet result"),
        ({"format": "x"}, "its format"),
    ],
)
def test_load_rejects_invalid_json(output_directory, overrides, expected_message):
    path = output_directory / "p1.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | overrides))
    with pytest.raises(InputError, match=f"p1.json: .*{expected_message}"):
        broadsheet.load(path)


def test_save_rejects_page_name_outside_output_directory(tmp_path):
    page = replace(FIRST_PAGE, source=replace(FIRST_PAGE.source, name="../p"))
    with pytest.raises(UsageError, match="outside"):
        broadsheet.save(Issue((page,)), tmp_path / "out")


def test_page_xml_lists_regions_in_reading_order(output_directory):
    tree = etree.parse(output_directory / "p1.page.xml")
    reading_order = [reference.get("regionRef") for reference in tree.iterfind(".//{*}RegionRefIndexed")]
    assert reading_order == [region.get("id") for region in tree.iter("{*}TextRegion", "{*}ImageRegion")]
    assert reading_order[:2] == ["r1_9", "r1_1"]


def test_page_xml_has_image_name_text_confidences_and_baselines(output_directory):
    tree = etree.parse(output_directory / "p1.page.xml")
    assert tree.find("{*}Page").get("imageFilename") == "p1.png"
    assert tree.findtext(".//{*}TextLine/{*}TextEquiv/{*}Unicode") == "<b>A & B</b>"
    assert tree.find(".//{*}Word/{*}TextEquiv").get("conf") == "0.9"
    assert all(line.find("{*}Baseline") is not None for line in tree.iter("{*}TextLine"))


def test_page_xml_ids_are_consistent_across_pages(output_directory):
    first_tree = etree.parse(output_directory / "p1.page.xml")
    second_tree = etree.parse(output_directory / "p2.page.xml")
    assert "structure {id:a1_9; type:article;}" in second_tree.find(".//{*}TextLine").get("custom")
    ids = first_tree.xpath("//@id") + second_tree.xpath("//@id")
    assert len(ids) == len(set(ids))


def test_page_xml_round_trip_keeps_shapes_parts_and_text(output_directory):
    actual = read_page_xml(output_directory / "p1.page.xml")
    assert list_labeled_shapes(actual) == list_labeled_shapes(FIRST_PAGE)
    assert actual.parts == FIRST_PAGE.parts
    assert actual.text == FIRST_PAGE.text


def test_yolo_round_trip_keeps_regions_separators_and_zones(output_directory):
    classes = read_class_list(output_directory / "labels/classes.json")
    actual = read_yolo(output_directory / "labels/p1.txt", classes, FIRST_PAGE.source, FIRST_PAGE.size)
    expected_regions = [(region.kind, region.box) for region in FIRST_PAGE.regions]
    assert [(region.kind, region.box) for region in actual.regions] == expected_regions
    assert [rule.is_horizontal for rule in actual.rules] == [True, False]
    assert actual.zones[0].polygon == FIRST_PAGE.zones[0].polygon


def test_read_yolo_accepts_polygons_confidences_and_class_aliases(tmp_path):
    (tmp_path / "classes.txt").write_bytes(b"\xef\xbb\xbfRunningTitle\r\nSemanticZone\r\n")
    (tmp_path / "p.txt").write_bytes(b"0 0.5 0.5 0.2 0.1 0.75\r\n\r\n1\t0 0 1 0 1 1\r\n")
    page = read_yolo(tmp_path / "p.txt", read_class_list(tmp_path / "classes.txt"), FIRST_PAGE.source, (100, 200))
    [region] = page.regions
    assert (region.kind, region.box, region.confidence) == (Kind.RUNNING_TITLE, (40, 90, 60, 110), 0.75)
    assert page.zones[0].polygon == ((0, 0), (100, 0), (100, 200))
