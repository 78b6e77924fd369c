"""The text layer, tags, bookmarks and metadata of the searchable PDF."""

import numpy as np
import pypdf
import pypdfium2 as pdfium
import pytest
from factories import make_page, make_region
from pdf_helpers import (
    TITLE,
    attach_scan,
    extract_with_pdfium,
    extract_with_poppler,
    extract_with_pypdf,
    render_first_page,
    save_pdf,
)
from PIL import Image

from broadsheet.geometry import Box
from broadsheet.model import Kind, Line, Link, Region, Word

EXTRACTORS = extract_with_pdfium, extract_with_pypdf, extract_with_poppler
SCAN_SIDE_PIXELS = 1000
CHARACTER_WIDTH_PIXELS = 14
WORD_GAP_PIXELS = 12
LINE_HEIGHT_PIXELS = 30


def make_line(text, left, top, visual_order, slope=0.0):
    """`visual_order` lists the indices of the words of `text` from left to right."""
    texts = text.split()
    words_by_index = {}
    x = left
    for index in visual_order:
        box = Box(x, top, x + CHARACTER_WIDTH_PIXELS * len(texts[index]), top + LINE_HEIGHT_PIXELS)
        words_by_index[index] = Word(texts[index], box, 1)
        x = box.right + WORD_GAP_PIXELS
    right_top = top + round(slope * (x - left))
    baseline = (left, top + LINE_HEIGHT_PIXELS), (x, right_top + LINE_HEIGHT_PIXELS)
    polygon = (left, top), (x, right_top), baseline[1], baseline[0]
    return Line(polygon, baseline, text, tuple(words_by_index[index] for index in range(len(texts))))


def make_paragraph(region_id, lines):
    box = Box.from_points(point for line in lines for point in line.polygon)
    return Region(region_id, Kind.PARAGRAPH, box.corners, tuple(lines))


def make_column(region_id, text, left, is_rtl=False, slope=0.0):
    lines = []
    for row, line_text in enumerate(text.splitlines()):
        visual_order = sorted(range(len(line_text.split())), reverse=is_rtl)
        lines.append(make_line(line_text, left, 100 + 40 * row, visual_order, slope))
    return make_paragraph(region_id, lines)


@pytest.fixture
def blank_scan(tmp_path):
    path = tmp_path / "blank.png"
    Image.new("1", (SCAN_SIDE_PIXELS, SCAN_SIDE_PIXELS), 1).save(path)
    return path


@pytest.mark.parametrize("extract_text", EXTRACTORS)
def test_text_is_extracted_in_reading_order(extract_text, blank_scan, tmp_path):
    ltr_page = make_page(
        [make_column("r1_1", "The right column leans\nand is read first, 𝔘.", 550, slope=0.12)],
        [make_column("r1_2", "Հայ թերթ (a) \\ =1+1\n<b> 新聞 ſ", 50)],
        [make_region("r1_4", (500, 800, 800, 830), "level with the next")],
        [make_region("r1_3", (50, 800, 300, 830), "words with one box")],
    )
    rtl_column = make_column("r2_1", "העיר נוסדה, בשנת 1948 על החוף.\nمرحبا بالعالم اليوم،", 50, is_rtl=True)
    rtl_page = make_page([rtl_column], number=2, direction="rtl")
    path = save_pdf(tmp_path, attach_scan(ltr_page, blank_scan), attach_scan(rtl_page, blank_scan))
    expected = " ".join(region.text for region in ltr_page.regions + rtl_page.regions)
    assert extract_text(path).split() == expected.split()


@pytest.mark.parametrize("extract_text", EXTRACTORS)
def test_brackets_in_right_to_left_text_are_not_mirrored(extract_text, blank_scan, tmp_path):
    expected = "העיר (החדשה) נוסדה [כאן], (בעמוד 4) ועוד\nقال «مرحبا» ثم (ذهب)."
    page = make_page([make_column("r1_1", expected, 50, is_rtl=True)], direction="rtl")
    actual = extract_text(save_pdf(tmp_path, attach_scan(page, blank_scan)))
    # Poppler separates each punctuation mark from its word.
    separator = "" if extract_text is extract_with_poppler else " "
    assert separator.join(actual.split()) == separator.join(expected.split())


