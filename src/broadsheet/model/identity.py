"""What identifies a page, whatever its file is called and wherever it lies."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from broadsheet.geometry import Array

THUMBNAIL_SIDE = 16
MAX_COMPRESSION_GRAY_LEVELS = 3


@dataclass(frozen=True, slots=True)
class PageIdentity:
    """`digest` is a hash of the scan's decoded pixels, or of an imported page's regions.

    `thumbnail` holds the mean gray levels of a grid of `THUMBNAIL_SIDE` squared cells, row by row, in hexadecimal. It
    outlasts lossy compression, and is empty for an imported page.
    """

    digest: str
    thumbnail: Annotated[str, Meta(pattern=r"\A[0-9a-f]*\z")] = ""

    def is_same_image(self, other: PageIdentity) -> bool:
        """Whether the scans differ by no more than compression."""
        distance = self.compute_distance(other)
        return distance is not None and distance <= MAX_COMPRESSION_GRAY_LEVELS

    def compute_distance(self, other: PageIdentity) -> float | None:
        """Return the largest difference between the thumbnails, in gray levels, or None if either has none."""
        if not len(self.thumbnail) == len(other.thumbnail) == 2 * THUMBNAIL_SIDE**2:
            return None
        differences = self._decode_thumbnail() - other._decode_thumbnail()
        return float(np.abs(differences - differences.mean()).max())  # a brighter scan is the same page

    def _decode_thumbnail(self) -> Array:
        return np.frombuffer(bytes.fromhex(self.thumbnail), np.uint8).astype(float)
