"""The formats that libraries use: ALTO, METS, hOCR and IIIF."""

import json
from dataclasses import replace
from urllib.parse import unquote

import lxml.html
import pytest
from factories import make_page, make_region
from lxml import etree
from PIL import Image

import broadsheet
from broadsheet.errors import UsageError
from broadsheet.formats.layout_reader import read_layout
from broadsheet.formats.mets.reader import read_mets
from broadsheet.model import Issue, Kind, Link, Problem, Rule

TEXT_WITH_MARKUP = '<b>=1+1 & "x"</b>'
FIRST_PAGE = make_page(
    [make_region("r1_5", (10, 10, 900, 40), "THE COURIER", Kind.METADATA)],
    [
        make_region("r1_9", (10, 50, 900, 90), TEXT_WITH_MARKUP, Kind.TITLE),
        make_region("r1_1", (10, 100, 400, 900), "Հայ թեր -\nթը and Anglo-\nSaxon har-"),
        make_region("r1_2", (410, 100, 600, 300), "", Kind.PICTURE),
    ],
    [make_region("r1_3", (610, 100, 900, 900), "Buy soap\x07", Kind.ADVERTISEMENT)],
    [make_region("r1_4", (10, 950, 90, 990), "1", Kind.PAGE_NUMBER)],
    rules=(Rule((10, 95), (900, 95)),),
)
UNREADABLE_PAGE = make_page(number=2, problems=(Problem("unreadable", "truncated"),))
LAST_PAGE = make_page([replace(make_region("r3_1", text="bour wall."), language="en")], number=3)
PAGES = tuple(
    replace(page, source=replace(page.source, name=f"a b/p{page.source.number}", issue="i"))
    for page in (FIRST_PAGE, UNREADABLE_PAGE, LAST_PAGE)
)
ISSUE = Issue(PAGES, (Link("r1_9", "r3_1", "note"),), {"title": TEXT_WITH_MARKUP, "date": "1901-05-03", "edition": "2"})
EXPECTED_LINES = [line.text.replace("\x07", "\ufffd") for region in FIRST_PAGE.ordered_regions for line in region.lines]


@pytest.fixture
def output_directory(tmp_path):
    broadsheet.save(ISSUE, tmp_path, "mets,hocr,iiif", base_url="https://example.org/news/")
    return tmp_path


def list_region_shapes(page):
    return [(region.id, region.kind, region.polygon) for region in page.regions]


def test_alto_round_trip_keeps_regions_lines_and_separators(output_directory):
    actual = read_layout(output_directory / "a b/p1.alto.xml")
    assert list_region_shapes(actual) == list_region_shapes(FIRST_PAGE)
    actual_lines = [line.text for region in actual.regions for line in region.lines]
    assert actual_lines == [text.replace(" -", "-") for text in EXPECTED_LINES]
    assert actual.regions[2].lines[0].baseline == FIRST_PAGE.regions[2].lines[0].baseline
    assert len(actual.rules) == 1


def test_alto_marks_both_halves_of_hyphenated_word_across_pages(output_directory):
    first_tree = etree.parse(output_directory / "a b/p1.alto.xml")
    last_tree = etree.parse(output_directory / "a b/p3.alto.xml")
    halves = [string for tree in (first_tree, last_tree) for string in tree.iterfind(".//{*}String[@SUBS_TYPE]")]
    assert [(string.get("CONTENT"), string.get("SUBS_CONTENT")) for string in halves] == [
        ("թեր", "թերթը"),
        ("թը", "թերթը"),
        ("Anglo", "Anglo-Saxon"),
        ("Saxon", "Anglo-Saxon"),
        ("har", "harbour"),
        ("bour", "harbour"),
    ]
    assert all(hyphen.getnext() is None for hyphen in first_tree.iter("{*}HYP"))
    assert first_tree.xpath("//@IDNEXT") == ["r1_1", "r1_2"]


def test_line_without_words_keeps_its_text(tmp_path):
    expected = "no words here"
    region = make_region("r1_1", text=expected)
    region = replace(region, lines=(replace(region.lines[0], words=(), baseline=()),))
    alto_path, hocr_path, _ = broadsheet.save(Issue((make_page([region]),)), tmp_path, "alto,hocr,pdf")
    assert read_layout(alto_path).text == expected
    assert lxml.html.parse(hocr_path).find("body").text_content().strip() == expected


