"""Files as other programs write them give the result of the clean file, or a message that names the cause."""

import json
import shutil
import socket
import unicodedata
from dataclasses import replace

import pytest
from factories import make_column_region, make_page
from lxml import etree
from order_helpers import run_order
from PIL import Image
from xml_variants import (
    ALTO_VARIANTS,
    PAGE_VARIANTS,
    convert_to_legacy_alto,
    insert_comments,
    serialize_to_bytes,
    wrap_in_composed_blocks,
)

import broadsheet
from broadsheet.errors import InputError
from broadsheet.evaluation.ground_truth import read_ground_truth
from broadsheet.formats.layout_reader import read_layout
from broadsheet.formats.mets.reader import read_mets
from broadsheet.model import Issue, Kind


def make_article(column, headline):
    return [
        make_column_region(f"t{column}", column, 0, 1, headline, kind=Kind.TITLE),
        make_column_region(f"a{column}", column, 3, 9, "Été à", "the har-"),
        make_column_region(f"b{column}", column, 13, 9, "bour", f"Հայ {column}."),
    ]


PAGE = replace(make_page(make_article(0, "GALE"), make_article(1, "FIRE"), make_article(2, "FLOOD")), size=(3200, 1200))
EXPECTED_TEXT = PAGE.text + "\n"


@pytest.fixture(scope="module")
def clean_files(tmp_path_factory):
    """A directory with `PAGE` as Broadsheet writes it."""
    directory = tmp_path_factory.mktemp("clean")
    broadsheet.save(Issue((PAGE,)), directory, "page,mets,yolo")
    return directory


