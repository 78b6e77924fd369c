"""Draw batches of augmented lines from weighted pools of samples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array
from broadsheet.ocr.batch_inference import normalize_line_image
from broadsheet.train.ocr.augmentation import augment_line
from broadsheet.train.ocr.samples import LineSample

# The total width of the lines in a batch.
BATCH_WIDTH_LINE_HEIGHTS = 170
MIN_BATCH_LINES = 4
MAX_BATCH_LINES = 32
# A batch draws from a window of this fraction of each pool, in order of aspect ratio.
WINDOW_FRACTION = 0.04
MIN_WINDOW_LINES = 4
# With few distinct batch widths, PyTorch can reuse the kernels that it has prepared.
WIDTH_MULTIPLE_PIXELS = 24
# Some batches are zoomed in, because Tesseract crops lines with smaller margins.
ZOOM_PROBABILITY = 0.1


class Batch(NamedTuple):
    """`images` has shape (lines, height, padded width). `widths` are those before padding, in pixels."""

    images: Array
    widths: list[int]
    texts: list[str]


class SamplePool:
    """Samples in order of aspect ratio. `weight` is the pool's relative probability of supplying a line."""

    def __init__(self, samples: Sequence[LineSample], weight: float) -> None:
        self.samples = sorted(samples, key=lambda sample: sample.aspect_ratio)
        self.aspect_ratios = np.array([sample.aspect_ratio for sample in self.samples])
        self.weight = weight if samples else 0.0

    def draw_sample(self, aspect_ratio: float, rng: np.random.Generator) -> LineSample:
        """Return a random sample whose aspect ratio is close to `aspect_ratio`."""
        window_size = max(MIN_WINDOW_LINES, int(WINDOW_FRACTION * len(self.samples)))
        center = self.aspect_ratios.searchsorted(aspect_ratio)
        end = int(np.clip(center + window_size // 2, 1, len(self.samples)))
        return self.samples[rng.integers(max(0, end - window_size), end)]


def draw_batch(pools: Sequence[SamplePool], height: int, rng: np.random.Generator) -> Batch:
    """Return lines that are `height` pixels tall. They have similar widths, because padding wastes computation."""
    weights = [pool.weight for pool in pools]
    probabilities = np.array(weights) / sum(weights)
    aspect_ratio = rng.choice(pools[rng.choice(len(pools), p=probabilities)].aspect_ratios)
    line_count = int(np.clip(BATCH_WIDTH_LINE_HEIGHTS / aspect_ratio, MIN_BATCH_LINES, MAX_BATCH_LINES))
    pool_indices = rng.choice(len(pools), line_count, p=probabilities)
    samples = [pools[int(index)].draw_sample(aspect_ratio, rng) for index in pool_indices]

    stretch = np.exp(rng.normal(0.02, 0.09))
    zoom = rng.uniform(1.1, 1.35) if rng.random() < ZOOM_PROBABILITY else 1
    images = [normalize_line_image(augment_line(sample, height, stretch * zoom, zoom, rng)) for sample in samples]

    widths = [image.shape[1] for image in images]
    padded_width = math.ceil(max(widths) / WIDTH_MULTIPLE_PIXELS) * WIDTH_MULTIPLE_PIXELS
    padded_images = np.ones((line_count, height, padded_width), np.float32)
    for padded_image, image in zip(padded_images, images, strict=True):
        padded_image[:, : image.shape[1]] = image
    return Batch(padded_images, widths, [sample.text for sample in samples])
