"""Generate abstract images that resemble photographs, halftones, engravings and line drawings.

Intermediate images hold a density: a float of shape (height, width), where 0 is background and 1 is fully printed.
"""

from random import Random

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.train.synth.noise import generate_smooth_noise


def generate_picture(random: Random, width: int, height: int) -> Array:
    """Return a uint8 foreground image of shape (height, width)."""
    generators = [*[_generate_photograph] * 2, *[_generate_halftone] * 2, _generate_engraving, *[_generate_drawing] * 2]
    density = random.choice(generators)(random, width, height)
    if random.random() < 0.25:
        center = radii = width // 2, height // 2
        density *= cv2.ellipse(np.zeros_like(density), center, radii, 0, 0, 360, (1,), cv2.FILLED)
    return (density.clip(0, 1) * 255).astype(np.uint8)


def _generate_drawing(random: Random, width: int, height: int) -> Array:
    density = np.zeros((height, width), np.float32)
    _draw_random_shapes(density, random, outline_probability=0.85, min_fill_density=1)
    return density


def _generate_photograph(random: Random, width: int, height: int) -> Array:
    density = np.full((height, width), random.uniform(0.05, 0.7), np.float32)
    _draw_random_shapes(density, random, outline_probability=0.3, min_fill_density=0)
    blurred: Array = cv2.GaussianBlur(density, (0, 0), random.uniform(0.5, 3))
    grain = random.uniform(0, 0.15) * generate_smooth_noise(random, width, height, random.uniform(4, 20))
    shading = 0.18 * generate_smooth_noise(random, width, height, min(width, height) / 4)
    return blurred + shading + grain


def _generate_halftone(random: Random, width: int, height: int) -> Array:
    row_wave, column_wave = map(np.cos, _sample_screen_phases(random, width, height))
    photograph = _generate_photograph(random, width, height)
    screen = column_wave * row_wave if random.random() < 0.7 else (column_wave + row_wave) / 2
    return _apply_screen(photograph, screen)


def _generate_engraving(random: Random, width: int, height: int) -> Array:
    row_phases, column_phases = _sample_screen_phases(random, width, height)
    slope = random.uniform(-1, 1)
    phase_noise = 5 * generate_smooth_noise(random, width, height, min(width, height) / 3)
    hatching = np.cos(row_phases + slope * column_phases + phase_noise)
    return _apply_screen(_generate_photograph(random, width, height), hatching)


def _sample_screen_phases(random: Random, width: int, height: int) -> tuple[Array, Array]:
    """Return the phases of a halftone screen in radians, with shapes (height, 1) and (width,)."""
    radians_per_pixel = np.float32(6.28 / random.uniform(3.5, 11))
    row_phases = np.arange(height, dtype=np.float32)[:, None] * radians_per_pixel
    column_phases = np.arange(width, dtype=np.float32) * radians_per_pixel
    return row_phases, column_phases


def _apply_screen(density: Array, screen: Array) -> Array:
    """Threshold `density` softly against `screen`, whose values are between -1 and 1."""
    return (density - (screen + 1) / 2) * 4 + 0.5


def _draw_random_shapes(density: Array, random: Random, outline_probability: float, min_fill_density: float) -> None:
    """Draw polylines, filled polygons and ellipses on `density`, in place."""
    height, width = density.shape
    short_side = min(width, height)
    for _ in range(random.randint(8, 60)):
        center = random.randrange(width), random.randrange(height)
        steps = [(random.gauss(0, 1), random.gauss(0, 1)) for _ in range(random.randint(3, 14))]
        random_walk = np.array(steps).cumsum(axis=0)
        points = (center + random_walk * short_side * random.uniform(0.01, 0.1)).astype(np.int32)
        if random.random() < outline_probability:
            cv2.polylines(density, [points], False, (1,), random.choice([1, 2, 2, 3, 6]))
        elif random.random() < 0.5:
            cv2.fillPoly(density, [points], (random.uniform(min_fill_density, 1),))
        else:
            radii = [int(short_side * random.uniform(0.02, 0.2)) + 1 for _ in range(2)]
            thickness = 2 if random.random() < outline_probability else cv2.FILLED
            cv2.ellipse(density, center, radii, random.uniform(0, 180), 0, 360, (random.random(),), thickness)
