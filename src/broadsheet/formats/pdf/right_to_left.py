"""Format right-to-left text so that PDFium, pypdf and Poppler all extract it in logical order.

None of them inverts the Unicode bidirectional algorithm: each reverses runs of letters by its own rules. The display
order from that algorithm therefore does not round-trip, and the text is arranged for those rules instead.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple
from unicodedata import bidirectional

from bidi.mirror import MIRRORED  # type: ignore[import-untyped, unused-ignore]

from broadsheet.formats.pdf.font import InvisibleFont
from broadsheet.formats.pdf.word_layout import MIN_WORD_GAP_EMS, Baseline, TextSpan, fit_words

RTL_LETTER = "[\u0590-\u060b\u060d-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
"""The letters and combining marks of right-to-left scripts, without the Arabic comma and digits."""
RTL_LETTER_PATTERN = re.compile(RTL_LETTER)
SEGMENT_PATTERN = re.compile(
    rf"""
    (?P<rtl_letters>{RTL_LETTER}+)
    | (?: (?!{RTL_LETTER})[^\W_] | (?<=\d)[.,:/](?=\d) )+  # other letters, and numbers with their separators
    | .
    """,
    re.VERBOSE,
)


class DirectionalRun(NamedTuple):
    is_rtl: bool
    words: list[TextSpan]


def has_rtl_letters(text: str) -> bool:
    return bool(RTL_LETTER_PATTERN.search(text))


def split_by_direction(words: Sequence[TextSpan]) -> list[DirectionalRun]:
    """Split a line that has right-to-left letters into runs. A word that has any such letter is right-to-left.

    A word without letters, such as a number, has the direction of the last letter before it, or else of the first word.
    """
    runs: list[DirectionalRun] = []
    follows_rtl = has_rtl_letters(next(word.text for word in words if _has_letters(word.text)))
    for word in words:
        is_rtl = follows_rtl
        if last_letter := next(filter(_has_letters, reversed(word.text)), None):
            is_rtl = has_rtl_letters(word.text)
            follows_rtl = has_rtl_letters(last_letter)
        if not runs or runs[-1].is_rtl != is_rtl:
            runs.append(DirectionalRun(is_rtl, []))
        runs[-1].words.append(word)
    return runs


def format_rtl_run(words: Sequence[TextSpan], baseline: Baseline, font: InvisibleFont) -> str:
    """Return the operators for a right-to-left run of `words`, which are in logical order.

    A word's letters are in visual order, because readers reverse them. The words stay in logical order, each in a
    separate text object, or pypdf would reverse them too.
    """
    font_size, words = _fit_in_visual_order(words, baseline.font_size)
    gap = MIN_WORD_GAP_EMS * font_size
    spans: list[TextSpan] = []
    for word, next_word in zip_longest(words, words[1:]):
        if has_rtl_letters(word.text) or _has_mirrored_characters(word.text):
            spans += _split_into_segments(word)
        else:
            spans.append(word)
        if next_word:
            space_left = word.right if next_word.left > word.left else word.left - gap
            spans.append(TextSpan(" ", space_left, space_left + gap))
    return "".join(_format_spans(spans, baseline._replace(font_size=font_size), font))


def _fit_in_visual_order(words: Sequence[TextSpan], max_font_size: float) -> tuple[float, list[TextSpan]]:
    """Apply `fit_words` from left to right, and return the words in their original order."""
    visual_order = sorted(range(len(words)), key=lambda index: words[index].left + words[index].right)
    font_size, fitted_words = fit_words([words[index] for index in visual_order], max_font_size)
    return font_size, [word for _, word in sorted(zip(visual_order, fitted_words, strict=True))]


def _split_into_segments(word: TextSpan) -> Iterator[TextSpan]:
    """Yield the word's runs of letters, numbers and single punctuation marks, positioned from the right.

    Readers misplace a punctuation mark that shares a text object with letters.
    """
    character_width = (word.right - word.left) / len(word.text)
    for match in SEGMENT_PATTERN.finditer(word.text):
        text = match[0][::-1] if match["rtl_letters"] else match[0]
        yield TextSpan(text, word.right - character_width * match.end(), word.right - character_width * match.start())


def _format_spans(spans: Sequence[TextSpan], baseline: Baseline, font: InvisibleFont) -> Iterator[str]:
    """Yield a text object for each span.

    PDFium alone mirrors brackets, unless they follow left-to-right letters. It is also the only reader that uses an
    ActualText outside a /Span, so that is used to compensate. It reads a run of ActualTexts from the left.
    """
    follows_ltr_letters = False
    for is_neutral, group in groupby(spans, _is_neutral):
        run = list(group)
        run_text = "".join(span.text for span in run)
        needs_actual_text = is_neutral and _has_mirrored_characters(run_text)
        for index, span in enumerate(run):
            codes, _ = font.encode_text(span.text, (span.right - span.left) / baseline.font_size)
            operators = f"{baseline.format_text_start(span.left)} <{codes}> Tj ET\n"
            if needs_actual_text:
                character = run_text[-1 - index]
                if not follows_ltr_letters:
                    character = MIRRORED.get(character, character)
                operators = f"/Bracket <</ActualText <feff{character.encode('utf-16-be').hex()}>>> BDC {operators}EMC\n"
            yield operators
        if _has_letters(run_text):
            follows_ltr_letters = not has_rtl_letters(run_text)


def _is_neutral(span: TextSpan) -> bool:
    return len(span.text) == 1 and bidirectional(span.text) in ("ON", "WS")


def _has_letters(text: str) -> bool:
    return has_rtl_letters(text) or any(map(str.isalpha, text))


def _has_mirrored_characters(text: str) -> bool:
    return any(character in MIRRORED for character in text)
