"""Replace the text of a line, and estimate boxes for its new words."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from broadsheet.geometry import Box, Polygon, make_rotation_matrix, round_to_polygon, transform_points
from broadsheet.model import Line, Page, Region, Word


def replace_line_text(page: Page, region: Region, line_index: int, text: str) -> Region:
    """Return `region` with new text in one line, or without that line if `text` is empty."""
    lines = list(region.lines) or [Line(region.polygon, ())]
    if text:
        line = lines[line_index]
        lines[line_index] = replace(line, text=text, words=_align_words(page, line, text.split()), confidence=1.0)
    else:
        del lines[line_index]
    return replace(region, lines=tuple(lines))


def _align_words(page: Page, line: Line, new_words: Sequence[str]) -> tuple[Word, ...]:
    """Give each new word a box. Words replaced one for one keep theirs; others divide the area that they replace."""
    matcher = SequenceMatcher(None, [word.text for word in line.words], new_words, autojunk=False)
    boxes: list[Box] = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        replaced = line.words[old_start:old_end]
        if len(replaced) == new_end - new_start:
            boxes += [word.box for word in replaced]
        else:
            neighbors = line.words[max(0, old_start - 1) : old_start + 1]
            area = tuple(point for word in replaced or neighbors for point in word.box.corners)
            boxes += _divide_area(page, area or line.polygon, new_words[new_start:new_end])
    return tuple(Word(text, box, 1.0) for text, box in zip(new_words, boxes, strict=True))


def _divide_area(page: Page, area: Polygon, words: Sequence[str]) -> list[Box]:
    """Split the bounding box of `area` along the reading direction, in proportion to the lengths of `words`."""
    to_upright = make_rotation_matrix(90 * page.quarter_turns)
    left, top, right, bottom = Box.from_points(round_to_polygon(transform_points(to_upright, area)))
    start, end = (right, left) if page.direction == "rtl" else (left, right)
    offsets = [0, *accumulate(len(word) + 1 for word in words)]
    edges = [start + (end - start) * offset / max(1, offsets[-1]) for offset in offsets]
    diagonals = [[(word_start, top), (word_end, bottom)] for word_start, word_end in pairwise(edges)]
    return [Box.from_points(round_to_polygon(transform_points(to_upright.T, diagonal))) for diagonal in diagonals]
