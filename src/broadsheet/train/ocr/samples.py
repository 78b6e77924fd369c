"""A line image with its text: the unit of recognizer training."""

from dataclasses import dataclass

import cv2

from broadsheet.geometry import Array

# Samples are stored at this height, whatever the model's input height is.
SAMPLE_HEIGHT_PIXELS = 48
MIN_SAMPLE_WIDTH_PIXELS = 8


@dataclass(frozen=True, eq=False)
class LineSample:
    """`pixels` is a grayscale image of shape (height, width). `text` is in visual order, and empty if it is unknown.

    `location` names the line's file for messages, and `title` its newspaper. `is_held_out` marks a line of an approved
    page that is reserved for validation. Samples are compared and hashed by identity.
    """

    pixels: Array
    text: str = ""
    location: str = ""
    title: str = ""
    is_held_out: bool = False

    @property
    def aspect_ratio(self) -> float:
        """The width divided by the height."""
        return float(self.pixels.shape[1] / len(self.pixels))

    def resize_pixels(self, height: int) -> Array:
        width = max(1, round(self.aspect_ratio * height))
        return cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA)
