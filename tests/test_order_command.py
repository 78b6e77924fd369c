"""`broadsheet order` on PAGE, ALTO, METS and YOLO files."""

import json
import re

import pytest
from cli_helpers import get_status, list_visible_files, run_cli_in_process
from factories import FRONT_PAGE_TEXT, compute_error_rate, run_cli
from layout_samples import ALTO_V4_NAMESPACE, PAGE_XML, AltoBlock, build_alto, write_mets_issue
from lxml import etree

import broadsheet
from broadsheet.errors import InputError
from broadsheet.formats.layout_reader import read_layout

TWO_COLUMNS = AltoBlock("right", 1100, 0, 2000, "rived."), AltoBlock("left", 0, 0, 2000, "The engines ar-")


def list_words(path):
    lines = (line for region in read_layout(path).regions for line in region.lines)
    return sorted((word.text, word.box) for line in lines for word in line.words)


def test_page_xml_gets_a_new_order_and_keeps_everything_else(tmp_path):
    (tmp_path / "p.xml").write_text(PAGE_XML, "utf-16")
    assert run_cli("order", tmp_path / "p.xml", "-o", tmp_path / "out").returncode == 0
    tree = etree.parse(tmp_path / "out/p.page.xml")
    ordered_ids = [reference.get("regionRef") for reference in tree.iter("{*}RegionRefIndexed")]
    assert ordered_ids == [region.get("id") for region in tree.iter("{*}TextRegion")]
    assert len(set(ordered_ids)) == 3
    assert ordered_ids.index("left") < ordered_ids.index("right")
    assert sorted(tree.xpath("//@points")) == sorted(re.findall('points="(.*?)"', PAGE_XML))
    right_region = tree.find(".//{*}TextRegion[@id='right']")
    assert "mine {x:1;}" in right_region.get("custom")
    assert "old" not in right_region.get("custom")
    assert right_region.find("{*}TextStyle") is not None
    assert "The engines arrived." in (tmp_path / "out/p.txt").read_text()


@pytest.mark.parametrize("namespace", ["", ALTO_V4_NAMESPACE])
def test_alto_keeps_its_words_and_its_unit(tmp_path, namespace):
    (tmp_path / "p.xml").write_text(build_alto(*TWO_COLUMNS, namespace=namespace, unit="mm10"))
    result = run_cli_in_process("order", tmp_path / "p.xml", "-o", tmp_path / "out", "--order", "topological")
    assert result.exit_code == 0
    output_path = tmp_path / "out/p.alto.xml"
    assert [region.id for region in read_layout(output_path).regions] == ["left", "right"]
    assert list_words(output_path) == list_words(tmp_path / "p.xml")
    tree = etree.parse(output_path)
    assert tree.findtext(".//{*}MeasurementUnit") == "mm10"
    assert tree.find(".//{http://www.loc.gov/standards/alto/ns-v4#}String").get("STYLE") == "bold"
    assert json.loads((tmp_path / "out/p.json").read_bytes())["page"]["settings"]["unit"] == "mm10"


def test_mets_gives_page_order_region_kinds_and_metadata(tmp_path):
    inputs = write_mets_issue(tmp_path / "in")
    assert run_cli("order", inputs, "-o", tmp_path / "out", "--order", "topological").returncode == 0
    article, advertisement = map(json.loads, (tmp_path / "out/day.jsonl").read_text().splitlines())
    assert (article["headline"], article["text"], article["pages"]) == ("NEWS", "It began.", [1])
    assert (advertisement["role"], advertisement["text"], advertisement["pages"]) == ("advertisement", "Buy soap", [2])
    assert article["issue"] == {"name": "day", "title": "Post", "date": "1814-04-02"}
    assert (tmp_path / "out/day.mets.xml").exists()


