"""Test that, without --lang, each region is recognized in its script and tagged with its language."""

import pytest
from factories import compute_error_rate, make_region, read_image, render_lines
from PIL import Image

import broadsheet
from broadsheet.model import Issue
from broadsheet.ocr.language_detection import detect_script, tag_region_languages

SERIF_FONT = "FreeSerif.ttf"
BLACKLETTER_FONT = "Blankenburg_UNZ1A.ttf"

ARMENIAN_LINES = [
    "Երէկ երեկոյեան տեղի ունեցաւ տարեկան ժողովը։",
    "Նախագահը խօսեցաւ դպրոցի նոր շէնքին մասին և",
    "ըսաւ թէ գրադարանը այս տարի ստացած է գիրքեր։",
]
FRENCH_LINES = [
    "Le conseil municipal a été réuni hier soir à la mairie",
    "pour voter les crédits de la nouvelle école, dont les",
    "travaux seront achevés avant la fin de cette année.",
]
GERMAN_LINES = [
    "Der Gemeinderat hat geſtern in ſeiner Sitzung den Bau",
    "einer neuen Schule beſchloſſen, die ſchon im nächſten",
    "Jahre mit ſechs Klaſſen eröffnet werden ſoll.",
]
RUSSIAN_LINES = [
    "Городской совет собрался вчера вечером, чтобы обсудить",
    "постройку новой школы. Работы должны быть закончены",
    "до конца года, после чего начнётся приём учеников.",
]
HEBREW_LINES = ["מועצת העיר התכנסה אתמול בערב כדי לדון בדרך", "בית הספר יפתח את שעריו בתחילת החודש הבא"]
HEBREW_VISUAL_LINES = [line[::-1] for line in HEBREW_LINES]
POLISH_LINES = ["Rada miejska zebrała się wczoraj w ratuszu, aby", "uchwalić budowę szkoły, która już od jesieni jest"]


def stack_images(*images):
    page_image = Image.new("L", (images[0].width, sum(image.height for image in images)))
    top = 0
    for image in images:
        page_image.paste(image, (0, top))
        top += image.height
    return page_image


def detect_region_languages(*texts, requested_tags=()):
    regions = [make_region("r", text=text) for text in texts]
    return [region.language for region in tag_region_languages(regions, requested_tags)]


@pytest.mark.parametrize("majority_lines", [ARMENIAN_LINES, FRENCH_LINES], ids=["armenian", "french"])
@pytest.mark.parametrize("degrees", [0, 180])
def test_auto_recognizes_armenian_and_french_on_one_page(majority_lines, degrees, tmp_path):
    blocks = [majority_lines * 3, FRENCH_LINES, ARMENIAN_LINES]
    image = stack_images(*(render_lines(lines, SERIF_FONT) for lines in blocks))
    page = read_image(image.rotate(degrees), tmp_path)
    expected = " ".join(line for lines in blocks for line in lines)
    assert compute_error_rate(page.text, expected) < 0.01
    assert [region.language for region in page.ordered_regions[-2:]] == ["fr", "hy"]
    assert not page.problems


def test_page_xml_distinguishes_blackletter_from_roman_type(tmp_path):
    image = stack_images(render_lines(GERMAN_LINES * 2, BLACKLETTER_FONT), render_lines(FRENCH_LINES, SERIF_FONT))
    page = read_image(image, tmp_path)
    assert compute_error_rate(page.text, " ".join(GERMAN_LINES * 2 + FRENCH_LINES)) < 0.02
    broadsheet.save(Issue((page,)), tmp_path, "page")
    page_xml = (tmp_path / "page.page.xml").read_text("utf-8")
    assert 'primaryLanguage="German" primaryScript="Latf - Latin (Fraktur variant)"' in page_xml
    assert 'primaryLanguage="French" primaryScript="Latn - Latin"' in page_xml


@pytest.mark.parametrize(
    ("lines", "expected_warning"),
    [(RUSSIAN_LINES, "Cyrillic.*--lang rus"), (HEBREW_VISUAL_LINES, "Hebrew.*--lang heb")],
)
def test_unsupported_script_warning_names_the_lang_value(lines, expected_warning, tmp_path):
    with pytest.warns(UserWarning, match=expected_warning):
        page = read_image(render_lines(lines * 3, SERIF_FONT), tmp_path)
    assert abs(page.orientation) < 1


def test_missing_letters_warning_names_the_lang_value(tmp_path):
    with pytest.warns(UserWarning, match="Polish.*--lang pol"):
        read_image(render_lines(POLISH_LINES * 3, SERIF_FONT), tmp_path)


def test_region_in_unsupported_script_is_reported_with_its_box(tmp_path):
    image = stack_images(render_lines(FRENCH_LINES * 5, SERIF_FONT), render_lines(RUSSIAN_LINES * 2, SERIF_FONT))
    with pytest.warns(UserWarning, match=r"Cyrillic.*--lang fra\+rus"):
        page = read_image(image, tmp_path)
    assert page.problems[0].box.top > 900


def test_lexicon_preserves_names_numbers_and_archaic_spellings(tmp_path):
    lines = ["Mr. Smythe of Harbur Lane did shew 4,017 musick", "books to the publick on the 23d, at Brixtonne."]
    actual = read_image(render_lines(lines, SERIF_FONT), tmp_path).text
    assert actual.split() == " ".join(lines).split()


@pytest.mark.parametrize(("text", "expected"), [("AVIS", "LATIN"), ("ԼՈՒՐԵՐ de", "ARMENIAN"), ("1948.", "")])
def test_detect_script_returns_the_majority_script(text, expected):
    assert detect_script(text) == expected


def test_short_region_takes_the_page_language_of_its_script():
    french_text = "\n".join(FRENCH_LINES)
    german_text = "\n".join(GERMAN_LINES)
    assert detect_region_languages(french_text, "AVIS", "ԼՈՒՐԵՐ", "1948") == ["fr", "fr", "hy", ""]
    assert detect_region_languages(german_text, "Anzeigen") == ["de-Latf", "de-Latf"]
    assert detect_region_languages(german_text.replace("ſ", "s")) == ["de"]


def test_requested_language_applies_when_detection_is_inconclusive():
    assert detect_region_languages("AVIS", "ԼՈՒՐԵՐ", requested_tags=["hy", "fr"]) == ["fr", "hy"]
    assert detect_region_languages("on se en la talo ja de on", requested_tags=["fi"]) == ["fi"]
    assert detect_region_languages(HEBREW_LINES[0], requested_tags=["yi"]) == ["yi"]
