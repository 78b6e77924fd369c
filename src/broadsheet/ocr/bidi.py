"""Convert right-to-left lines between visual order (left to right on the page) and logical order (as typed).

The Unicode bidirectional algorithm, here from python-bidi, maps logical to visual order. Applied to a visual line, it
restores the logical order, except where two logical lines have the same appearance.

Recognition models use a variant of visual order, called model order here, which differs from the displayed text in two
ways. Right-to-left letters are reversed one model character at a time, so a separate combining mark precedes its base.
Brackets keep their logical code point, although their glyph is mirrored, except in left-to-right words.

python-bidi is imported inside the functions, so that a left-to-right run never loads it.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

LEFT_TO_RIGHT_MARK = "\u200e"
RIGHT_TO_LEFT_MARK = "\u200f"
ARABIC_LETTER_MARK = "\u061c"
PLACEHOLDER_BASE = "\ufffc"
"""A neutral character that keeps a combining mark at the start of a word from attaching to the preceding space."""
LEFT_TO_RIGHT_CLASSES = ("L", "EN", "AN")
JOINING_CLASSES = ("NSM", "BN")
"""The bidirectional classes of combining marks and zero-width joiners."""

TRAILING_PUNCTUATION_PATTERN = re.compile(r"[^\W\d_][.,:;!?]+$")
BRACKETED_NUMBER_PATTERN = re.compile(r"[(\[{«]\d|\d[%.]?[)\]}»]")

TAG_DIGITS = "".join(chr(0xE0100 + digit) for digit in range(10))
"""Ten variation selectors, which spell a word's index. Like all combining marks, they move with their base."""
ENCODE_TAG = str.maketrans("0123456789", TAG_DIGITS)
DECODE_TAG = str.maketrans(TAG_DIGITS, "0123456789")
TAG_PATTERN = re.compile(f"[{TAG_DIGITS}]+")
UNTAGGABLE_PATTERN = re.compile(rf"[\s\ud800-\udfff{TAG_DIGITS}]")
"""The characters that would split a word, fail to encode as UTF-8, or be mistaken for a tag."""


def has_right_to_left(text: str) -> bool:
    """Return whether `text` contains a letter of a right-to-left script."""
    return any(unicodedata.bidirectional(character) in ("R", "AL") for character in text)


def convert_to_logical_order(words: Sequence[Sequence[str]]) -> list[tuple[int, str]]:
    """Return the words of a recognized right-to-left line in logical order, as (index in `words`, text).

    `words` runs from left to right, and each word is a sequence of model characters in model order. Punctuation at the
    edge of a left-to-right run can move to the word at its other edge.
    """
    return _reorder_displayed_words([_convert_model_word_to_display(characters) for characters in words])


def compute_logical_word_order(words: Sequence[str]) -> list[int]:
    """Return the indices of a right-to-left line's `words` in logical order.

    `words` runs from left to right, but each word's characters are already in logical order, as engines return them.
    """
    cleaned_words = [UNTAGGABLE_PATTERN.sub("", word) for word in words]
    displayed_words = [_apply_bidi_algorithm(word) if has_right_to_left(word) else word for word in cleaned_words]
    return [index for index, _ in _reorder_displayed_words(displayed_words)]


def convert_to_visual_order(text: str) -> str:
    """Return the logical line `text` in model order, as a training label. A left-to-right line is unchanged."""
    if not has_right_to_left(text):
        return text
    return " ".join(map(_convert_display_word_to_model, _apply_bidi_algorithm(text).split()))


def _apply_bidi_algorithm(text: str) -> str:
    """Reorder and mirror `text` as a right-to-left paragraph. Combining marks stay after their base."""
    from bidi import get_display  # type: ignore[import-untyped]

    return str(get_display(text, base_dir="R"))


def _reorder_displayed_words(words: Sequence[str]) -> list[tuple[int, str]]:
    """Return (index, logical text) for each of `words`, which are given as displayed, in logical order.

    python-bidi returns no index map, so each word carries its index through the algorithm as a tag.
    """
    if not words:
        return []
    tagged_line = " ".join(_tag_word(word, index) for index, word in enumerate(words))
    # A number's direction rules depend on the script that precedes it logically, which is to its right. This mark
    # supplies that context for a number at the left end.
    is_arabic = any(unicodedata.bidirectional(character) == "AL" for character in tagged_line)
    context_mark = ARABIC_LETTER_MARK if is_arabic else RIGHT_TO_LEFT_MARK
    logical_line = _apply_bidi_algorithm(f"{context_mark} {tagged_line}").removesuffix(f" {context_mark}")
    indices = [int(tag.translate(DECODE_TAG)) for tag in TAG_PATTERN.findall(logical_line)]
    texts = TAG_PATTERN.sub("", logical_line).replace(LEFT_TO_RIGHT_MARK, "").replace(PLACEHOLDER_BASE, "").split(" ")
    return list(zip(indices, texts, strict=True))


def _tag_word(word: str, index: int) -> str:
    """Attach `index` to the word's first left-to-right character, which stays with its box, or else to its first."""
    word = UNTAGGABLE_PATTERN.sub("", word)
    if not word or unicodedata.category(word[0]).startswith("M"):
        word = PLACEHOLDER_BASE + word
    if _is_left_to_right_word(word) and TRAILING_PUNCTUATION_PATTERN.search(word):
        word += LEFT_TO_RIGHT_MARK  # The period of "Co." belongs to the left-to-right run.
    positions = (
        position
        for position, character in enumerate(word)
        if unicodedata.bidirectional(character) in LEFT_TO_RIGHT_CLASSES
    )
    split = next(positions, 0) + 1
    return word[:split] + str(index).translate(ENCODE_TAG) + word[split:]


def _convert_model_word_to_display(characters: Sequence[str]) -> str:
    word = ""
    for is_right_to_left, run in groupby(characters, _is_right_to_left_or_joining):
        run_characters = list(run)
        if is_right_to_left and any(map(has_right_to_left, run_characters)):
            word += _apply_bidi_algorithm("".join(reversed(run_characters)))
        else:
            word += "".join(run_characters)
    # A number may come from a left-to-right model, which outputs brackets as they are displayed.
    is_displayed_number = not has_right_to_left(word) and BRACKETED_NUMBER_PATTERN.search(word)
    return word if _is_left_to_right_word(word) or is_displayed_number else _mirror_brackets(word)


def _convert_display_word_to_model(word: str) -> str:
    if _is_left_to_right_word(word):
        return word
    runs = ("".join(run) for _, run in groupby(_mirror_brackets(word), _is_right_to_left_or_joining))
    return "".join(_apply_bidi_algorithm(run)[::-1] if has_right_to_left(run) else run for run in runs)


def _mirror_brackets(text: str) -> str:
    from bidi.mirror import MIRRORED  # type: ignore[import-untyped]

    return "".join(MIRRORED.get(character, character) for character in text)


def _is_left_to_right_word(word: str) -> bool:
    return any(map(str.isalpha, word)) and not has_right_to_left(word)


def _is_right_to_left_or_joining(character: str) -> bool:
    return has_right_to_left(character) or unicodedata.bidirectional(character[0]) in JOINING_CLASSES