def test_mets_article_spans_pages(output_directory):
    mets = etree.parse(output_directory / "i.mets.xml")
    [article] = mets.xpath("//*[@TYPE='ISSUE']/*[@TYPE='CONTENT']/*[@TYPE='ARTICLE']")
    assert article.get("LABEL") == TEXT_WITH_MARKUP
    assert article.get("DMDID") == "MODSMD_ARTICLE1"
    assert article.xpath("*[@TYPE='HEADING']//@BEGIN") == ["r1_9"]
    assert article.xpath("*[@TYPE='BODY']//@BEGIN") == ["r1_1", "r1_2", "r3_1"]


def test_mets_points_at_every_region_in_alto(output_directory):
    mets = etree.parse(output_directory / "i.mets.xml")
    hrefs_by_file_id = {file.get("ID"): file[0].xpath("string(@*[2])") for file in mets.iter("{*}file")}
    for area in mets.xpath("//*[@BEGIN]"):
        alto = etree.parse(output_directory / unquote(hrefs_by_file_id[area.get("FILEID")]))
        assert area.get("BEGIN") in alto.xpath("//@ID")
    expected_ids = sorted(region.id for page in PAGES for region in page.regions)
    assert sorted(mets.xpath("*/*[@ID='DIVL1']//@BEGIN")) == expected_ids


def test_mets_keeps_metadata_and_unreadable_page(output_directory):
    path = output_directory / "i.mets.xml"
    assert etree.parse(path).xpath("*[@TYPE='PHYSICAL']//@ORDER") == ["1", "2", "3"]
    assert read_mets(path).metadata == ISSUE.metadata


@pytest.mark.parametrize("parse", [lxml.html.parse, etree.parse], ids=["html", "xml"])
def test_hocr_parses_identically_as_html_and_xml(output_directory, parse):
    tree = parse(output_directory / "a b/p1.hocr")
    lines = tree.xpath("//*[@class='ocr_page']/*/*/*[@class='ocr_line']")
    assert [" ".join("".join(line.itertext()).split()) for line in lines] == EXPECTED_LINES
    assert lines[0][0].get("title") == "bbox 10 10 900 40; x_wconf 90"
    assert tree.xpath("count(//*[@name='ocr-system' or @name='ocr-capabilities'])") == 2


def test_iiif_has_articles_as_ranges_and_lines_as_annotations(output_directory):
    manifest = json.loads((output_directory / "i.iiif.json").read_bytes())
    assert manifest["id"] == "https://example.org/news/i.iiif.json"
    assert manifest["navDate"] == "1901-05-03T00:00:00Z"
    assert "<b>" not in manifest["metadata"][0]["value"]["none"][0]
    first_canvas, last_canvas = manifest["items"]
    [article_range] = manifest["structures"][0]["items"]
    assert article_range["label"] == {"none": [TEXT_WITH_MARKUP]}
    assert article_range["items"][0]["id"] == first_canvas["id"] + "#xywh=10,50,890,40"
    assert article_range["items"][3]["id"] == last_canvas["id"] + "#xywh=0,0,100,100"
    annotations = first_canvas["annotations"][0]["items"]
    assert [annotation["body"]["value"] for annotation in annotations[:3]] == EXPECTED_LINES[:3]


def test_iiif_writes_images_only_without_image_service(tmp_path):
    scan_path = tmp_path / "a b.tif"
    Image.new("I;16", (1000, 1000), 4000).save(scan_path)
    issue = Issue((replace(LAST_PAGE, source=replace(LAST_PAGE.source, path=str(scan_path))),))
    image_path, _ = broadsheet.save(issue, tmp_path, "iiif")
    assert Image.open(image_path).getextrema() == (255, 255)
    [manifest_path] = broadsheet.save(issue, tmp_path, "iiif", image_url="https://example.org/iiif/{file}")
    assert '"https://example.org/iiif/a%20b.tif/full/max/0/default.jpg"' in manifest_path.read_text()


def test_iiif_rejects_base_url_without_scheme(tmp_path):
    with pytest.raises(UsageError, match="http"):
        broadsheet.save(ISSUE, tmp_path, "iiif", base_url="example.org")
