"""Simulate the defects of printing, paper, microfilm and scanning, and transform a page's labels to match.

A density image is a float array of shape (height, width), where 0 is background and 1 is fully printed.
"""

from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Page
from broadsheet.model.transform import PageTransform
from broadsheet.train.synth.noise import generate_smooth_noise

SCRATCH_POINT_COUNT = 60
MAX_BORDER_PIXELS = 40
WARP_GRID_STEP_PIXELS = 8


class SyntheticPage(NamedTuple):
    jpeg: bytes
    labels: Page


def degrade_page(foreground: Array, page: Page, random: Random) -> SyntheticPage:
    """Turn a clean uint8 `foreground` image, whose labels are `page`, into a simulated scan."""
    density = simulate_printing(foreground, random)
    _add_dust(density, random)
    _add_scratches(density, random)
    _add_stains(density, random)
    _add_film_borders(density, random)
    gray, page = warp_page(simulate_scanning(density, random), page, random)
    return SyntheticPage(encode_jpeg(gray, random), page)


def encode_jpeg(gray: Array, random: Random) -> bytes:
    """Encode `gray` at a random quality."""
    _, encoded = cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, random.randint(30, 85)])
    return encoded.tobytes()


def simulate_printing(foreground: Array, random: Random) -> Array:
    """Return the density image of a uint8 `foreground`, with uneven inking, broken type and bleed-through."""
    height, width = foreground.shape
    blurred = cv2.GaussianBlur(foreground.astype(np.float32) / 255, (0, 0), random.uniform(0.4, 1.0))
    mean_inking = random.uniform(-0.08, 0.2)
    inking_noise = random.uniform(0, 0.07) * generate_smooth_noise(random, width, height, random.uniform(150, 700))
    inking = mean_inking + inking_noise
    type_wear = random.uniform(0, 0.17) * generate_smooth_noise(random, width, height, random.uniform(2, 5))
    contrast = random.uniform(1.5, 4)
    # The second factor keeps the noise off the background.
    density = ((blurred - 0.4 + inking + type_wear) * contrast + 0.5).clip(0, 1) * (blurred * 8).clip(0, 1)
    if random.random() < 0.45:
        offset = random.randint(5, 60), random.randint(-40, 40)
        reverse_side = cv2.blur(np.roll(blurred[:, ::-1], offset, (0, 1)), (5, 5))
        density = np.maximum(density, reverse_side * random.uniform(0.1, 0.4))
    return density


def simulate_scanning(density: Array, random: Random) -> Array:
    """Return a uint8 grayscale image of `density`, with uneven illumination, blur and sensor noise."""
    height, width = density.shape
    background_level = random.uniform(150, 250)
    illumination_noise = random.uniform(0, 0.1) * generate_smooth_noise(random, width, height, width / 2)
    background = background_level * (1 + illumination_noise)
    sharp = background * (1 - density * random.uniform(0.5, 0.97))
    gray: Array = cv2.GaussianBlur(sharp, (0, 0), random.triangular(0.3, 1.4, 0.5))
    gray += random.uniform(0, 7) * generate_smooth_noise(random, width, height, 1.7)
    is_bilevel = random.random() < 0.12
    if is_bilevel:
        gray = np.where(gray > 0.72 * background, 255.0, 0.0)
    return gray.clip(0, 255).astype(np.uint8)


def warp_page(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    """Apply a small skew and a sinusoidal displacement to the image `gray` and to its labels."""
    height, width = gray.shape
    center = width / 2, height / 2
    skew_radians = random.gauss(0, 0.004)
    amplitude = random.choice([0, 2, 4, 9])
    frequencies = np.array([[random.uniform(-7, 7) / width, random.uniform(-6, 6) / height] for _ in range(2)]).T
    phases = np.array([random.uniform(0, 6.28) for _ in range(2)])

    def compute_displacement(points: Array) -> Array:
        waves = amplitude * np.sin(points @ frequencies + phases)
        return waves + skew_radians * (points - center)[..., ::-1] * (1, -1)

    def map_to_warped(points: Array) -> Array:
        """Invert the displacement by two fixed-point iterations."""
        return points - compute_displacement(points - compute_displacement(points))

    step = WARP_GRID_STEP_PIXELS
    grid_axes = np.meshgrid(np.arange(0, width + step, step), np.arange(0, height + step, step))
    grid = np.stack(grid_axes, axis=-1) + (step - 1) / 2
    coarse_map = (grid + compute_displacement(grid)).astype(np.float32)
    source_map = cv2.resize(coarse_map, None, fx=step, fy=step)[:height, :width]
    warped = cv2.remap(gray, source_map[..., 0], source_map[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return warped, PageTransform(map_to_warped, page.size).transform_page(page)


def _add_dust(density: Array, random: Random) -> None:
    height, width = density.shape
    for _ in range(random.choice([0, 30, 200, 1500])):
        center = random.randrange(width), random.randrange(height)
        radius = int(random.expovariate(0.9))
        cv2.circle(density, center, radius, (random.uniform(0.3, 1),), cv2.FILLED)


def _add_scratches(density: Array, random: Random) -> None:
    """Draw scratches and folds as random walks along either axis."""
    height, width = density.shape
    for _ in range(random.choice([0, 0, 1, 2, 3])):
        is_vertical = random.random() < 0.5
        length, offset_range = (height, width) if is_vertical else (width, height)
        steps = [random.gauss(0, random.choice([0.5, 3, 8])) for _ in range(SCRATCH_POINT_COUNT)]
        offsets = np.cumsum(steps) + random.randrange(offset_range)
        distances = np.linspace(0, length, SCRATCH_POINT_COUNT)
        points = np.stack([offsets, distances] if is_vertical else [distances, offsets], axis=1)
        points = points[random.randrange(SCRATCH_POINT_COUNT // 2) :]
        scratch_density = random.choice([0, 0.3, 0.5, 0.9])
        cv2.polylines(density, [points.astype(np.int32)], False, (scratch_density,), random.randint(1, 4))


def _add_stains(density: Array, random: Random) -> None:
    height, width = density.shape
    if random.random() < 0.35:
        noise = generate_smooth_noise(random, width, height, random.uniform(100, 400))
        noise += 0.15 * generate_smooth_noise(random, width, height, 12)
        density += (1 - density) * ((noise - 1.5) * 2).clip(0, random.uniform(0.2, 0.6))


def _add_film_borders(density: Array, random: Random) -> None:
    """Darken an irregular strip along some of the edges."""
    # Each view has one edge of the image as its first row.
    for view in (density, density[::-1], density.T, density.T[::-1]):
        if random.random() < 0.2:
            mean_depth = random.uniform(4, 22)
            depths = mean_depth + 5 * generate_smooth_noise(random, view.shape[1], 1, random.uniform(15, 300))
            is_border = np.arange(MAX_BORDER_PIXELS)[:, None] < depths
            view[:MAX_BORDER_PIXELS][is_border] = random.uniform(0.6, 1)