@pytest.mark.parametrize("extract_text", EXTRACTORS)
@pytest.mark.parametrize(
    ("expected", "visual_order"),
    [
        pytest.param("המטוס Boeing 747 jet נחת", [4, 1, 2, 3, 0], id="short line"),
        pytest.param("המטוס החדש של Boeing 747 jet נחת היום", [7, 6, 3, 4, 5, 2, 1, 0], id="mostly Hebrew"),
        pytest.param("Boeing 747 jet נחת היום", [4, 3, 0, 1, 2], id="at line start"),
        pytest.param("נחת היום Boeing 747 jet", [2, 3, 4, 1, 0], id="at line end"),
        pytest.param("המטוס (Boeing 747 jet) נחת היום", [5, 4, 1, 2, 3, 0], id="in brackets"),
        pytest.param("עיתון (Новое время) נסגר", [3, 1, 2, 0], id="Cyrillic"),
        pytest.param("he said שלום עליכם to me", [0, 1, 3, 2, 4, 5], id="Hebrew in English"),
    ],
)
def test_mixed_direction_line_is_extracted_in_logical_order(extract_text, expected, visual_order, blank_scan, tmp_path):
    page = make_page([make_paragraph("r1_1", [make_line(expected, 50, 100, visual_order)])], direction="rtl")
    actual = extract_text(save_pdf(tmp_path, attach_scan(page, blank_scan)))
    assert actual.split() == expected.split()


@pytest.mark.parametrize(
    ("orientation", "text", "visual_order", "expected_box"),
    [(0, "find these", [0, 1], (106, 100, 176, 130)), (180, "these find", [1, 0], (824, 870, 894, 900))],
)
def test_search_hit_covers_printed_word(blank_scan, tmp_path, orientation, text, visual_order, expected_box):
    page = make_page([make_paragraph("r1_1", [make_line(text, 38, 100, visual_order)])], orientation=orientation)
    text_page = pdfium.PdfDocument(save_pdf(tmp_path, attach_scan(page, blank_scan)))[0].get_textpage()
    text_page.count_rects(*text_page.search("these").get_next())
    left, bottom, right, top = np.array(text_page.get_rect(0)) * 300 / 72
    assert (left, SCAN_SIDE_PIXELS - top, right, SCAN_SIDE_PIXELS - bottom) == pytest.approx(expected_box, abs=4)


def test_bookmarks_tags_and_metadata_describe_articles_across_pages(tmp_path):
    first_page = make_page(
        [make_region("r1_1", text="Other.")],
        [make_region("r1_2", text="ԼՈՒՐ (1)", kind=Kind.TITLE), make_region("r1_3", text="On")],
    )
    second_page = make_page([make_region("r2_1", text="it goes.")], number=2)
    reader = pypdf.PdfReader(save_pdf(tmp_path, first_page, second_page, links=(Link("r1_2", "r2_1", "note"),)))
    [bookmark] = reader.outline
    assert bookmark.title == "ԼՈՒՐ (1)"
    assert reader.get_destination_page_number(bookmark) == 0
    article = reader.root_object["/StructTreeRoot"]["/K"]["/K"][1]
    tags = [(element["/S"], reader.get_page_number(element["/Pg"]), element["/K"]) for element in article["/K"]]
    assert tags == [("/H1", 0, 1), ("/P", 0, 2), ("/P", 1, 0)]
    assert reader.page_labels == ["1", "2"]
    assert reader.metadata.title == TITLE


def test_page_without_scan_displays_its_text(tmp_path):
    path = save_pdf(tmp_path, make_page([make_column("r1_1", "Débats", 50)]))
    assert render_first_page(path, 1000).min() < 100
