"""Hold the image of a page that is being typeset, with the exact labels of everything drawn on it."""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto

import cv2
import numpy as np

from broadsheet.geometry import Array, Box, Polygon, round_to_polygon
from broadsheet.model import (
    Direction,
    Kind,
    LabelOrigin,
    Line,
    Page,
    Part,
    Region,
    Rule,
    Source,
    Zone,
    compute_bounding_polygon,
)
from broadsheet.train.synth.font import Font, Glyph

FOREGROUND_COLOR = (255,)
CAP_HEIGHT_EMS = 0.68
MIN_DESCENT_EMS = 0.1
MAX_JUSTIFICATION_SPACE_EMS = 3
BASELINE_POINT_SPACING_EMS = 6
"""A line's label has intermediate points, so that it can follow the warping of the page."""
ZONE_CELL_PIXELS = 4
ZONE_CLOSING_CELLS = 17
"""The size of the kernel that merges a zone's boxes across gutters."""


class Alignment(StrEnum):
    START = auto()
    CENTER = auto()
    END = auto()
    JUSTIFY = auto()


@dataclass
class Canvas:
    """`foreground` is a uint8 array of shape (height, width), in which 0 is background and 255 is fully printed.

    A right-to-left page is drawn as its mirror image, glyphs included, and the caller flips it at the end.
    """

    foreground: Array
    direction: Direction
    regions: list[Region] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    region_ids_by_part: list[list[str]] = field(default_factory=list)

    def start_part(self) -> None:
        """Start a new article or other item, to which the following regions belong."""
        self.region_ids_by_part.append([])

    def add_region(self, kind: Kind, lines: list[Line], box: Box | None = None) -> None:
        """Label the next region of the current part. Nothing is added if there are no `lines` and no `box`."""
        if not lines and not box:
            return
        region_id = f"r1_{len(self.regions) + 1}"
        polygon = box.corners if box else compute_bounding_polygon(lines)
        self.regions.append(Region(region_id, kind, polygon, tuple(lines)))
        self.region_ids_by_part[-1].append(region_id)

    def add_zone(self, boxes: list[Box]) -> None:
        """Label each connected group of `boxes` as a zone."""
        if boxes:
            self.zones += map(Zone, _compute_union_outlines(boxes))

    def draw_bitmap(self, bitmap: Array, left: int, top: int) -> None:
        """Draw `bitmap` if it lies entirely on the canvas."""
        height, width = bitmap.shape
        canvas_height, canvas_width = self.foreground.shape
        if left >= 0 and top >= 0 and left + width <= canvas_width and top + height <= canvas_height:
            target = self.foreground[top : top + height, left : left + width]
            np.maximum(target, bitmap, out=target)

    def draw_line(
        self, words: list[str], font: Font, left: float, right: float, baseline: float, alignment: Alignment
    ) -> list[Line]:
        """Draw one line of text. Return its label in a list, which is empty if no character is printable."""
        words = [word for word in map(font.filter_printable, words) if word]
        if not words:
            return []
        gap_count = len(words) - 1
        free_width = right - left - sum(map(font.measure_width, words)) - font.space_width * gap_count
        space_width = font.space_width
        start_x = left
        match alignment:
            case Alignment.JUSTIFY if gap_count:
                space_width += min(free_width / gap_count, MAX_JUSTIFICATION_SPACE_EMS * font.size)
            case Alignment.CENTER:
                start_x += free_width / 2
            case Alignment.END:
                start_x += free_width

        x = start_x
        baseline_y = round(baseline)
        ascent = CAP_HEIGHT_EMS * font.size
        descent = MIN_DESCENT_EMS * font.size
        for word in words:
            for glyph in filter(None, map(font.get_glyph, self._convert_to_drawing_order(word))):
                self._draw_glyph(glyph, x, baseline_y)
                ascent = max(ascent, -glyph.top)
                descent = max(descent, glyph.top + len(glyph.bitmap) - 1)
                x += glyph.advance
            x += space_width
        end_x = x - space_width - font.tracking * font.size

        segment_count = 1 + int((end_x - start_x) / font.size / BASELINE_POINT_SPACING_EMS)
        xs = [round(start_x + (end_x - start_x) * index / segment_count) for index in range(segment_count + 1)]
        top_edge = [(x, baseline_y - round(ascent)) for x in xs]
        bottom_edge = [(x, baseline_y + round(descent)) for x in reversed(xs)]
        return [Line((*top_edge, *bottom_edge), tuple((x, baseline_y) for x in xs), " ".join(words))]

    def to_page(self, image_name: str) -> Page:
        """Return the labels, for an image whose file is named `image_name`."""
        height, width = self.foreground.shape
        return Page(
            Source(image_name, 0, 1, image_name.rsplit(".", 1)[0]),
            (width, height),
            direction=self.direction,
            regions=tuple(self.regions),
            rules=tuple(self.rules),
            zones=tuple(self.zones),
            parts=tuple(Part(tuple(region_ids)) for region_ids in self.region_ids_by_part if region_ids),
            labels=LabelOrigin.TYPESET,
        )

    def _draw_glyph(self, glyph: Glyph, x: float, baseline_y: int) -> None:
        top = baseline_y + glyph.top
        if self.direction == "rtl":
            left = round(x + glyph.advance) - glyph.left - glyph.bitmap.shape[1]
            self.draw_bitmap(glyph.bitmap[:, ::-1], left, top)
        else:
            self.draw_bitmap(glyph.bitmap, round(x) + glyph.left, top)

    def _convert_to_drawing_order(self, word: str) -> str:
        """Reverse the digits of numbers on a mirrored page, because numbers run left to right in any script."""
        if self.direction == "rtl":
            return re.sub(r"\d+", lambda number: number[0][::-1], word)
        return word


def _compute_union_outlines(boxes: list[Box]) -> list[Polygon]:
    corners = np.array(boxes).reshape(-1, 2) // ZONE_CELL_PIXELS
    origin = corners.min(axis=0)
    mask: Array = np.zeros(np.ptp(corners, axis=0)[::-1] + 1, np.uint8)
    for top_left, bottom_right in (corners - origin).reshape(-1, 2, 2).tolist():
        cv2.rectangle(mask, top_left, bottom_right, (1,), cv2.FILLED)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((ZONE_CLOSING_CELLS, ZONE_CLOSING_CELLS), np.uint8))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [round_to_polygon((contour[:, 0] + origin) * ZONE_CELL_PIXELS) for contour in contours if len(contour) > 2]
