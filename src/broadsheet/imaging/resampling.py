"""Resample a grayscale image through an affine transform."""

from collections.abc import Sequence

import cv2

from broadsheet.geometry import Array, make_translation_matrix

EDGE_TO_CENTER = make_translation_matrix(-0.5, -0.5)
CENTER_TO_EDGE = make_translation_matrix(0.5, 0.5)
"""Broadsheet puts integer coordinates on the edges of pixels, whereas OpenCV puts them at their centers."""


def resample(image: Array, size: Sequence[int], *transforms: Array) -> Array:
    """Return a bilinear resampling of `image` with `size` (width, height), white where it lies outside `image`.

    `transforms` are 3x3 matrices whose product maps output coordinates to coordinates in `image`.
    """
    matrix = EDGE_TO_CENTER
    for transform in (*transforms, CENTER_TO_EDGE):
        matrix = matrix @ transform
    return cv2.warpAffine(image, matrix[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=(255,))
