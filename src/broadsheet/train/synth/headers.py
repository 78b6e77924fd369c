"""Draw the header of a page: a masthead with a date line, or a running title with a page number."""

from dataclasses import replace
from typing import NamedTuple

from broadsheet.geometry import Box
from broadsheet.model import Kind
from broadsheet.train.synth.blocks import draw_notice, draw_table
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.line_breaking import draw_text_block
from broadsheet.train.synth.separators import draw_horizontal_separator
from broadsheet.train.synth.style import PageStyle

SLOT_ALIGNMENTS = Alignment.START, Alignment.CENTER, Alignment.END
"""The header line has three slots of equal width."""
SLOT_PADDING_PIXELS = 4


class _HeaderField(NamedTuple):
    slot_index: int
    kind: Kind
    words: list[str]


def draw_page_header(canvas: Canvas, style: PageStyle, box: Box) -> int:
    """Draw a header at the top of `box`, and return the y coordinate below it."""
    if style.sample_bool(0.4):
        y = _draw_masthead(canvas, style, box)
        fields = _sample_date_line(style)
    else:
        y = box.top
        fields = _sample_running_header(style)
    slot_width = box.width // len(SLOT_ALIGNMENTS)
    for slot_index, kind, words in sorted(fields):
        left = box.left + slot_index * slot_width
        slot_box = Box(left + SLOT_PADDING_PIXELS, y, left + slot_width - SLOT_PADDING_PIXELS, y + 2 * style.em)
        font = style.sample_display_font(style.random.uniform(0.8, 1.9 if kind == Kind.PAGE_NUMBER else 1.5))
        if kind == Kind.PAGE_NUMBER and style.sample_bool(0.2):
            font = replace(font, weight=0.05, hollow=True)
        lines, _ = draw_text_block(canvas, words, font, slot_box, SLOT_ALIGNMENTS[slot_index], max_lines=1)
        canvas.start_part()
        canvas.add_region(kind, lines)
    y += style.sample_length(1.6, 2.2)
    canvas.add_zone([box._replace(bottom=y)])
    if style.sample_bool(0.8):
        return draw_horizontal_separator(canvas, style, box._replace(top=y), width_fraction=1)
    return y + style.em // 2


def _draw_masthead(canvas: Canvas, style: PageStyle, box: Box) -> int:
    """Draw the newspaper's title, optionally between two boxes of small print. Return the y coordinate below it."""
    random = style.random
    height = round(min(style.em * random.uniform(4, 18), box.width / 4, box.height / 4))
    bottom = box.top + height
    side_width = round(box.width * random.uniform(0.15, 0.24))
    if not style.sample_bool(0.55):
        side_width = 0
    font = style.sample_display_font(height / style.em / 1.1)
    words = style.sample_words(2, 3, uppercase_probability=0.6)
    title_box = Box(box.left + side_width + style.em, box.top, box.right - side_width - style.em, bottom)
    lines, _ = draw_text_block(canvas, words, font, title_box, Alignment.CENTER, max_lines=1)
    canvas.start_part()
    canvas.add_region(Kind.TITLE, lines)
    if side_width:
        for left in (box.left, box.right - side_width):
            side_box = Box(left, box.top, left + side_width, bottom)
            canvas.start_part()
            if style.sample_bool(0.3):
                draw_table(canvas, style, side_box, font_scale=random.uniform(0.5, 0.7))
            else:
                draw_notice(canvas, style, side_box, Kind.METADATA)
    return bottom


def _sample_date_line(style: PageStyle) -> list[_HeaderField]:
    return [
        _HeaderField(slot_index, Kind.METADATA, _sample_date(style))
        for slot_index in range(len(SLOT_ALIGNMENTS))
        if style.sample_bool(0.85)
    ]


def _sample_running_header(style: PageStyle) -> list[_HeaderField]:
    number_slot_index = style.random.choice([0, 2])
    number = style.sample_number(2)
    number_formats = [[number], [number], ["—", number, "—"], [*style.sample_words(1, 1), number]]
    fields = [_HeaderField(number_slot_index, Kind.PAGE_NUMBER, style.random.choice(number_formats))]
    if style.sample_bool(0.85):
        fields.append(_HeaderField(1, Kind.RUNNING_TITLE, style.sample_words(1, 4, uppercase_probability=0.6)))
    if style.sample_bool(0.4):
        fields.append(_HeaderField(2 - number_slot_index, Kind.METADATA, _sample_date(style)))
    return fields


def _sample_date(style: PageStyle) -> list[str]:
    return [*style.sample_words(1, 4, uppercase_probability=0.6), style.sample_number(4)]
