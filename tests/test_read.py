"""End-to-end tests from a scan to its text, with the real models."""

import numpy as np
import pytest
from degradations import embed_in_pdf
from factories import FRONT_PAGE_TEXT, compute_error_rate, read_image, render_lines
from PIL import ExifTags, Image, ImageDraw, ImageOps
from typeset import ARTICLES, BACKGROUND_INTENSITY, MASTHEAD, load_font, typeset_page

import broadsheet
from broadsheet.model import Kind

LAYOUTS = ["network", "rlsa"]
ARMENIAN_LINES = [
    "Երէկ երեկոյեան տեղի ունեցաւ տարեկան ժողովը։",
    "Նախագահը խօսեցաւ դպրոցի նոր շէնքին մասին",
    "Գրադարանը այս տարի ստացած է շատ գիրքեր",
]


def rotate_image(image, degrees, fill_intensity):
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=fill_intensity)


def apply_illumination_gradient(image):
    return Image.fromarray((np.asarray(image) * np.linspace(0.35, 1, image.width)).astype(np.uint8))


def rotate_on_noisy_dark_background(image, degrees):
    rotated = rotate_image(ImageOps.expand(image, 300, 30), degrees, 30)
    noise = np.random.default_rng(0).normal(0, 12, rotated.size[::-1])
    return Image.fromarray((np.asarray(rotated) + noise).clip(0, 255).astype(np.uint8))


def convert_to_bilevel(image):
    return image.point(lambda intensity: 255 if intensity > 150 else 0).convert("1")


