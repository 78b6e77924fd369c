"""Generate synthetic lines: render a paragraph in one font, degrade it, and crop its lines like those of a scan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.line_crop import (
    BOTTOM_MARGIN_LINE_HEIGHTS,
    CROP_WIDTH_SCALE,
    SIDE_MARGIN_LINE_HEIGHTS,
    TOP_MARGIN_LINE_HEIGHTS,
    select_columns_near_foreground,
)
from broadsheet.ocr.bidi import convert_to_visual_order
from broadsheet.train.ocr.samples import MIN_SAMPLE_WIDTH_PIXELS, SAMPLE_HEIGHT_PIXELS, LineSample
from broadsheet.train.ocr.synthetic_corpus import SyntheticCorpus
from broadsheet.train.synth.degradation import simulate_printing, simulate_scanning
from broadsheet.train.synth.font import Font, Glyph

LINES_PER_PARAGRAPH = 10
EM_PIXELS = 40
MEAN_GLYPH_WIDTH_EMS = 0.5
UPPERCASE_PROBABILITY = 0.13
MAX_FALLBACK_FONTS = 12
# The text of a paragraph is a sequence of short excerpts from random sentences.
MAX_EXCERPTS_PER_PARAGRAPH = 20 * LINES_PER_PARAGRAPH
MAX_EXCERPT_WORDS = 12
MAX_WORD_CHARACTERS = 30
# Historical typography often puts a thin space before these marks.
SPACED_PUNCTUATION = set(":;?!։»,")


class _PositionedGlyph(NamedTuple):
    """`x` is the pen position in pixels."""

    x: float
    glyph: Glyph


class _ComposedLine(NamedTuple):
    text: str
    glyphs: list[_PositionedGlyph]


def generate_synthetic_lines(corpus: SyntheticCorpus, seed: str) -> list[LineSample]:
    """Return the lines of one paragraph, at most `LINES_PER_PARAGRAPH`. They depend only on the arguments."""
    rng = Random(seed)
    # A long s indicates blackletter, which is not set in uppercase.
    is_uppercase = rng.random() < UPPERCASE_PROBABILITY and "ſ" not in rng.choice(corpus.sentences)
    font = _draw_font_variant(rng.choice(corpus.font_paths), is_uppercase, rng)
    composer = _LineComposer(corpus, font, is_uppercase, rng)
    column_width = EM_PIXELS * (rng.uniform(3, 9) if rng.random() < 0.2 else rng.uniform(9, 19))
    lines = [composer.compose_line(column_width) for _ in range(LINES_PER_PARAGRAPH)]
    lines = [line for line in lines if line.glyphs]
    if not lines:
        return []

    ascent, descent = _measure_ascent_and_descent(lines)
    max_line_spacing = 2.45 if is_uppercase else 1.45
    line_pitch = (ascent + descent) * rng.uniform(1.02, max_line_spacing)
    baselines = [round(2 * EM_PIXELS + index * line_pitch) for index in range(len(lines))]
    gray = _degrade_paragraph(_render_paragraph(lines, baselines), rng)
    return [
        LineSample(_crop_line(gray, line, baseline, ascent, descent, rng), line.text)
        for line, baseline in zip(lines, baselines, strict=True)
    ]


def _draw_font_variant(path: Path, is_uppercase: bool, rng: Random) -> Font:
    is_bold = rng.random() < (0.4 if is_uppercase else 0.1)
    return Font(
        path,
        EM_PIXELS,
        width_scale=rng.uniform(0.55, 1.25) if is_uppercase else rng.triangular(0.75, 1.3, 1),
        slant=rng.uniform(0.1, 0.3) if rng.random() < 0.12 else 0,
        tracking=rng.uniform(0.05, 0.22) if rng.random() < 0.1 else rng.triangular(-0.025, 0.05, 0),
        weight=0.025 if is_bold else 0.0,
        hollow=is_bold and is_uppercase and rng.random() < 0.08,
    )


class _LineComposer:
    """Breaks random text into lines and positions its glyphs. A glyph that `font` lacks comes from a fallback font."""

    def __init__(self, corpus: SyntheticCorpus, font: Font, is_uppercase: bool, rng: Random) -> None:
        self._rng = rng
        self._font = font
        fallback_paths = rng.sample(corpus.font_paths, min(MAX_FALLBACK_FONTS, len(corpus.font_paths)))
        self._fonts = [font, *(replace(font, path=path) for path in fallback_paths)]
        self._words = self._generate_words(corpus.sentences, is_uppercase)
        self._hyphenated_remainder = ""
        self._punctuation_gap = rng.choice([0, 0, 0.1, 0.25]) * EM_PIXELS

    def compose_line(self, column_width: float) -> _ComposedLine:
        """Return the next line, which is about `column_width` pixels wide, or empty if the text is exhausted."""
        space_width = self._font.space_width * self._rng.triangular(0.55, 2.6, 1)
        text = convert_to_visual_order(" ".join(self._take_words(column_width, space_width)))
        return _ComposedLine(text, self._position_glyphs(text, space_width))

    def _take_words(self, available_width: float, space_width: float) -> list[str]:
        glyph_width_ems = MEAN_GLYPH_WIDTH_EMS * self._font.width_scale
        words = []
        while available_width > EM_PIXELS:
            word = self._hyphenated_remainder or next(self._words, "")
            self._hyphenated_remainder = ""
            if not word:
                break
            break_index = int(available_width / (EM_PIXELS * glyph_width_ems))
            if 2 <= break_index < len(word) - 2 and word[break_index - 2 : break_index + 2].isalpha():
                words.append(word[:break_index] + "-")
                self._hyphenated_remainder = word[break_index:]
                break
            words.append(word)
            available_width -= space_width + len(word) * EM_PIXELS * (glyph_width_ems + self._font.tracking)
        return words

    def _generate_words(self, sentences: Sequence[str], is_uppercase: bool) -> Iterator[str]:
        """Yield words without the characters that no font has, so that the label matches the image."""
        for _ in range(MAX_EXCERPTS_PER_PARAGRAPH):
            words = self._rng.choice(sentences).split()
            start = self._rng.randrange(len(words)) if len(words) > MAX_EXCERPT_WORDS else 0
            for word in words[start : start + MAX_EXCERPT_WORDS]:
                if is_uppercase:
                    word = word.upper()
                elif not self._font.get_glyph("ſ"):
                    word = word.replace("ſ", "s")
                if printable_word := "".join(filter(self._find_glyph, word[:MAX_WORD_CHARACTERS])):
                    yield printable_word

    def _position_glyphs(self, text: str, space_width: float) -> list[_PositionedGlyph]:
        glyphs = []
        x = float(EM_PIXELS)
        for word in text.split():
            letter_spacing = EM_PIXELS * self._rng.uniform(0.1, 0.25) if self._rng.random() < 0.025 else 0
            for index, character in enumerate(word):
                if glyph := self._find_glyph(character):
                    if character in SPACED_PUNCTUATION and index == len(word) - 1:
                        x += self._punctuation_gap
                    glyphs.append(_PositionedGlyph(x, glyph))
                    x += glyph.advance + letter_spacing
            x += space_width + letter_spacing
        return glyphs

    def _find_glyph(self, character: str) -> Glyph | None:
        return next(filter(None, (font.get_glyph(character) for font in self._fonts)), None)


def _measure_ascent_and_descent(lines: Sequence[_ComposedLine]) -> tuple[float, float]:
    """Return how far the text extends above and below its baseline, in pixels, ignoring outlying glyphs."""
    glyphs = [glyph for line in lines for _, glyph in line.glyphs]
    ascents = [-glyph.top for glyph in glyphs]
    descents = [glyph.top + len(glyph.bitmap) - 1 for glyph in glyphs]
    return max(0.4 * EM_PIXELS, float(np.percentile(ascents, 96))), max(0.0, float(np.percentile(descents, 97)))


def _render_paragraph(lines: Sequence[_ComposedLine], baselines: Sequence[int]) -> Array:
    """Return a uint8 image of shape (height, width), in which the foreground is 255."""
    height = baselines[-1] + 2 * EM_PIXELS
    width = int(max(line.glyphs[-1].x for line in lines)) + 3 * EM_PIXELS
    foreground = np.zeros((height, width), np.uint8)
    for line, baseline in zip(lines, baselines, strict=True):
        for x, glyph in line.glyphs:
            left = max(0, round(x) + glyph.left)
            top = max(0, baseline + glyph.top)
            patch = foreground[top : top + len(glyph.bitmap), left : left + glyph.bitmap.shape[1]]
            np.maximum(patch, glyph.bitmap[: len(patch), : patch.shape[1]], out=patch)
    return foreground


def _degrade_paragraph(foreground: Array, rng: Random) -> Array:
    """Return a simulated grayscale scan, with its paper normalized to near white."""
    gray = simulate_scanning(simulate_printing(foreground, rng), rng)
    if rng.random() < 0.5:
        scale = rng.uniform(0.45, 0.9)
        downscaled = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        gray = cv2.resize(downscaled, gray.shape[::-1], interpolation=cv2.INTER_LINEAR)
    paper_gray_level = float(np.percentile(gray[::4, ::4], 75))
    return cv2.convertScaleAbs(gray, alpha=250 / max(1, paper_gray_level))


def _crop_line(gray: Array, line: _ComposedLine, baseline: int, ascent: float, descent: float, rng: Random) -> Array:
    """Crop `line` with the margins and the horizontal scale that recognition uses."""
    line_height = (ascent + descent) * rng.uniform(0.94, 1.08)
    first_x, first_glyph = line.glyphs[0]
    last_x, last_glyph = line.glyphs[-1]
    left = first_x + first_glyph.left - SIDE_MARGIN_LINE_HEIGHTS * line_height
    right = last_x + last_glyph.left + last_glyph.bitmap.shape[1] + SIDE_MARGIN_LINE_HEIGHTS * line_height
    top = baseline - ascent - TOP_MARGIN_LINE_HEIGHTS * line_height
    bottom = baseline + descent + BOTTOM_MARGIN_LINE_HEIGHTS * line_height
    crop = gray[max(0, round(top)) : round(bottom), max(0, round(left)) : round(right) + 1]
    width = max(MIN_SAMPLE_WIDTH_PIXELS, round(crop.shape[1] * CROP_WIDTH_SCALE * SAMPLE_HEIGHT_PIXELS / len(crop)))
    pixels = cv2.resize(crop, (width, SAMPLE_HEIGHT_PIXELS), interpolation=cv2.INTER_AREA)
    return pixels[:, select_columns_near_foreground(pixels)]
