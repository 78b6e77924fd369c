"""Flow the text of articles through a sequence of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from broadsheet.geometry import Box
from broadsheet.model import Kind, Line
from broadsheet.model.reflow import SENTENCE_END_PATTERN
from broadsheet.train.synth.blocks import draw_figure, draw_table
from broadsheet.train.synth.canvas import CAP_HEIGHT_EMS, Alignment, Canvas
from broadsheet.train.synth.font import Font
from broadsheet.train.synth.headlines import draw_headline
from broadsheet.train.synth.line_breaking import DEFAULT_LEADING_EMS, draw_text_block, pop_hyphenated_line, pop_line
from broadsheet.train.synth.separators import draw_horizontal_separator
from broadsheet.train.synth.style import PageStyle

BASELINE_OFFSET_EMS = 0.76
MIN_LINE_WIDTH_EMS = 5
SIGNATURE_HEIGHT_EMS = 2.5
OBSTACLE_LOOKAHEAD_EMS = 20
PARAGRAPH_WORD_COUNT_RANGES = (2, 15), (15, 60), (30, 140)
VERSE_WORD_COUNT_RANGE = 12, 30
CLASSIFIED_CLOSING_LINES = (Kind.SIGNATURE, Alignment.END), (Kind.PARAGRAPH, Alignment.CENTER)
ARMENIAN_FULL_STOP = "։"


class ParagraphStart(StrEnum):
    INDENTED = auto()
    DROP_CAP = auto()
    MID_SENTENCE = auto()


@dataclass
class TextFlow:
    """`columns` are the boxes that remain to be filled, in order. Text wraps around `obstacles`.

    `filled_boxes` are the boxes that the current article covers, which make up its zone.
    """

    canvas: Canvas
    style: PageStyle
    columns: list[Box]
    obstacles: Sequence[Box] = ()
    filled_boxes: list[Box] = field(default_factory=list)

    def draw_article(
        self, max_paragraphs: int, has_headline: bool = False, is_signed: bool = False, is_continuation: bool = False
    ) -> None:
        """Draw paragraphs until the columns are full. A continuation may start in the middle of a sentence."""
        style = self.style
        random = style.random
        if has_headline and self._has_space(7):
            self._advance_to(draw_headline(self.canvas, style, self.columns[0]))
        font = style.body_font if style.sample_bool(0.85) else style.scale_body_font(random.uniform(0.7, 1.2))
        is_verse = style.sample_bool(0.05)
        reserved_ems = SIGNATURE_HEIGHT_EMS if is_signed else 0.0
        for paragraph_index in range(max_paragraphs):
            if not self.columns or (is_signed and self._is_near_end(4)):
                break
            is_first = paragraph_index == 0
            self._draw_optional_block(is_first)
            word_count_range = VERSE_WORD_COUNT_RANGE if is_verse else random.choice(PARAGRAPH_WORD_COUNT_RANGES)
            words = style.sample_words(*word_count_range)
            if is_continuation and is_first and len(words) > 8 and style.sample_bool(0.7):
                words = words[3:]
                start = ParagraphStart.MID_SENTENCE
            elif is_first and style.sample_bool(0.12):
                start = ParagraphStart.DROP_CAP
            else:
                start = ParagraphStart.INDENTED
            self._draw_paragraph(words, font, start, is_verse, reserved_ems)
        if is_signed and self._has_space(1.5):
            words = style.sample_words(1, 2, uppercase_probability=0.6)
            signature_font = style.sample_display_font(random.uniform(0.85, 1.05))
            self._draw_short_region(Kind.SIGNATURE, words, signature_font, Alignment.END)

    def draw_classifieds(self) -> None:
        """Fill the columns with classified advertisements: small, dense text with drop caps and right-aligned names."""
        random = self.style.random
        font = replace(self.style.scale_body_font(random.uniform(0.7, 0.95)), width_scale=random.uniform(1, 1.25))
        style = replace(self.style, body_font=font, leading=random.uniform(0.82, 1.02), paragraph_gap=0, indent=1)
        self.style = style
        while self.columns:
            self.canvas.start_part()
            for paragraph_index in range(random.randint(1, 4)):
                is_first = paragraph_index == 0
                words = style.sample_words(2, 8, uppercase_probability=0.8 if is_first else 0.3)
                words += style.sample_words(3, 40)
                start = ParagraphStart.DROP_CAP if is_first and style.sample_bool(0.7) else ParagraphStart.INDENTED
                self._draw_paragraph(words, font, start)
                while style.sample_bool(0.45) and self._has_space(2):
                    kind, alignment = random.choice(CLASSIFIED_CLOSING_LINES)
                    words = style.sample_words(1, 4, uppercase_probability=0.5)
                    self._draw_short_region(kind, words, font, alignment, is_compact=True)
            self.finish_article()

    def finish_article(self) -> None:
        """Label the article's zone, and leave a separator or a gap after it."""
        self.canvas.add_zone(self.filled_boxes)
        if self._has_space(2):
            column = self.columns[0]
            width_fraction = self.style.random.choice([None, 1])
            if self.style.sample_bool(0.75):
                self._advance_to(draw_horizontal_separator(self.canvas, self.style, column, width_fraction))
            else:
                self._advance_to(column.top + self.style.em)
        self.filled_boxes = []

    def _draw_optional_block(self, is_first_paragraph: bool) -> None:
        """Occasionally draw a table, a figure or a subheading before a paragraph."""
        style = self.style
        random = style.random
        column = self.columns[0]
        if not is_first_paragraph and style.sample_bool(0.04) and self._has_space(10):
            bottom = min(column.bottom, column.top + random.randint(3, 16) * style.em)
            draw_table(self.canvas, style, column._replace(bottom=bottom))
            self._advance_to(bottom)
        elif style.sample_bool(0.07 if is_first_paragraph else 0.02) and self._has_space(18):
            bottom = column.top + random.randint(9, 15) * style.em
            draw_figure(self.canvas, style, column._replace(top=column.top + style.em // 3, bottom=bottom))
            self._advance_to(bottom)
        elif not is_first_paragraph and style.sample_bool(0.06) and self._has_space(5):
            words = style.sample_words(1, 5, uppercase_probability=0.4)
            font = style.sample_display_font(random.uniform(0.9, 1.15))
            self._draw_short_region(Kind.TITLE, words, font, Alignment.CENTER)

    def _draw_short_region(
        self, kind: Kind, words: list[str], font: Font, alignment: Alignment, is_compact: bool = False
    ) -> None:
        """Draw up to two lines as a separate region. A compact one has the body's leading and no vertical padding."""
        padding = self.style.sample_length(0, 0.5)
        leading = DEFAULT_LEADING_EMS
        if is_compact:
            padding = 0
            leading = self.style.leading
        box = self.columns[0]._replace(top=self.columns[0].top + padding)
        if alignment is Alignment.END:
            box = box._replace(right=box.right - self.style.em)
        lines, bottom = draw_text_block(self.canvas, words, font, box, alignment, leading, max_lines=2)
        self.canvas.add_region(kind, lines)
        self._advance_to(bottom + padding)

    def _draw_paragraph(
        self, words: list[str], font: Font, start: ParagraphStart, is_verse: bool = False, reserved_ems: float = 0
    ) -> None:
        """Draw a paragraph as one region in each column that it enters.

        It is usually truncated, with a full stop, where the last column has only `reserved_ems` of height left.
        """
        style = self.style
        words = list(words)
        indent = 0.0
        if start is not ParagraphStart.MID_SENTENCE:
            words[0] = words[0][:1].upper() + words[0][1:]
            indent = style.indent * font.size
        words[-1] = _add_full_stop(words[-1])
        obstacles = list(self.obstacles)
        line_pitch = style.leading * font.size
        lines: list[Line] = []
        if start is ParagraphStart.DROP_CAP and len(words) > 14 and words[0][0].isalpha() and self._has_space(5):
            lines, drop_cap_box = self._draw_drop_cap(words[0][0].upper(), font)
            obstacles.append(drop_cap_box)
            words[0] = words[0][1:]
            indent = 0
        while words and self.columns:
            column = self.columns[0]
            if column.height < line_pitch:
                self.canvas.add_region(Kind.PARAGRAPH, lines)
                lines = []
                self.columns.pop(0)
                continue
            row = _exclude_obstacles(column._replace(bottom=round(column.top + line_pitch)), obstacles)
            if row.width > MIN_LINE_WIDTH_EMS * font.size:
                if is_verse:
                    indent = 2 * font.size
                    row = row._replace(right=row.right - round(row.width * style.random.uniform(0, 0.3)))
                is_last_row = self._is_near_end(reserved_ems + 2 * line_pitch / style.em)
                lines += self._draw_row(words, font, row, indent, is_verse, is_last_row)
                indent = 0
            self._advance_to(row.bottom)
        self.canvas.add_region(Kind.PARAGRAPH, lines)
        if self.columns:
            gap_ems = 1 if is_verse else style.paragraph_gap
            self._advance_to(self.columns[0].top + round(font.size * gap_ems))

    def _draw_row(
        self, words: list[str], font: Font, row: Box, indent: float, is_verse: bool, is_last_row: bool
    ) -> list[Line]:
        """Draw the next line of a paragraph, and remove its words from `words`."""
        style = self.style
        if style.sample_bool(0.015):
            font = replace(font, tracking=0.25)  # Historical printers used letterspacing for emphasis.
        pop_words = pop_line if is_verse else pop_hyphenated_line
        line_words = pop_words(words, font, row.width - indent)
        if is_last_row and style.sample_bool(0.85):
            line_words = line_words[:-1] or line_words  # The last word may be hyphenated.
            line_words[-1] = _add_full_stop(line_words[-1])
            words.clear()
        alignment = Alignment.JUSTIFY if words and style.is_justified and not is_verse else Alignment.START
        baseline = row.top + BASELINE_OFFSET_EMS * font.size
        return self.canvas.draw_line(line_words, font, row.left + indent, row.right, baseline, alignment)

    def _draw_drop_cap(self, letter: str, font: Font) -> tuple[list[Line], Box]:
        """Return the label of the drop cap, and the box that the paragraph must wrap around."""
        column = self.columns[0]
        drop_height = self.style.random.randint(1, 2) * self.style.leading * font.size
        large_font = replace(font, size=round(font.size + drop_height / CAP_HEIGHT_EMS))
        baseline = round(column.top + BASELINE_OFFSET_EMS * font.size + drop_height)
        box = Box(column.left, column.top, round(column.left + large_font.measure_width(letter) + 3), baseline)
        return self.canvas.draw_line([letter], large_font, column.left, column.right, baseline, Alignment.START), box

    def _is_near_end(self, height_ems: float) -> bool:
        return len(self.columns) == 1 and self.columns[0].height < height_ems * self.style.em

    def _has_space(self, height_ems: float) -> bool:
        """Return whether the current column has more than `height_ems` left, and no obstacle nearby."""
        if not self.columns:
            return False
        column = self.columns[0]
        lookahead_box = column._replace(bottom=column.top + OBSTACLE_LOOKAHEAD_EMS * self.style.em)
        is_unobstructed = _exclude_obstacles(lookahead_box, self.obstacles) == lookahead_box
        return column.height > height_ems * self.style.em and is_unobstructed

    def _advance_to(self, y: int) -> None:
        column = self.columns[0]
        self.filled_boxes.append(column._replace(bottom=max(column.top, min(y, column.bottom))))
        self.columns[0] = column._replace(top=y)


def _add_full_stop(word: str) -> str:
    if SENTENCE_END_PATTERN.search(word):
        return word
    is_armenian = "Ա" <= word[:1] <= "և"
    return word.rstrip(",;-") + (ARMENIAN_FULL_STOP if is_armenian else ".")


def _exclude_obstacles(row: Box, obstacles: Sequence[Box]) -> Box:
    """Narrow `row` to the wider side of each obstacle that overlaps it."""
    for box in obstacles:
        if box.top < row.bottom and box.bottom > row.top and box.left < row.right and box.right > row.left:
            is_left_side_wider = box.left - row.left > row.right - box.right
            row = row._replace(right=box.left) if is_left_side_wider else row._replace(left=box.right)
    return row
