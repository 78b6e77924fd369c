"""Sample the typographic style of a synthetic page, and fonts and text in that style."""

from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from typing import Self

from broadsheet.train.synth.font import Font
from broadsheet.train.synth.scripts import Script

MIN_FONT_SIZE_PIXELS = 9


@dataclass(frozen=True)
class PageStyle:
    """The typography of one page, with the random generator that all of the page's choices come from.

    `leading` (the distance between baselines), `indent` and `paragraph_gap` are in ems of `body_font`.
    """

    random: Random
    script: Script
    body_font: Font
    leading: float
    indent: float
    paragraph_gap: float
    is_justified: bool
    has_column_separators: bool

    @classmethod
    def from_random(cls, random: Random, script: Script) -> Self:
        slant = random.uniform(0.1, 0.3)
        italic_probability = 0.5 if script.name == "armenian" else 0.04
        is_italic = random.random() < italic_probability
        body_font = Font(
            random.choice(script.body_fonts),
            size=random.randint(20, 28),
            width_scale=random.uniform(0.8, 1.1),
            slant=slant if is_italic else 0.0,
            tracking=random.uniform(-0.01, 0.03),
        )
        has_block_paragraphs = random.random() < 0.12
        leading = random.triangular(0.86, 1.55, 1.05)
        if has_block_paragraphs:
            indent = 0.0
            paragraph_gap = random.uniform(0.5, 1.2)
        else:
            indent = random.uniform(0.8, 2.4)
            paragraph_gap = random.choice([0, 0, random.uniform(0, 0.7)])
        return cls(
            random,
            script,
            body_font,
            leading,
            indent,
            paragraph_gap,
            is_justified=random.random() < 0.9,
            has_column_separators=random.random() < 0.55,
        )

    @property
    def em(self) -> int:
        """The size of the body font, in pixels."""
        return self.body_font.size

    def scale_body_font(self, scale: float) -> Font:
        return replace(self.body_font, size=self._compute_font_size(scale))

    def sample_bool(self, probability: float) -> bool:
        return self.random.random() < probability

    def sample_length(self, min_ems: float, max_ems: float) -> int:
        """Return a uniformly distributed length, in pixels."""
        return round(self.em * self.random.uniform(min_ems, max_ems))

    def sample_display_font(self, scale: float) -> Font:
        """Return a headline font whose size is `scale` times that of the body font."""
        random = self.random
        is_hollow = scale > 2.2 and self.sample_bool(0.12)
        path = random.choice(self.script.display_fonts if self.sample_bool(0.75) else self.script.body_fonts)
        width_scale = random.uniform(0.45 if scale > 1.4 else 0.8, 1.15)
        is_italic = self.sample_bool(0.08)
        tracking = random.uniform(0.1, 0.6)
        is_letterspaced = self.sample_bool(0.17)
        has_stroke = is_hollow or self.sample_bool(0.15)
        return Font(
            path,
            self._compute_font_size(scale),
            width_scale,
            slant=0.22 if is_italic else 0.0,
            tracking=tracking if is_letterspaced else 0.0,
            weight=0.025 if has_stroke else 0.0,
            hollow=is_hollow,
        )

    def sample_words(self, min_count: int, max_count: int, uppercase_probability: float = 0.0) -> list[str]:
        word_count = self.random.randint(min_count, max_count)
        words = list(islice(self.script.generate_words(self.random), word_count))
        if self.script.name != "blackletter" and self.sample_bool(uppercase_probability):
            return [word.upper() for word in words]
        return words

    def sample_number(self, max_digits: int) -> str:
        return str(self.random.randrange(1, 10 ** self.random.randint(1, max_digits)))

    def _compute_font_size(self, scale: float) -> int:
        return max(MIN_FONT_SIZE_PIXELS, round(self.em * scale))
