"""Rasterize the glyphs of a font at one size and style."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from broadsheet.geometry import Array

SPACE_WIDTH_EMS = 0.27
PROBE_SIZE_PIXELS = 24
UNASSIGNED_CHARACTER = "\U0010fffd"
"""No font has this character, so it renders as the font's missing-glyph symbol."""
LEFT_BASELINE_ANCHOR = "ls"


@dataclass(frozen=True)
class Glyph:
    """A character's bitmap and metrics, in pixels.

    `left` and `top` are the offset of the bitmap from the glyph's origin, which is on the baseline.
    """

    bitmap: Array
    left: int
    top: int
    advance: float


@dataclass(frozen=True)
class Font:
    """A font file with a size and synthetic style variations.

    `size` is the em in pixels, and `slant` is the horizontal shear. `tracking` (letter spacing) and `weight` (added
    stroke width) are in ems. A `hollow` font draws only the added stroke.
    """

    path: Path
    size: int
    width_scale: float = 1.0
    slant: float = 0.0
    tracking: float = 0.0
    weight: float = 0.0
    hollow: bool = False

    @property
    def space_width(self) -> float:
        return self.size * (SPACE_WIDTH_EMS * self.width_scale + 1.5 * self.tracking)

    def filter_printable(self, word: str) -> str:
        """Return `word` without the characters that the font lacks, so that labels match the rendered text."""
        return "".join(filter(self.get_glyph, word))

    def measure_width(self, word: str) -> float:
        return sum(glyph.advance for glyph in map(self.get_glyph, word) if glyph)

    def get_glyph(self, character: str) -> Glyph | None:
        """Return the cached glyph of `character`, or None if the font lacks it."""
        if character not in self._glyph_cache:
            self._glyph_cache[character] = self._render_glyph(character)
        return self._glyph_cache[character]

    @cached_property
    def _glyph_cache(self) -> dict[str, Glyph | None]:
        return {}

    def _render_glyph(self, character: str) -> Glyph | None:
        if not _has_glyph(self.path, character):
            return None
        font = _load_font(self.path, self.size)
        stroke_width = round(self.weight * self.size)
        bounds = font.getbbox(character, anchor=LEFT_BASELINE_ANCHOR, stroke_width=stroke_width)
        left, top, right, bottom = map(int, bounds)
        image = Image.new("L", (right - left + 1, bottom - top + 1))
        fill = 0 if self.hollow and stroke_width else 255
        ImageDraw.Draw(image).text(
            (-left, -top), character, fill, font, LEFT_BASELINE_ANCHOR, stroke_width=stroke_width, stroke_fill=255
        )
        bitmap: Array = np.asarray(image)
        if self.width_scale != 1 or self.slant:
            bitmap = self._scale_and_shear(bitmap)
            left = round(left * self.width_scale - self.slant * bottom)
        advance = (font.getlength(character) + 2 * stroke_width) * self.width_scale + self.tracking * self.size
        return Glyph(bitmap, left, top, advance)

    def _scale_and_shear(self, bitmap: Array) -> Array:
        height, width = bitmap.shape
        scaled_width = max(1, round(width * self.width_scale))
        scaled = cv2.resize(bitmap, (scaled_width, height), interpolation=cv2.INTER_AREA)
        top_offset = self.slant * height
        shear_matrix = np.array([[1, -self.slant, top_offset], [0, 1, 0]], float)
        return cv2.warpAffine(scaled, shear_matrix, (scaled_width + int(top_offset) + 1, height))


@lru_cache(256)
def _load_font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(1 << 14)
def _has_glyph(path: Path, character: str) -> bool:
    try:
        font = _load_font(path, PROBE_SIZE_PIXELS)
        bitmap = bytes(font.getmask(character))
        missing_glyph_bitmap = bytes(font.getmask(UNASSIGNED_CHARACTER))
    except OSError:  # The glyph's outline is invalid.
        return False
    return any(bitmap) and bitmap != missing_glyph_bitmap
