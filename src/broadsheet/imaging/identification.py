"""Compute the identity of a scanned page from its pixels."""

import math

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.model.identity import THUMBNAIL_SIDE, PageIdentity
from broadsheet.utils.fingerprints import hash_content

THUMBNAIL_SAMPLE_PIXELS = 500_000
"""Averaging every pixel of a large scan would take 1% of the time of reading it."""


def compute_scan_identity(pixels: Array) -> PageIdentity:
    """`pixels` are 8-bit, of shape (height, width)."""
    stride = max(1, math.isqrt(pixels.size // THUMBNAIL_SAMPLE_PIXELS))
    samples = np.ascontiguousarray(pixels[::stride, ::stride])
    thumbnail = cv2.resize(samples, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return PageIdentity(hash_content(np.ascontiguousarray(pixels).data), thumbnail.tobytes().hex())
