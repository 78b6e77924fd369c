"""Test the conversion of right-to-left lines between visual and logical order.

A visual line is written as a list of words from left to right, with `[::-1]` where the letters run from right to left.
"""

import subprocess
import sys

import pytest
from factories import read_image, render_lines

from broadsheet.ocr.bidi import compute_logical_word_order, convert_to_logical_order, convert_to_visual_order

HEBREW_FIRST = "מטוס"
HEBREW_LAST = "נחת"
ARABIC_FIRST = "بنسبة"
ARABIC_LAST = "فقط"
ALEF = "\u05d0"
BET = "\u05d1"
PATAH = "\u05b7"


def convert_to_logical_text(visual_words):
    return " ".join(text for _, text in convert_to_logical_order(visual_words))


@pytest.mark.parametrize(
    ("visual", "logical"),
    [
        ("Boeing 747 jet", "Boeing 747 jet"),
        ("Boeing 747", "Boeing 747"),
        ("Smith & Sons", "Smith & Sons"),
        (",Union Steel", "Union Steel,"),
        ("(Boeing 747(", "(Boeing 747)"),
        ("(Boeing)", "(Boeing)"),
        ("Jumbo (jet)", "Jumbo (jet)"),
        (")1948(", "(1948)"),
        ("1,250.75", "1,250.75"),
        (",12.5%", "12.5%,"),
        ("1914-1918", "1914-1918"),
        ("34 12", "12 34"),
        (".10:30" + BET, BET + "10:30."),
        (")" + BET + ALEF + "(", "(" + ALEF + BET + ")"),
        (BET + PATAH + ALEF, ALEF + PATAH + BET),
    ],
)
def test_phrase_in_hebrew_line_converts_in_both_directions(visual, logical):
    visual_words = [HEBREW_LAST[::-1], *visual.split(), HEBREW_FIRST[::-1]]
    logical_line = f"{HEBREW_FIRST} {logical} {HEBREW_LAST}"
    assert convert_to_logical_text(visual_words) == logical_line
    assert convert_to_visual_order(logical_line).split() == visual_words


@pytest.mark.parametrize("phrase", ["(Boeing 747)", "(1948)", "Steel Co.", "cafe\u0301 noir"])
def test_output_of_left_to_right_model_is_preserved(phrase):
    visual_words = [HEBREW_LAST[::-1], *phrase.split(), HEBREW_FIRST[::-1]]
    assert convert_to_logical_text(visual_words) == f"{HEBREW_FIRST} {phrase} {HEBREW_LAST}"


@pytest.mark.parametrize(
    ("visual", "logical"), [("Boeing 747 jet", "Boeing 747 jet"), ("١٩٤٨", "١٩٤٨"), ("%25", "25%"), ("٪٢٥", "٢٥٪")]
)
@pytest.mark.parametrize("following_words", [[], [ARABIC_LAST]], ids=["at_end", "in_middle"])
def test_phrase_in_arabic_line_converts_in_both_directions(visual, logical, following_words):
    visual_words = [*(word[::-1] for word in following_words), *visual.split(), ARABIC_FIRST[::-1]]
    logical_line = " ".join([ARABIC_FIRST, logical, *following_words])
    assert convert_to_logical_text(visual_words) == logical_line
    assert convert_to_visual_order(logical_line).split() == visual_words


@pytest.mark.parametrize("line", ['מועצת העיר (ת"א) התכנסה, ודנה - בדרך.', "אָוונט פֿאַרזאַמלונג", "می\u200cرود کتابٌ؟"])
def test_pure_right_to_left_line_is_reversed(line):
    assert convert_to_logical_text(line[::-1].split()) == line
    assert convert_to_visual_order(line) == line[::-1]


@pytest.mark.parametrize("character", [ALEF + PATAH, "لا"], ids=["combining_mark", "ligature"])
def test_model_character_with_several_code_points_stays_intact(character):
    assert convert_to_logical_order([(BET, character)]) == [(0, character + BET)]


def test_left_to_right_label_is_unchanged():
    assert convert_to_visual_order("(a)  12, 34.") == "(a)  12, 34."


def test_logical_words_keep_the_index_of_their_box():
    visual_words = [HEBREW_LAST[::-1], ",Union", "Steel-" + BET, ALEF, "34", "12", HEBREW_FIRST[::-1]]
    expected = [
        (6, HEBREW_FIRST),
        (5, "12"),
        (4, "34"),
        (3, ALEF),
        (1, BET + "-Union"),
        (2, "Steel,"),
        (0, HEBREW_LAST),
    ]
    assert convert_to_logical_order(visual_words) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([HEBREW_LAST, "Boeing", "747", "jet", HEBREW_FIRST], [4, 1, 2, 3, 0]),
        ([ARABIC_LAST, "Boeing", "747", "jet", ARABIC_FIRST], [4, 1, 2, 3, 0]),
        (["New", "New", "York", HEBREW_FIRST], [3, 0, 1, 2]),
        (["34", "12", HEBREW_FIRST], [2, 1, 0]),
        ([HEBREW_LAST] * 12, list(range(11, -1, -1))),
        ([], []),
    ],
)
def test_engine_words_are_ordered_logically(words, expected):
    assert compute_logical_word_order(words) == expected


@pytest.mark.parametrize("word", ["", " ", "two words", "a\nb", "\udce9", "\U000e0101", "\u202e", "\u2067a", PATAH])
def test_engine_word_order_is_a_permutation_for_malformed_words(word):
    assert sorted(compute_logical_word_order([word, HEBREW_LAST, word, "jet", word])) == [0, 1, 2, 3, 4]


def test_recognizer_orders_latin_run_and_boxes_in_hebrew_line(tmp_path):
    first_phrase = "בשבוע שעבר הגיע"
    last_phrase = "אל העיר"
    mixed_line = f"{last_phrase[::-1]} Boeing 747 jet {first_phrase[::-1]}"
    hebrew_line = "בית הספר יפתח את שעריו בתחילת החודש"[::-1]
    page = read_image(render_lines([mixed_line, hebrew_line, hebrew_line], "FreeSerif.ttf"), tmp_path, lang="heb+eng")
    words = page.ordered_regions[0].lines[0].words
    assert [word.text for word in words[3:6]] == ["Boeing", "747", "jet"]
    indices_from_left = sorted(range(len(words)), key=lambda index: words[index].box.left)
    assert indices_from_left == [7, 6, 3, 4, 5, 2, 1, 0]


def test_importing_the_recognizer_does_not_import_python_bidi():
    code = "import sys, broadsheet.ocr.lstm; assert 'bidi' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