def write_variant(convert, source_path, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(convert(etree.parse(source_path).getroot()))
    return path


@pytest.mark.parametrize("name", PAGE_VARIANTS)
def test_page_variant_is_ordered_and_read_as_ground_truth(clean_files, tmp_path, name):
    path = write_variant(PAGE_VARIANTS[name], clean_files / "p1.page.xml", tmp_path / "été 1/P.XML")
    run_order(path.parent, tmp_path / "out", ("txt", "page"))
    assert (tmp_path / "out/P.txt").read_text() == EXPECTED_TEXT
    expected = [(region.text, region.box, f"a_t{region.id[1]}", True) for region in PAGE.regions]
    [[ground_truth]], [[result]] = read_ground_truth([path.parent]), read_ground_truth([tmp_path / "out"])
    assert [
        (region.transcription, region.box, region.article, region.is_ordered) for region in ground_truth.text_regions
    ] == expected
    assert [region.box for region in result.text_regions] == [region.box for region in ground_truth.text_regions]
    assert [len(part.regions) for part in result.page.parts] == [3, 3, 3]


@pytest.mark.parametrize("name", ALTO_VARIANTS)
def test_alto_is_ordered(clean_files, tmp_path, name):
    run_order(write_variant(ALTO_VARIANTS[name], clean_files / "p1.alto.xml", tmp_path / "p.xml"), tmp_path / "out")
    assert (tmp_path / "out/p.txt").read_text() == read_layout(tmp_path / "out/p.alto.xml").text + "\n" == EXPECTED_TEXT


def list_elements(path):
    """Return every element with its attributes, regardless of order."""
    return sorted(
        (etree.QName(element).localname, sorted(item for item in element.items() if item[0] != "IDNEXT"))
        for element in etree.parse(path).getroot().iterdescendants("{*}*")
    )


def test_old_alto_becomes_version_4_and_loses_nothing(clean_files, tmp_path):
    path = write_variant(
        lambda root: convert_to_legacy_alto(2, "mm10", 0.5, root), clean_files / "p1.alto.xml", tmp_path / "p.xml"
    )
    advertisement = b'<ComposedBlock ID="c" TYPE="Advertisement" HPOS="0" VPOS="0" WIDTH="9" HEIGHT="9"><!--paid-->'
    data = path.read_bytes().replace(b"<TextBlock", advertisement + b'<TextBlock STYLEREFS="big"', 1)
    path.write_bytes(data.replace(b"</TextBlock>", b"</TextBlock></ComposedBlock>", 1))
    run_order(path, tmp_path / "out")
    assert list_elements(tmp_path / "out/p.alto.xml") == list_elements(path)
    assert "ns-v4" in etree.parse(tmp_path / "out/p.alto.xml").getroot().tag
    assert "<!--paid-->" in (tmp_path / "out/p.alto.xml").read_text()


def test_composed_block_that_the_order_crosses_continues_in_a_copy(clean_files, tmp_path):
    run_order(write_variant(wrap_in_composed_blocks, clean_files / "p1.alto.xml", tmp_path / "p.xml"), tmp_path / "out")
    tree = etree.parse(tmp_path / "out/p.alto.xml")
    assert tree.xpath("count(//*[@TYPE='column']/*/*[@LANG or @TAGREFS])") == 8
    assert len(set(tree.xpath("//@ID"))) == len(tree.xpath("//@ID"))


def test_page_keeps_its_comments(clean_files, tmp_path):
    run_order(path := write_variant(insert_comments, clean_files / "p1.page.xml", tmp_path / "p.xml"), tmp_path / "out")
    comments = "count(//*[local-name()='TextRegion']//comment())"
    assert etree.parse(tmp_path / "out/p.page.xml").xpath(comments) == etree.parse(path).xpath(comments) > 0


def test_region_with_no_outline_takes_that_of_its_lines(clean_files, tmp_path):
    def remove_first_outline(root):
        (region := root.find(".//{*}TextRegion")).remove(region.find("{*}Coords"))
        return serialize_to_bytes(root)

    assert (
        read_layout(write_variant(remove_first_outline, clean_files / "p1.page.xml", tmp_path / "p.xml")).regions[0].box
        == PAGE.regions[0].box
    )


def build_mets(*pages):
    files = "".join(f'<file ID="{name}"><FLocat x:href="{name}"/></file>' for page in pages for name in page)
    divisions = "".join("<div>" + "".join(f'<fptr FILEID="{name}"/>' for name in page) + "</div>" for page in pages)
    return f"""<mets xmlns="http://www.loc.gov/METS/" xmlns:x="http://www.w3.org/1999/xlink">
    <fileSec><fileGrp>{files}</fileGrp></fileSec><structMap><div>{divisions}</div></structMap></mets>"""


def test_mets_that_gives_page_and_alto_has_each_page_once(clean_files, tmp_path):
    for kind in ("alto", "page"):
        write_variant(
            serialize_to_bytes,
            clean_files / f"p1.{kind}.xml",
            tmp_path / "in" / kind / unicodedata.normalize("NFD", "é 1.XML"),
        )
    (tmp_path / "in/mets.xml").write_text(build_mets(["alto/%C3%A9%201.xml", "page/é 1.xml"]), "utf-16")
    [outcome] = run_order(tmp_path / "in", tmp_path / "out")
    assert ("/page/" in outcome.source.path, outcome.problems) == (True, ())


def test_mets_references_the_ids_of_rewritten_alto(clean_files, tmp_path):
    for name in "ab":
        shutil.copy(clean_files / "p1.alto.xml", tmp_path / f"{name}.xml")
    (tmp_path / "day.mets.xml").write_text(build_mets(["a.xml"], ["b.xml"]))
    run_order(tmp_path / "day.mets.xml", tmp_path / "out")
    referenced_ids = etree.parse(tmp_path / "out/day.mets.xml").xpath("//*[@FILEID='ALTO00002']/@BEGIN")
    assert sorted(referenced_ids) == sorted(["page_1", *(region.id for region in PAGE.regions)])
    assert list_elements(tmp_path / "out/b.alto.xml") == list_elements(tmp_path / "b.xml")


def test_scan_is_found_despite_path_case_and_unicode_form(clean_files, tmp_path):
    text = (clean_files / "p1.page.xml").read_text().replace('"p1.png"', '"C:\\scans\\été 1.png"')
    (tmp_path / "x.xml").write_text(text)
    Image.new("1", (1600, 600)).save(scan := tmp_path / unicodedata.normalize("NFD", "été 1.PNG"))
    assert read_ground_truth([tmp_path])[0][0].page.source.path == str(scan)
    run_order(tmp_path, tmp_path / "out", ("json",))
    assert broadsheet.load(tmp_path / "out").pages[0].size == (1600, 600)


def test_alto_finds_its_page_in_a_scan_of_several(clean_files, tmp_path):
    text = (clean_files / "p1.alto.xml").read_text().replace("p1.png", "day.tif").replace('IMG_NR="1"', 'IMG_NR="2"')
    (tmp_path / "x.xml").write_text(text)
    Image.new("1", (9, 9)).save(tmp_path / "day.tif", save_all=True, append_images=[Image.new("1", (1600, 600))])
    run_order(tmp_path / "x.xml", tmp_path / "out", ("json",))
    [page] = broadsheet.load(tmp_path / "out").pages
    assert (page.source.frame, page.size) == (1, (1600, 600))


CLASS_NAMES = ["Text", "Section-header"]
CLASS_LISTS = {
    "classes.txt": "\r\n".join(CLASS_NAMES).encode("utf-16"),
    "obj.names": "\n".join(CLASS_NAMES).encode(),
    "data.yaml": f"train: ../train/images\nnc: 2\nnames: {CLASS_NAMES}".encode("utf-8-sig"),
    "dataset.YAML": b"names:\r\n  1: Section-header # big\r\n  0: Text\r\n",
    "classes.json": json.dumps({"categories": [{"id": str(i), "name": n} for i, n in enumerate(CLASS_NAMES)]}).encode(),
}


@pytest.mark.parametrize("name", CLASS_LISTS)
def test_yolo_class_list_variants_give_the_same_regions(tmp_path, name):
    (tmp_path / "in/train/labels").mkdir(parents=True)
    (tmp_path / "in" / name).write_bytes(CLASS_LISTS[name])
    (tmp_path / "in/README.roboflow.txt").write_text("Exported today.")
    rows = "\r\n0 0.1 0.2 0.9 0.2 0.9 0.9 0.1 0.9 0.5\r\n \r\n1.0\t.5 1e-1 0.8 0.1 0.75"
    (tmp_path / "in/train/labels/p.TXT").write_text(rows, "utf-16" if name == "classes.txt" else "utf-8-sig")
    assert len(run_order(tmp_path / "in", tmp_path / "out", ("json",))) == 1
    actual = [
        (region.id, region.kind, region.box, region.confidence)
        for region in broadsheet.load(tmp_path / "out").pages[0].ordered_regions
    ]
    assert actual == [
        ("r1_2", "title", (400, 300, 3600, 900), 0.75),
        ("r1_1", "paragraph", (400, 1200, 3600, 5400), 0.5),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0 0,5 0,5 0,1 0,1", "decimal points"), ("0 .5 .5 .1 .1 87", "confidence 87"), ("0 50 50 9 9", "shares"),
     ("7 .5 .5 .1 .1", "class 7"), ("0 .5 .5", "four numbers"), ("0 nan 0 0 0", "shares")],
)  # fmt: skip
def test_invalid_yolo_line_is_reported_by_number(tmp_path, row, cause):
    (tmp_path / "classes.txt").write_text("Text")
    (tmp_path / "p.txt").write_text("\n" + row)
    [problem] = run_order(tmp_path / "p.txt", tmp_path / "out")[0].problems
    assert problem.message.startswith("line 2") and cause in problem.message


