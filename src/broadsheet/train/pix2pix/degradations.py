"""Apply random degradations to a translated page, and transform its labels to match.

The set of degradations follows the research paper that describes this method.
"""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array, make_scale_matrix, make_translation_matrix
from broadsheet.model import Page
from broadsheet.model.transform import PageTransform
from broadsheet.train.synth.degradation import warp_page
from broadsheet.train.synth.noise import generate_smooth_noise
from broadsheet.train.synth.pages import mirror_page_horizontally


class Degradation(NamedTuple):
    """`apply` takes a uint8 grayscale image and its labels, and returns both."""

    apply: Callable[[Array, Page, Random], tuple[Array, Page]]
    probability: float


def apply_random_degradations(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    for degradation in DEGRADATIONS:
        if random.random() < degradation.probability:
            gray, page = degradation.apply(gray, page, random)
    return gray, page


def _adjust_brightness_and_contrast(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    contrast = random.uniform(0.8, 1.2)
    brightness = random.uniform(-35, 20)
    return cv2.addWeighted(gray, contrast, gray, 0, brightness), page


def _flip_horizontally(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    return cv2.flip(gray, 1), mirror_page_horizontally(page)


def _flip_vertically(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    matrix = make_translation_matrix(0, page.size[1] - 1) @ make_scale_matrix(1, -1)
    return cv2.flip(gray, 0), PageTransform.from_matrix(matrix, page.size).transform_page(page)


def _add_fog(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    mean_opacity = random.uniform(0.1, 0.3)
    feature_size = max(page.size) / random.uniform(3, 12)
    opacity = mean_opacity * (1 + 0.6 * generate_smooth_noise(random, *page.size, feature_size))
    return (gray + (255 - gray) * opacity.clip(0, 0.6)).astype(np.uint8), page


def _apply_gaussian_blur(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    return cv2.GaussianBlur(gray, (0, 0), random.uniform(0.4, 1.2)), page


def _apply_zoom_blur(gray: Array, page: Page, random: Random) -> tuple[Array, Page]:
    """Average copies that are zoomed in and out symmetrically, so that the labels stay aligned."""
    center = np.array(page.size) / 2
    scales = 1 + np.linspace(-1, 1, 5) * random.uniform(0.001, 0.004)
    total = np.zeros(gray.shape, np.float32)
    for scale in scales:
        matrix = make_translation_matrix(*center) @ make_scale_matrix(scale, scale) @ make_translation_matrix(*-center)
        total += cv2.warpAffine(gray, matrix[:2], page.size, borderMode=cv2.BORDER_REPLICATE)
    return (total / len(scales)).astype(np.uint8), page


DEGRADATIONS = (
    Degradation(warp_page, 0.5),
    Degradation(_adjust_brightness_and_contrast, 0.5),
    Degradation(_flip_horizontally, 0.25),
    Degradation(_flip_vertically, 0.1),
    Degradation(_add_fog, 0.25),
    Degradation(_apply_gaussian_blur, 0.25),
    Degradation(_apply_zoom_blur, 0.15),
)
