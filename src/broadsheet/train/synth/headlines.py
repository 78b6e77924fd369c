"""Draw headlines with their decks (the smaller headlines under the main one)."""

from dataclasses import replace

from broadsheet.geometry import Box
from broadsheet.model import Kind
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.line_breaking import draw_text_block
from broadsheet.train.synth.separators import draw_horizontal_separator
from broadsheet.train.synth.style import PageStyle

LEAD_LINE_ALIGNMENTS = (
    (Alignment.JUSTIFY, Alignment.JUSTIFY),
    (Alignment.START, Alignment.END),
    (Alignment.JUSTIFY, Alignment.CENTER, Alignment.END),
)


def draw_headline(canvas: Canvas, style: PageStyle, box: Box) -> int:
    """Draw a headline and up to two decks at the top of `box`, and return the y coordinate below them."""
    random = style.random
    max_scale = min(max(box.width / style.em / 8, 1.5), 7)
    candidate_scales = [random.uniform(0.9, 1.3)] if max_scale < 3 else []
    candidate_scales.append(random.uniform(1.2, max_scale))
    scale = random.choice(candidate_scales)
    alignment = Alignment.CENTER if style.sample_bool(0.8) else Alignment.START
    y = box.top
    for deck_index in range(random.choice([1, 1, 1, 2, 2, 3])):
        font = style.sample_display_font(scale)
        deck_box = box._replace(top=y + style.sample_length(0.1, 1))
        words = style.sample_words(1, 5 + 4 * deck_index, uppercase_probability=0.55)
        is_inverted = scale > 1.6 and style.sample_bool(0.04)
        leading = random.uniform(0.95, 1.5)
        lines, y = draw_text_block(canvas, words, font, deck_box, alignment, leading, max_lines=3)
        canvas.add_region(Kind.TITLE, lines)
        if lines and is_inverted:
            patch = canvas.foreground[max(0, deck_box.top - 4) : y, box.left : box.right]
            patch[:] = 255 - patch
        elif lines and style.sample_bool(0.25):
            y = draw_horizontal_separator(canvas, style, box._replace(top=y))
        scale = max(0.85, scale * random.uniform(0.4, 0.8))
    return y + style.sample_length(0, 0.7)


def draw_lead_headline(canvas: Canvas, style: PageStyle, box: Box, scale: float) -> int:
    """Draw a column-wide headline in a condensed font, with staggered lines and decks under it.

    `scale` is relative to the body font. Return the y coordinate below the last deck.
    """
    random = style.random
    font = replace(style.sample_display_font(scale), width_scale=random.uniform(0.45, 0.85), tracking=0)
    y = box.top
    headline_lines = []
    for alignment in random.choice(LEAD_LINE_ALIGNMENTS):
        words = style.sample_words(9, 12, uppercase_probability=0.7)
        lines, y = draw_text_block(canvas, words, font, box._replace(top=y), alignment, max_lines=1)
        headline_lines += lines
    canvas.add_region(Kind.TITLE, headline_lines)

    deck_count = random.choice([0, 1, 1, 2, 3])
    if box.bottom - y <= 25 * style.em:
        deck_count = 0
    for _ in range(deck_count):
        y = draw_horizontal_separator(canvas, style, box._replace(top=y)) + style.em // 3
        deck_font = style.sample_display_font(random.uniform(0.85, 1.5))
        words = style.sample_words(3, 14, uppercase_probability=0.3)
        lines, y = draw_text_block(canvas, words, deck_font, box._replace(top=y), Alignment.CENTER, max_lines=4)
        canvas.add_region(Kind.TITLE, lines)
    if style.sample_bool(0.5):
        y = draw_horizontal_separator(canvas, style, box._replace(top=y))
    return y
