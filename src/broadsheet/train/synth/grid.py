"""Map areas of a page's column grid to pixels, and draw the separators between columns."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from broadsheet.geometry import Box
from broadsheet.train.synth.canvas import Canvas
from broadsheet.train.synth.separators import SeparatorPattern, draw_horizontal_separator, draw_separator
from broadsheet.train.synth.style import PageStyle


class GridArea(NamedTuple):
    """A rectangle of consecutive column indices. `top` and `bottom` are in pixels."""

    columns: range
    top: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top


@dataclass(frozen=True)
class ColumnGrid:
    """The columns of one page on a canvas. `left` and the widths are in pixels."""

    canvas: Canvas
    style: PageStyle
    left: int
    column_width: int
    gutter_width: int

    def get_box(self, area: GridArea) -> Box:
        right = self._get_column_left(area.columns.stop) - self.gutter_width
        return Box(self._get_column_left(area.columns.start), area.top, right, area.bottom)

    def split_columns(self, area: GridArea, first_column_bottom: int | None = None) -> list[Box]:
        """Return a box for each column of `area`. The first may end early, at `first_column_bottom`."""
        boxes = [self.get_box(area._replace(columns=range(index, index + 1))) for index in area.columns]
        if first_column_bottom is not None:
            boxes[0] = boxes[0]._replace(bottom=first_column_bottom)
        return boxes

    def draw_top_separator(self, area: GridArea, width_fraction: float | None = 1) -> GridArea:
        """Draw a horizontal separator at the top of `area`, and return the area that remains below it."""
        return area._replace(top=draw_horizontal_separator(self.canvas, self.style, self.get_box(area), width_fraction))

    def draw_left_separator(self, area: GridArea, probability: float = 0) -> None:
        """Draw a vertical separator left of `area` if the style has column separators, or else with `probability`."""
        self._draw_gutter_separator(self._get_column_left(area.columns.start), area.top, area.bottom, probability)

    def draw_column_separators(self, column_boxes: list[Box]) -> None:
        """Draw a separator between adjacent `column_boxes`, if the style has column separators."""
        for left_box, right_box in pairwise(column_boxes):
            self._draw_gutter_separator(right_box.left, right_box.top, min(left_box.bottom, right_box.bottom), 0)

    def _draw_gutter_separator(self, column_left: int, top: int, bottom: int, probability: float) -> None:
        style = self.style
        if style.has_column_separators or style.sample_bool(probability):
            x = column_left - self.gutter_width // 2
            top += style.random.choice([0, 0, 1, 2]) * style.em
            thickness = style.random.choice([1, 1, 2])
            draw_separator(self.canvas, (x, min(top, bottom)), (x, bottom), SeparatorPattern.PLAIN, thickness)

    def _get_column_left(self, column_index: int) -> int:
        return self.left + column_index * (self.column_width + self.gutter_width)
