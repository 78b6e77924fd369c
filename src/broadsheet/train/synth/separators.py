"""Draw and label plain and ornamental separators, and frames made of them."""

from enum import StrEnum, auto
from itertools import pairwise
from random import Random

import cv2
import numpy as np

from broadsheet.geometry import Box, Point
from broadsheet.model import Rule
from broadsheet.train.synth.canvas import FOREGROUND_COLOR, Canvas
from broadsheet.train.synth.style import PageStyle


class SeparatorPattern(StrEnum):
    PLAIN = auto()
    DOUBLE = auto()
    WAVY = auto()
    DOTS = auto()
    RINGS = auto()
    BARS = auto()
    DIAMONDS = auto()


WEIGHTED_PATTERNS = (
    *[SeparatorPattern.PLAIN] * 9,
    *[SeparatorPattern.DOUBLE] * 2,
    SeparatorPattern.WAVY,
    SeparatorPattern.DOTS,
    SeparatorPattern.RINGS,
    SeparatorPattern.BARS,
    SeparatorPattern.DIAMONDS,
)


def draw_separator(canvas: Canvas, start: Point, end: Point, pattern: SeparatorPattern, thickness: int) -> None:
    """Draw and label a separator. `thickness` is in pixels."""
    canvas.rules.append(Rule(start, end))
    image = canvas.foreground
    origin = np.array(start)
    vector = np.subtract(end, start)
    length = max(1.0, float(np.hypot(*vector)))
    tangent = vector / length
    normal = vector[::-1] / length
    radius = thickness + 2
    ornament_distances = range(0, int(length), 2 * radius + 3)

    def get_point(distance: float, offset: float = 0) -> list[int]:
        return (origin + tangent * distance + normal * offset).astype(int).tolist()

    match pattern:
        case SeparatorPattern.PLAIN:
            cv2.line(image, start, end, FOREGROUND_COLOR, thickness)
        case SeparatorPattern.DOUBLE:
            offset = -thickness - 1
            cv2.line(image, get_point(0, offset), get_point(length, offset), FOREGROUND_COLOR, thickness)
            cv2.line(image, get_point(0, 3), get_point(length, 3), FOREGROUND_COLOR, 1)
        case SeparatorPattern.WAVY:
            distances = range(0, int(length) + 1, 2)
            points = [get_point(distance, 3 * np.sin(distance / thickness / 1.5)) for distance in distances]
            cv2.polylines(image, [np.array(points)], False, FOREGROUND_COLOR, 2)
        case SeparatorPattern.BARS:
            for distance in range(0, int(length), thickness + 3):
                bar_start = get_point(distance, -radius - 2)
                bar_end = get_point(distance, radius + 2)
                cv2.line(image, bar_start, bar_end, FOREGROUND_COLOR, max(1, thickness - 1))
        case SeparatorPattern.DIAMONDS:
            for distance in ornament_distances:
                cv2.drawMarker(image, get_point(distance), FOREGROUND_COLOR, cv2.MARKER_DIAMOND, 2 * radius + 2, 2)
        case SeparatorPattern.DOTS | SeparatorPattern.RINGS:
            circle_thickness = cv2.FILLED if pattern is SeparatorPattern.DOTS else 1
            for distance in ornament_distances:
                cv2.circle(image, get_point(distance), radius, FOREGROUND_COLOR, circle_thickness)


def draw_horizontal_separator(canvas: Canvas, style: PageStyle, box: Box, width_fraction: float | None = None) -> int:
    """Draw a centered separator at the top of `box`, if it fits, and return the y coordinate below it.

    `width_fraction` is relative to the width of `box`. None selects a random, short separator.
    """
    if box.height < style.em:
        return box.top
    random = style.random
    if width_fraction is None:
        width_fraction = random.uniform(0.1, 0.5)
    half_width = round(box.width * width_fraction / 2)
    center_x = (box.left + box.right) // 2
    y = box.top + style.em // 2
    pattern = random.choice(WEIGHTED_PATTERNS)
    draw_separator(canvas, (center_x - half_width, y), (center_x + half_width, y), pattern, random.randint(1, 3))
    return y + style.em // 2


def draw_frame(canvas: Canvas, random: Random, box: Box) -> None:
    pattern = random.choice(WEIGHTED_PATTERNS)
    thickness = random.randint(1, 5)
    for start, end in pairwise((*box.corners, box.corners[0])):
        draw_separator(canvas, start, end, pattern, thickness)
