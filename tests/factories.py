"""Build pages, regions and images for tests, and run Broadsheet on them."""

import subprocess
import sys

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein
from typeset import ARTICLES, MASTHEAD

import broadsheet
from broadsheet.geometry import Box
from broadsheet.model import Kind, Line, Page, Part, Region, Source, Word, compute_bounding_polygon

ARTICLE_TEXTS = [f"{headline} {body}" for headline, body in ARTICLES.items()]
FRONT_PAGE_TEXT = " ".join([MASTHEAD, *ARTICLE_TEXTS]).replace("|", "")

COLUMN_WIDTH_PIXELS = 1000
COLUMN_PITCH_PIXELS = 1040
ROW_PITCH_PIXELS = 50
INDENT_PIXELS = 40
FILLER_LINE = "and went on along the road to the town at"
"""The text of a line that spans a full column."""


def compute_error_rate(actual, expected):
    """Return the character error rate, with every run of whitespace counted as one space."""
    actual = " ".join(actual.split())
    expected = " ".join(expected.split())
    return Levenshtein.distance(actual, expected) / len(expected)


def run_cli(*arguments):
    """Run `broadsheet` in a subprocess, assert that it prints no traceback, and return the CompletedProcess."""
    command = [sys.executable, "-m", "broadsheet", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def read_image(image, directory, **options):
    """Save `image` as page.png in `directory`, and return the page that `broadsheet.read` makes of it."""
    path = directory / "page.png"
    image.save(path)
    return broadsheet.read(path, jobs=1, **options).pages[0]


def render_lines(lines, font, size=36):
    """Return an image of `lines` in the font file `font`, drawn left to right with no shaping or reordering."""
    image_font = ImageFont.truetype(font, size, layout_engine=ImageFont.Layout.BASIC)
    image = Image.new("L", (1200, 160 + ROW_PITCH_PIXELS * len(lines)), 255)
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((70, 80 + ROW_PITCH_PIXELS * index), line, 0, image_font)
    return image


def make_region(name, box=(0, 0, 100, 100), text="", kind=Kind.PARAGRAPH, runs_on=False):
    """Return a region with the id `name`, in which every line and word of `text` covers all of `box`."""
    box = Box(*box)
    lines = tuple(_make_line(line_text, box, confidence=0.95) for line_text in text.splitlines())
    return Region(name, kind, box.corners, lines, runs_on)


def make_page(*parts, number=1, **fields):
    """Return a page of 1000 by 1000 pixels. Each of `parts` is a list of regions in reading order."""
    return Page(
        Source(f"/scans/p{number}.png", 0, number, f"p{number}"),
        (1000, 1000),
        regions=tuple(region for part in parts for region in part),
        parts=tuple(Part(tuple(region.id for region in part)) for part in parts),
        **fields,
    )


def make_column_region(name, column_index, row, line_count, start="", end="", kind=Kind.PARAGRAPH):
    """Return a region of `line_count` lines, placed at `column_index` and `row` of a regular grid.

    Its text begins with `start` and ends with `end`. The first line is indented if `start` is capitalized, and the last
    line is short if `end` ends with a period.
    """
    left = COLUMN_PITCH_PIXELS * column_index
    lines = []
    for index, text in enumerate(_make_column_texts(line_count, start, end, kind)):
        top = ROW_PITCH_PIXELS * (row + index)
        if kind == Kind.TITLE:
            box = Box(left + 100, top, left + 900, top + 90)
        else:
            indent = INDENT_PIXELS if index == 0 and start[:1].isupper() else 0
            box = Box(left + indent, top, left + COLUMN_WIDTH_PIXELS * len(text) // len(FILLER_LINE), top + 42)
        lines.append(_make_line(text, box, confidence=1.0))
    return Region(name, kind, compute_bounding_polygon(lines), tuple(lines))


def _make_column_texts(line_count, start, end, kind):
    line_length = len(FILLER_LINE)
    first_text = start if kind == Kind.TITLE else f"{start} {FILLER_LINE}"[:line_length].strip()
    texts = [first_text] + [FILLER_LINE] * (line_count - 1)
    if end.endswith("."):
        texts[-1] = end
    elif end:
        texts[-1] = f"{FILLER_LINE} {end}"[-line_length:]
    return texts


def _make_line(text, box, confidence):
    baseline = (box.left, box.bottom), (box.right, box.bottom)
    words = tuple(Word(word, box, 0.9) for word in text.split())
    return Line(box.corners, baseline, text, words, confidence)
