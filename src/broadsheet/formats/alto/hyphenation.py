"""Find the words that are hyphenated across two lines, whose halves ALTO marks with SUBS_TYPE."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from broadsheet.formats.output_fields import get_line_words
from broadsheet.model import Issue, Kind, Line, Page, Region
from broadsheet.model.reflow import find_line_end_hyphen, join_lines

ARMENIAN_ENDING_PATTERN = re.compile("[Ա-և]$")

type LineKey = tuple[str, int]
"""A region's id, and the index of a line within the region."""


class Hyphenation(NamedTuple):
    """A word that is split across two lines. `word_count` is that of the first line, less any detached hyphen."""

    full_word: str
    first_half: str
    hyphen: str
    word_count: int


class PageHyphenations(NamedTuple):
    """The hyphenated words whose first half ends a line, and those whose second half starts one."""

    at_line_end: dict[LineKey, Hyphenation]
    at_line_start: dict[LineKey, Hyphenation]


def find_hyphenations(page: Page, issue: Issue) -> PageHyphenations:
    """Return the hyphenated words of `page`. The other half of one may be on any page of `issue`."""
    at_line_end: dict[LineKey, Hyphenation] = {}
    at_line_start: dict[LineKey, Hyphenation] = {}
    for regions in issue.item_windows_by_page.get(page.source.number, ()):
        for (key, line), (next_key, next_line) in _iterate_consecutive_lines(regions):
            is_same_region = key[0] == next_key[0]
            can_continue = is_same_region or next_line.text[0].islower()
            if not can_continue or not find_line_end_hyphen(line.text):
                continue
            hyphenation = _detect_hyphenation(line, next_line)
            if hyphenation is None:
                continue
            # ALTO cannot mark one String as both a second half and a first half.
            is_second_half = hyphenation.word_count == 1 and key in at_line_start
            if not is_second_half:
                at_line_end[key] = hyphenation
                at_line_start[next_key] = hyphenation
    return PageHyphenations(at_line_end, at_line_start)


def _iterate_consecutive_lines(regions: tuple[Region, ...]) -> Iterator[tuple[tuple[LineKey, Line], ...]]:
    """Yield pairs of consecutive non-blank lines. Paragraphs continue each other, past pictures and captions."""
    paragraphs = [region for region in regions if region.kind == Kind.PARAGRAPH]
    yield from pairwise(_iterate_text_lines(paragraphs))
    for region in regions:
        if region.kind != Kind.PARAGRAPH:
            yield from pairwise(_iterate_text_lines([region]))


def _iterate_text_lines(regions: list[Region]) -> Iterator[tuple[LineKey, Line]]:
    for region in regions:
        for index, line in enumerate(region.lines):
            if line.text.strip():
                yield (region.id, index), line


def _detect_hyphenation(line: Line, next_line: Line) -> Hyphenation | None:
    words = [word.text for word in get_line_words(line)]
    word_count = len(words) - 1 if _has_detached_hyphen(words) else len(words)
    line_ending = " ".join(words[word_count - 1 :])
    hyphen_match = find_line_end_hyphen(line_ending)
    if not hyphen_match:
        return None
    full_word = join_lines([line_ending, get_line_words(next_line)[0].text])
    if " " in full_word:
        return None
    return Hyphenation(full_word, line_ending[: hyphen_match.start()], hyphen_match[0].strip(), word_count)


def _has_detached_hyphen(words: list[str]) -> bool:
    """Armenian printers set a space before the hyphen. In other scripts, a detached one is a dash."""
    return len(words) > 1 and not any(map(str.isalnum, words[-1])) and bool(ARMENIAN_ENDING_PATTERN.search(words[-2]))
