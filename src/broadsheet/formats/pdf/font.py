"""The font of the invisible text: rectangular glyphs of many widths, and a table from their codes to characters."""

from bisect import bisect
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name

FONT_NAME = "/BroadsheetBlank"
FONT_PATH = Path(__file__).with_name("blank.ttf")
"""scripts/blank_font.py generates this file from the metrics below, which are in font units."""
UNITS_PER_EM = 1000
ASCENT = 750
DESCENT = -250
GLYPH_WIDTHS = tuple(round(140 * 1.05**index) for index in range(64))

MAX_FINE_WIDTH_CODE_COUNT = 30_000
"""A font has 65,535 codes. Once this many are assigned, only every `COARSE_WIDTH_STEP`th width is used."""
COARSE_WIDTH_STEP = 20
MAX_CMAP_BLOCK_ENTRIES = 100
FIXED_PITCH_SYMBOLIC_FLAGS = 0b101

CMAP_HEADER = """\
/CIDInit /ProcSet findresource begin
12 dict begin
begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def
/CMapType 2 def
1 begincodespacerange
<0000> <ffff>
endcodespacerange"""
CMAP_FOOTER = """\
endcmap
CMapName currentdict /CMap defineresource pop
end
end"""


class _Glyph(NamedTuple):
    character: str
    width_index: int


class InvisibleFont:
    """A composite font that assigns a code to each pair of a character and a width on first use."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._codes_by_width: list[dict[str, str]] = [{} for _ in GLYPH_WIDTHS]
        self._glyphs: list[_Glyph] = []
        self.font_object = pdf.make_indirect(
            Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=Name(FONT_NAME), Encoding=Name("/Identity-H"))
        )

    def encode_text(self, text: str, available_width_ems: float) -> tuple[str, float]:
        """Return hexadecimal codes for glyphs that nearly fill the available width, and their total width in ems."""
        width_index = max(0, bisect(GLYPH_WIDTHS, UNITS_PER_EM * available_width_ems / len(text)) - 1)
        if len(self._glyphs) > MAX_FINE_WIDTH_CODE_COUNT:
            width_index -= width_index % COARSE_WIDTH_STEP
        codes = self._codes_by_width[width_index]
        encoded = "".join([codes.get(character) or self._assign_code(character, width_index) for character in text])
        return encoded, len(text) * GLYPH_WIDTHS[width_index] / UNITS_PER_EM

    def embed_glyph_tables(self) -> None:
        """Complete `font_object`. Call this after all text has been encoded."""
        # Code 0 maps to glyph 0, which is .notdef. The rectangles follow it in order of width.
        glyph_ids = [0, *(glyph.width_index + 1 for glyph in self._glyphs)]
        cid_font = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=Name(FONT_NAME),
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            CIDToGIDMap=self._pdf.make_stream(b"".join(glyph_id.to_bytes(2) for glyph_id in glyph_ids)),
            FontDescriptor=self._build_descriptor(),
        )
        if self._glyphs:
            cid_font.W = [1, [GLYPH_WIDTHS[glyph.width_index] for glyph in self._glyphs]]
        self.font_object.DescendantFonts = [self._pdf.make_indirect(cid_font)]
        self.font_object.ToUnicode = self._pdf.make_stream(self._format_unicode_cmap().encode())

    def _assign_code(self, character: str, width_index: int) -> str:
        self._glyphs.append(_Glyph(character, width_index))
        code = f"{len(self._glyphs):04x}"
        self._codes_by_width[width_index][character] = code
        return code

    def _build_descriptor(self) -> pikepdf.Object:
        font_program = FONT_PATH.read_bytes()
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=Name(FONT_NAME),
            Flags=FIXED_PITCH_SYMBOLIC_FLAGS,
            FontBBox=[0, DESCENT, GLYPH_WIDTHS[-1], ASCENT],
            ItalicAngle=0,
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            StemV=80,
            FontFile2=self._pdf.make_stream(font_program, Length1=len(font_program)),
        )
        return self._pdf.make_indirect(descriptor)

    def _format_unicode_cmap(self) -> str:
        entries = [
            f"<{code:04x}> <{glyph.character.encode('utf-16-be').hex()}>" for code, glyph in enumerate(self._glyphs, 1)
        ]
        lines = [CMAP_HEADER]
        for block in batched(entries, MAX_CMAP_BLOCK_ENTRIES, strict=False):
            lines += [f"{len(block)} beginbfchar", *block, "endbfchar"]
        return "\n".join([*lines, CMAP_FOOTER])
