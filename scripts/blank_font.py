"""Generate the font of the PDF's invisible text: an empty .notdef glyph, then a rectangle of each width.

uv run --with fonttools scripts/blank_font.py
"""

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from broadsheet.formats.pdf.font import ASCENT, DESCENT, FONT_PATH, GLYPH_WIDTHS, UNITS_PER_EM


def draw_rectangle(width):
    """Return a glyph `width` font units wide. It needs an outline, because viewers size a selection by outlines."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, DESCENT))
    for corner in (0, ASCENT), (width, ASCENT), (width, DESCENT):
        pen.lineTo(corner)
    pen.closePath()
    return pen.glyph()


def build_font():
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    metrics = {".notdef": (UNITS_PER_EM, 0)}
    for width in GLYPH_WIDTHS:
        glyphs[f"box{width}"] = draw_rectangle(width)
        metrics[f"box{width}"] = (width, 0)
    font = FontBuilder(UNITS_PER_EM)
    font.setupGlyphOrder(list(glyphs))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(metrics)
    font.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    font.updateHead(created=0, modified=0)
    return font


if __name__ == "__main__":
    build_font().save(FONT_PATH)
