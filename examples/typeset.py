"""Typeset the sample page: python examples/typeset.py examples/front-page.png

The tests typeset their pages with the same functions. The articles are fictional. The DejaVu fonts must be installed.
"""

import math
import sys
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFilter, ImageFont

FOREGROUND_INTENSITY = 25
BACKGROUND_INTENSITY = 240
MARGIN_PIXELS = 70
COLUMN_WIDTH_PIXELS = 470
GUTTER_PIXELS = 26
LINE_PITCH_PIXELS = 36
INDENT_PIXELS = 36
MAX_PAGE_HEIGHT_PIXELS = 4000
MIN_JUSTIFIED_WORDS = 4

MASTHEAD = "THE HARBOUR COURIER"
# The body text by headline. A "|" ends a line with a hyphen, and a blank line ends a paragraph.
ARTICLES = {
    "LIGHTHOUSE LIT AT LAST": """The new lighthouse on the outer reef was lit for the first time on Saturday,
        in the presence of the harbour board and some three hundred towns|people, who had walked out along
        the sands at low water. The lamp can be seen from nineteen miles away in clear weather.

        Work on the tower began six years ago, and was twice stopped by winter storms that carried off the
        crane and most of the scaffold. Every stone was cut and numbered on shore before it was taken out by
        barge, and not one of them had to be sent back.

        The first keeper will be a retired pilot, who told our reporter that he has already chosen the books
        for his first winter. His stores will be landed once a month, and a signal flag will tell the town
        each morning that all is well.""",
    "Orchard Show Draws a Crowd": """More than eighty kinds of apple were set out in the market hall on
        Wednesday, and the judges needed the whole after|noon to taste them. The silver cup went to a grower
        from the upper valley, whose trees were planted by her grandmother.

        The society hopes to add a class for pears next year, if a larger room can be found. Any fruit left
        at the close was given to the cottage hospital.""",
}


class WrappedLine(NamedTuple):
    indent_pixels: int
    words: list[str]
    is_justified: bool


def load_font(size, bold=False):
    return ImageFont.truetype("DejaVuSerif-Bold.ttf" if bold else "DejaVuSerif.ttf", size)


def wrap_paragraph(paragraph, font):
    """Return the lines of `paragraph` in one column. The first is indented, and the last is not justified."""
    lines = []
    words = []
    indent = INDENT_PIXELS
    for word in paragraph.replace("|", "- ").split():
        is_too_wide = font.getlength(" ".join([*words, word])) > COLUMN_WIDTH_PIXELS - indent
        if words and (is_too_wide or words[-1].endswith("-")):
            lines.append(WrappedLine(indent, words, is_justified=len(words) >= MIN_JUSTIFIED_WORDS))
            words = []
            indent = 0
        words.append(word)
    return [*lines, WrappedLine(indent, words, is_justified=False)]


def draw_line(draw, line, x, y, font):
    """Draw a `WrappedLine` in the column whose left edge is at `x`."""
    if line.is_justified:
        total_space = COLUMN_WIDTH_PIXELS - line.indent_pixels - sum(map(font.getlength, line.words))
        space_width = total_space / (len(line.words) - 1)
    else:
        space_width = font.getlength(" ")
    for word in line.words:
        draw.text((x + line.indent_pixels, y), word, FOREGROUND_INTENSITY, font)
        x += font.getlength(word) + space_width


def draw_body(draw, text, top, column_count, column_rules):
    """Draw `text` in columns of equal length, and return their height in pixels."""
    font = load_font(26)
    lines = [line for paragraph in text.split("\n\n") for line in wrap_paragraph(paragraph, font)]
    lines_per_column = math.ceil(len(lines) / column_count)
    height = lines_per_column * LINE_PITCH_PIXELS
    for index, line in enumerate(lines):
        column_index, row_index = divmod(index, lines_per_column)
        left = MARGIN_PIXELS + column_index * (COLUMN_WIDTH_PIXELS + GUTTER_PIXELS)
        if column_rules and column_index > 0 and row_index == 0:
            separator_x = left - GUTTER_PIXELS / 2
            draw.line((separator_x, top, separator_x, top + height), FOREGROUND_INTENSITY, 2)
        draw_line(draw, line, left, top + row_index * LINE_PITCH_PIXELS, font)
    return height


def typeset_page(articles=ARTICLES, columns=3, masthead=MASTHEAD, column_rules=True):
    """Return a grayscale page image on which each of `articles` spans all `columns`."""
    width = 2 * MARGIN_PIXELS + columns * (COLUMN_WIDTH_PIXELS + GUTTER_PIXELS) - GUTTER_PIXELS
    page = Image.new("L", (width, MAX_PAGE_HEIGHT_PIXELS), BACKGROUND_INTENSITY)
    draw = ImageDraw.Draw(page)
    y = MARGIN_PIXELS
    if masthead:
        draw.text((width / 2, y), masthead, FOREGROUND_INTENSITY, load_font(32 * columns, bold=True), anchor="ma")
        y += 45 * columns
    headline_font = load_font(20 * columns, bold=True)
    for headline, text in articles.items():
        draw.line((MARGIN_PIXELS, y, width - MARGIN_PIXELS, y), FOREGROUND_INTENSITY, 3)
        draw.text((width / 2, y + 25), headline, FOREGROUND_INTENSITY, headline_font, anchor="ma")
        y += 50 + 24 * columns
        y += draw_body(draw, text, y, columns, column_rules) + 30
    return page.crop((0, 0, width, y + MARGIN_PIXELS))


if __name__ == "__main__":
    skewed = typeset_page().rotate(0.7, Image.Resampling.BICUBIC, fillcolor=BACKGROUND_INTENSITY)
    skewed.filter(ImageFilter.GaussianBlur(0.6)).quantize(16).save(sys.argv[1], optimize=True)