def test_page_listed_by_two_mets_files_is_ordered_once(tmp_path):
    inputs = write_mets_issue(tmp_path / "in")
    (inputs / "day_1-METS.xml").write_bytes((inputs / "day-METS.xml").read_bytes())
    assert run_cli_in_process("order", inputs, "-o", tmp_path / "out").processed_pages == ["z", "a"]


def test_yolo_boxes_take_their_text_from_the_scan(tmp_path, front_page):
    (tmp_path / "in/images").mkdir(parents=True)
    front_page.save(tmp_path / "in/images/p.png")
    broadsheet.save(broadsheet.read(tmp_path / "in/images", lang="eng", jobs=1), tmp_path / "in", "yolo")
    label_path = tmp_path / "in/labels/p.txt"
    label_path.write_text("\n\n".join(reversed(label_path.read_text().splitlines())))
    assert run_cli("order", tmp_path / "in/labels", "-o", tmp_path / "out", "--lang", "eng").returncode == 0
    assert compute_error_rate((tmp_path / "out/p.txt").read_text(), FRONT_PAGE_TEXT) < 0.02


def test_result_never_replaces_an_input(tmp_path):
    (tmp_path / "good.page.xml").write_text(PAGE_XML)
    result = run_cli_in_process("order", tmp_path, "-o", tmp_path)
    assert "good.page.xml: a result would replace this input" in result.stderr
    assert list_visible_files(tmp_path) == ["good.page.xml"]
    assert run_cli_in_process("order", tmp_path, "-o", tmp_path, "-f", "txt").exit_code == 0
    assert "a result would replace this input" in run_cli_in_process("export", tmp_path, "-f", "page").stderr
    assert (tmp_path / "good.page.xml").read_text() == PAGE_XML


def test_invalid_file_fails_alone_and_is_listed_by_status(tmp_path):
    (tmp_path / "good.page.xml").write_text(PAGE_XML)
    (tmp_path / "truncated.xml").write_text(PAGE_XML[:400])
    (tmp_path / "empty.xml").write_text(re.sub("<pc:Reading.*</pc:TextRegion>", "", PAGE_XML, flags=re.DOTALL))
    (tmp_path / "other.xml").write_text("<catalogue/>")
    result = run_cli("order", tmp_path, "-o", tmp_path / ".out", "-f", "page")
    assert result.returncode == 5
    assert "truncated.xml: not usable as PAGE XML" in result.stderr
    assert list_visible_files(tmp_path / ".out") == ["empty.page.xml", "good.page.xml"]
    [failure] = get_status(tmp_path / ".out")["failures"]
    assert failure["scan"] == str(tmp_path / "truncated.xml")


def test_system_directories_and_earlier_results_are_not_inputs(tmp_path):
    for name in ("p.xml", "#recycle/p.xml", "@eaDir/p.xml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PAGE_XML)
    assert run_cli_in_process("order", tmp_path, "-o", tmp_path / "out").processed_pages == ["p"]
    second_run = run_cli_in_process("order", tmp_path, "-o", tmp_path / "out")
    assert (second_run.exit_code, second_run.processed_pages) == (0, [])


def test_unusable_scan_gives_a_warning_and_is_retried(tmp_path):
    (tmp_path / "p.xml").write_text(PAGE_XML)
    (tmp_path / "p.tif").write_bytes(b"not an image")
    for _ in range(2):
        result = run_cli_in_process("order", tmp_path / "p.xml", "-o", tmp_path / "out")
        assert (result.exit_code, result.processed_pages) == (0, ["p"])
        assert "The page was ordered without it" in result.stderr


@pytest.mark.parametrize("points", ["1,2 3", "a,b", "", "1e99,5", "nan,nan", "inf,1"])
def test_invalid_points_are_reported_with_the_file_name(tmp_path, points):
    (tmp_path / "p.xml").write_text(PAGE_XML.replace("0,0 1000,0 1000,2000 0,2000", points))
    with pytest.raises(InputError, match=r"p\.xml: not usable as PAGE XML"):
        read_layout(tmp_path / "p.xml")
