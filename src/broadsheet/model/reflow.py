"""Reflow printed lines into paragraphs, and rejoin hyphenated words."""

import re
from collections.abc import Iterable

from broadsheet.model.region import Kind, Region

# Blackletter's double hyphen is often recognized as "=", and Armenian printers set a space before their hyphen.
HYPHENS = "-‐‑¬⸗֊\xad="
LINE_END_HYPHEN_PATTERN = re.compile(rf"(?<=[^\W\d_]) ?[{HYPHENS}]+$")
SENTENCE_END_PATTERN = re.compile(r"[.!?:։؟।。！？][\W_]*$")
SENTENCE_END_SEARCH_CHARACTERS = 100
UNSPACED_SCRIPT_PAIR_PATTERN = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
"""Two characters of Thai, Lao, Chinese or Japanese, which put no space between words."""
ONE_LETTER_WORDS = ("A", "I", "O")


def reflow_text(regions: Iterable[Region]) -> str:
    """Return one line per paragraph, separated by blank lines. A paragraph may continue in the next region."""
    paragraphs: list[list[str]] = []
    previous_region = None
    for region in regions:
        lines = [line.text for line in region.lines if line.text]
        if not lines:
            continue
        if region.kind == Kind.PARAGRAPH and len(lines) > 1 and _is_drop_cap(lines[0], lines[1]):
            lines[:2] = [lines[0] + lines[1]]
        if previous_region and _is_same_paragraph(previous_region, region):
            paragraphs[-1] += lines
        else:
            paragraphs.append(lines)
        previous_region = region
    return "\n\n".join(map(join_lines, paragraphs))


def join_lines(lines: list[str]) -> str:
    """Return one or more non-empty `lines` as running text."""
    return "".join(map(_replace_line_break, lines, lines[1:], strict=False)) + lines[-1]


def find_line_end_hyphen(line: str) -> re.Match[str] | None:
    """Return the match of the hyphen that splits the last word of `line`, if there is one."""
    stem_length = len(line.rstrip(HYPHENS))
    if stem_length == len(line):
        return None
    return LINE_END_HYPHEN_PATTERN.search(line, max(0, stem_length - 1))


def _replace_line_break(line: str, next_line: str) -> str:
    """Return `line` with the ending that joins it to `next_line`: a space, a hyphen or nothing."""
    if hyphen := find_line_end_hyphen(line):
        stem = line[: hyphen.start()]
        is_compound = next_line[0].isdigit() or (next_line[0].isupper() and stem[-1].islower())
        if is_compound:
            return stem + "-"
        if next_line[0].isalpha():
            return stem
    is_number_range = line[-1] == "-" and line[-2:-1].isdecimal()
    if is_number_range or UNSPACED_SCRIPT_PAIR_PATTERN.match(line[-1] + next_line[0]):
        return line
    return line + " "


def _is_drop_cap(first_line: str, second_line: str) -> bool:
    """Return whether `first_line` is a capital that begins the first word of `second_line`, unlike in "A storm"."""
    is_separate_word = first_line in ONE_LETTER_WORDS and second_line[0].islower()
    return len(first_line) == 1 and first_line.isupper() and not is_separate_word


def _is_same_paragraph(previous_region: Region, region: Region) -> bool:
    if not previous_region.kind == region.kind == Kind.PARAGRAPH:
        return False
    previous_text = previous_region.text
    if find_line_end_hyphen(previous_text.removesuffix("\n")) and region.text[0].islower():
        return True
    is_mid_sentence = not SENTENCE_END_PATTERN.search(previous_text[-SENTENCE_END_SEARCH_CHARACTERS:])
    return region.runs_on and is_mid_sentence and (len(previous_region.lines) > 1 or region.text[0].islower())
