"""Break words into lines, and draw the lines as a block of text."""

from typing import NamedTuple

from broadsheet.geometry import Box
from broadsheet.model import Line
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.font import Font

DEFAULT_LEADING_EMS = 1.15
BLOCK_BASELINE_OFFSET_EMS = 0.78
MAX_BLOCK_LINES = 99
MIN_HYPHENATED_WORD_LENGTH = 6


class TextBlock(NamedTuple):
    lines: list[Line]
    bottom: int


def pop_line(words: list[str], font: Font, width: float) -> list[str]:
    """Remove and return the leading `words` that fit in `width` pixels. A single word that is wider is truncated."""
    line = []
    line_width = -font.space_width
    while words:
        line_width = line_width + font.space_width + font.measure_width(words[0])
        if line_width > width:
            break
        line.append(words.pop(0))
    if words and not line:
        word = words.pop(0)
        character_count = int(len(word) * max(0, width) / (font.measure_width(word) + 1) * 0.85)
        line.append(word[:character_count])
    return line


def pop_hyphenated_line(words: list[str], font: Font, width: float) -> list[str]:
    """Like `pop_line`, but also move as much of the next word as fits onto the line, with a hyphen."""
    line = pop_line(words, font, width)
    if not words or len(words[0]) < MIN_HYPHENATED_WORD_LENGTH:
        return line
    available_width = width - sum(map(font.measure_width, line)) - font.space_width * len(line)
    for split_index in range(len(words[0]) - 3, 1, -1):
        prefix = words[0][:split_index] + "-"
        if font.measure_width(prefix) <= available_width:
            words[0] = words[0][split_index:]
            return [*line, prefix]
    return line


def draw_text_block(
    canvas: Canvas,
    words: list[str],
    font: Font,
    box: Box,
    alignment: Alignment,
    leading: float = DEFAULT_LEADING_EMS,
    max_lines: int = MAX_BLOCK_LINES,
) -> TextBlock:
    """Draw as many `words` as fit, from the top of `box`, and remove them from the list. `leading` is in ems."""
    lines: list[Line] = []
    y = float(box.top)
    while words and len(lines) < max_lines and y + font.size <= box.bottom:
        line_words = pop_line(words, font, box.width)
        line_alignment = Alignment.START if alignment is Alignment.JUSTIFY and not words else alignment
        baseline = y + BLOCK_BASELINE_OFFSET_EMS * font.size
        lines += canvas.draw_line(line_words, font, box.left, box.right, baseline, line_alignment)
        y += leading * font.size
    return TextBlock(lines, round(y))