DEGRADATIONS = {
    "rotated 180": lambda image: image.rotate(180),
    "rotated 90": lambda image: image.rotate(90, expand=True),
    "rotated 270": lambda image: image.rotate(270, expand=True),
    "skewed": lambda image: rotate_image(image, -5, BACKGROUND_INTENSITY),
    "negative": ImageOps.invert,
    "negative and rotated 180": lambda image: ImageOps.invert(image.rotate(180)),
    "black border": lambda image: ImageOps.expand(image, 200, 0),
    "rotated 97 on a dark background": lambda image: rotate_on_noisy_dark_background(image, 97),
    "illumination gradient": apply_illumination_gradient,
    "low contrast": lambda image: image.point(lambda intensity: 165 + intensity // 3),
    "low resolution": lambda image: ImageOps.scale(image, 0.6),
    "high resolution": lambda image: ImageOps.scale(image, 3),
    "low resolution and bilevel": lambda image: convert_to_bilevel(ImageOps.scale(image, 0.7)),
    "dithered": lambda image: image.convert("1"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("column_rules", [True, False])
def test_text_is_ordered_by_article_then_by_column(layout, column_rules, tmp_path):
    page = read_image(typeset_page(columns=2, column_rules=column_rules), tmp_path, layout=layout)
    assert compute_error_rate(page.text, FRONT_PAGE_TEXT) < 0.01
    assert not page.problems


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_degraded_scan_has_low_error_rate(degradation, front_page, tmp_path):
    page = read_image(DEGRADATIONS[degradation](front_page), tmp_path)
    assert compute_error_rate(page.text, FRONT_PAGE_TEXT) < 0.02


def test_rotated_negative_in_pdf_has_low_error_rate(front_page, tmp_path):
    embed_in_pdf(ImageOps.invert(front_page)).save(tmp_path / "page.pdf")
    assert compute_error_rate(broadsheet.read(tmp_path).text, FRONT_PAGE_TEXT) < 0.02


@pytest.mark.parametrize("layout", LAYOUTS)
def test_articles_have_headlines_and_reflowed_paragraphs(layout, front_page, tmp_path):
    front_page.save(tmp_path / "page.png")
    articles = broadsheet.read(tmp_path, layout=layout).articles[-2:]
    for article, (expected_headline, expected_text) in zip(articles, ARTICLES.items(), strict=True):
        assert article.headline.endswith(expected_headline)
        assert article.text.count("\n\n") == expected_text.count("\n\n")
    assert "townspeople" in articles[0].text


@pytest.mark.parametrize("degrees", [0, 90, 180, 3])
def test_word_boxes_are_in_scan_coordinates(degrees, front_page, tmp_path):
    image = front_page.copy()
    word_mask = Image.new("L", image.size)
    y = image.height - 75
    ImageDraw.Draw(image).text((70, y), "Tomorrow we see", 0, load_font(24))
    ImageDraw.Draw(image).text((300, y), "Humpty", 0, load_font(26))
    ImageDraw.Draw(word_mask).text((300, y), "Humpty", 255, load_font(26))
    scan = rotate_image(ImageOps.scale(image, 2), degrees, BACKGROUND_INTENSITY)
    expected_box = rotate_image(ImageOps.scale(word_mask, 2), degrees, 0).getbbox()

    page = read_image(scan, tmp_path)

    lines = [line for region in page.regions for line in region.lines]
    boxes_by_text = {word.text: word.box for line in lines for word in line.words}
    assert page.size == scan.size
    assert np.allclose(boxes_by_text["Humpty"], expected_box, atol=14)
    orientation_error = (page.orientation - degrees + 180) % 360 - 180
    assert abs(orientation_error) < 0.3


@pytest.mark.parametrize(
    ("exif_orientation", "inverse_transpose"),
    [(2, Image.Transpose.FLIP_LEFT_RIGHT), (5, Image.Transpose.TRANSPOSE), (6, Image.Transpose.ROTATE_90)],
)
def test_exif_orientation_is_applied_and_size_is_of_stored_pixels(
    exif_orientation, inverse_transpose, small_page, tmp_path
):
    stored_image = small_page.transpose(inverse_transpose)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = exif_orientation
    stored_image.save(tmp_path / "page.jpg", exif=exif, quality=90)
    page = broadsheet.read(tmp_path).pages[0]
    assert page.text.startswith("GALE ON THE COAST")
    assert page.size == stored_image.size


def test_two_page_spread_is_read_left_page_first(tmp_path):
    left, right = (typeset_page({headline: text}, columns=2, masthead=None) for headline, text in ARTICLES.items())
    fold_width = 20
    spread = Image.new("L", (2 * left.width + fold_width, left.height), BACKGROUND_INTENSITY)
    spread.paste(left)
    spread.paste(60, (left.width, 0, left.width + fold_width, left.height))
    spread.paste(right, (left.width + fold_width, 0))
    expected = FRONT_PAGE_TEXT.removeprefix(MASTHEAD)
    assert compute_error_rate(read_image(spread, tmp_path).text, expected) < 0.01


def test_inverted_headline_is_recognized(front_page, tmp_path):
    image = front_page.copy()
    headline_box = 70, 222, image.width - 70, 305
    image.paste(ImageOps.invert(image.crop(headline_box)), headline_box)
    assert "LIGHTHOUSE LIT AT LAST" in read_image(image, tmp_path).text


def test_row_of_ornaments_is_classified_as_separator(tmp_path):
    lines = ["The council met last night to settle the rate", "and rose at ten without having done so."]
    page = read_image(render_lines([*lines, "", "§o" * 18, "", *lines], "FreeSerif.ttf"), tmp_path)
    assert compute_error_rate(page.text, " ".join(lines * 2)) < 0.01
    assert len(page.rules) == 1
    assert page.problems == ()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("noise_sigma", [0, 6, 25])
def test_blank_page_has_no_text(layout, noise_sigma, tmp_path):
    pixels = np.random.default_rng(0).normal(215, noise_sigma, (1400, 1000)).clip(0, 255).astype(np.uint8)
    page = read_image(Image.fromarray(pixels), tmp_path, layout=layout)
    assert page.text == ""
    assert page.problems == ()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_halftone_is_classified_as_picture(layout, front_page, tmp_path):
    y, x = np.mgrid[:500, :900]
    is_dot = np.sin(x * 0.9) * np.sin(y * 0.9) > np.sin(x / 90) * np.cos(y / 70) * 0.7
    halftone = Image.fromarray(np.where(is_dot, 20, BACKGROUND_INTENSITY).astype(np.uint8))
    image = ImageOps.expand(front_page, (0, 0, 0, 560), BACKGROUND_INTENSITY)
    image.paste(halftone, (300, front_page.height))
    page = read_image(image, tmp_path, layout=layout)
    assert compute_error_rate(page.text, FRONT_PAGE_TEXT) < 0.01
    assert any(region.kind == Kind.PICTURE and region.box.top > front_page.height - 30 for region in page.regions)


def test_script_mismatch_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="page.png.*does not read as eng.*--lang hye"):
        page = read_image(render_lines(ARMENIAN_LINES * 3, "FreeSerif.ttf"), tmp_path, lang="eng")
    assert page.problems[0].kind == "unrecognised"
    assert abs(page.orientation) < 1


def test_two_languages_on_one_page_are_recognized(tmp_path):
    lines = [*ARMENIAN_LINES, "Le conseil municipal a été réuni hier soir à la mairie"]
    page = read_image(render_lines(lines, "FreeSerif.ttf"), tmp_path, lang="hye+fra")
    assert compute_error_rate(page.text, " ".join(lines)) < 0.06
    assert "ժողովը։" in page.text
    assert "été réuni" in page.text


def test_right_to_left_text_is_in_logical_order(tmp_path):
    lines = ["מועצת העיר התכנסה בשנת 1948 כדי לדון בדרך", "בית הספר יפתח את שעריו בתחילת החודש הבא"]
    visual_order_lines = [line[::-1].replace("8491", "1948") for line in lines]
    page = read_image(render_lines(visual_order_lines, "FreeSerif.ttf"), tmp_path, lang="heb")
    assert page.direction == "rtl"
    assert compute_error_rate(page.text, " ".join(lines)) < 0.06
    assert "בשנת 1948" in page.text


def test_script_with_multiple_codes_per_character_is_recognized(tmp_path):
    lines = ["시의회는 어제 저녁에 회의를 열었다", "학교는 다음 달에 문을 연다"]
    page = read_image(render_lines(lines, "wqy-microhei.ttc"), tmp_path, lang="kor")
    assert compute_error_rate(page.text, " ".join(lines)) < 0.1


def test_one_sideways_line_does_not_rotate_illegible_page(tmp_path):
    image = ImageOps.expand(render_lines(ARMENIAN_LINES * 5, "FreeSerif.ttf"), (0, 0, 100, 0), 255)
    imprint = render_lines(["Printed and published by the proprietors"], "FreeSerif.ttf").crop((60, 70, 760, 130))
    image.paste(imprint.rotate(90, expand=True), (1100, 100))
    with pytest.warns(UserWarning, match="does not read as eng"):
        page = read_image(image, tmp_path, lang="eng")
    assert abs(page.orientation) < 1