def test_page_in_several_formats_is_ordered_once(clean_files, tmp_path):
    assert len(run_order(clean_files, tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "read"), [("p1.page.xml", read_layout), ("p1.alto.xml", read_layout), ("p1.mets.xml", read_mets)]
)
def test_xml_expands_no_entity_and_fetches_nothing(clean_files, tmp_path, name, read):
    (tmp_path / "own.dtd").write_text('<!ENTITY e "SECRET">')
    body = (clean_files / name).read_text().split("\n", 1)[1]
    nested_entities = (
        "".join(f'<!ENTITY e{i} "{f"&e{i + 1};" * 10}">' for i in range(9)) + '<!ENTITY e9 "ha"><!ENTITY e "&e0;">'
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        url, file = f"http://127.0.0.1:{server.getsockname()[1]}/x", (tmp_path / "own.dtd").as_uri()
        external_doctypes = [template.format(location) for location in (url, file) for template in
                   ('SYSTEM "{}"', '[<!ENTITY e SYSTEM "{}">]', '[<!ENTITY % p SYSTEM "{}"> %p;]')]  # fmt: skip
        for doctype in [*external_doctypes, '[<!ENTITY e "SECRET">]', f"[{nested_entities}]"]:
            for content in (body.replace("Broadsheet", "&e;"), body.replace("GALE", "&e;")):
                (tmp_path / name).write_text(f"<!DOCTYPE x {doctype}>{content}")
                with pytest.raises(InputError, match=f"{name}: .*entit"):
                    read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_order_skips_pages_that_are_up_to_date(clean_files, tmp_path):
    def list_skipped(**options):
        return [outcome.was_skipped for outcome in run_order(tmp_path / "in", tmp_path / "out", **options)]

    for name in "ab":
        write_variant(serialize_to_bytes, clean_files / "p1.page.xml", tmp_path / f"in/{name}/p.xml")
    assert list_skipped() == [False, False]
    (tmp_path / "out/b/p.txt").unlink()
    assert list_skipped() == [True, True]
    assert (tmp_path / "out/b/p.txt").read_text() == EXPECTED_TEXT
    write_variant(insert_comments, clean_files / "p1.page.xml", tmp_path / "in/b/p.xml")
    assert list_skipped() == [True, False]
    Image.new("1", PAGE.size).save(tmp_path / "in/b/p1.jpg")
    assert list_skipped() == [True, False]
    assert list_skipped(order="zones") == [False, False]
    assert list_skipped(formats=("hocr",), order="zones") == [True, True]
    assert (tmp_path / "out/a/p.hocr").exists()
