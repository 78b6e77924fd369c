"""Generate smooth random noise."""

from random import Random

import cv2
import numpy as np

from broadsheet.geometry import Array

MAX_LINEAR_INTERPOLATION_PIXELS = 6


def generate_smooth_noise(random: Random, width: int, height: int, feature_size: float) -> Array:
    """Return float32 noise of shape (height, width), with a standard deviation near 1. Sizes are in pixels."""
    coarse_shape = int(height / feature_size) + 2, int(width / feature_size) + 2
    coarse_noise = np.random.default_rng(random.getrandbits(32)).standard_normal(coarse_shape, np.float32)
    interpolation = cv2.INTER_CUBIC if feature_size > MAX_LINEAR_INTERPOLATION_PIXELS else cv2.INTER_LINEAR
    return cv2.resize(coarse_noise, (width, height), interpolation=interpolation)
