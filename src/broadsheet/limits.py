"""Define the size limits on one input. Each is far above real archive material, and docs/limits.md lists them all."""

from typing import NamedTuple


class Limit(NamedTuple):
    maximum: int
    unit: str

    def check(self, count: float) -> None:
        """Raise ValueError if `count` exceeds the maximum."""
        if count > self.maximum:
            raise self.create_error()

    def create_error(self) -> ValueError:
        return ValueError(f"it is over the limit of {self.maximum:,} {self.unit}")


# Scans
MEGAPIXELS = Limit(600, "megapixels")
IMAGE_SIDE = Limit(100_000, "pixels to a side")
PAGES = Limit(5_000, "pages")

# Layout files, results and tables
FILE_MEGABYTES = Limit(100, "MB")
XML_TAGS = Limit(5_000_000, "tags")
NESTING_DEPTH = Limit(256, "levels of nesting")
"""libxml2 enforces this limit itself."""

# The content of one page
REGIONS = Limit(5_000, "regions")
RULES = Limit(5_000, "rules and zones")
LINES = Limit(50_000, "lines")
WORDS = Limit(500_000, "words")
POINTS = Limit(5_000_000, "points")
MAX_COORDINATE = 1_000_000
"""The maximum absolute value of a coordinate."""

# Models
MODEL_MEGABYTES = Limit(200, "MB")
LAYERS = Limit(100, "layers")
LINE_HEIGHT = Limit(256, "rows of pixels to a line")
STRIDE = Limit(64, "pixels to a step")
WINDOW_VALUES = Limit(4_096, "values in a window")
LAYER_VALUES = Limit(16_384, "values in a layer for each column of pixels")


def check_image_size(width: int, height: int) -> None:
    """Raise ValueError if an image of this size, in pixels, exceeds a limit."""
    MEGAPIXELS.check(width * height / 1e6)
    IMAGE_SIDE.check(max(width, height))
