"""Write a page's scan as a JPEG that every browser displays in the page's own coordinates."""

import io
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from broadsheet.formats.source_images import has_scan, open_source_image
from broadsheet.model import Page

MAX_JPEG_SIDE_PIXELS = 65500
JPEG_QUALITY = 85


def write_web_image(needs_scans: bool, page: Page) -> bytes | None:
    """Return the JPEG, or None if the page has no scan. With `needs_scans`, a missing scan is an InputError."""
    if not has_scan(page, needs_scans):
        return None
    with open_source_image(page, needs_scans) as image:
        # Browsers apply the EXIF orientation, which the page's coordinates ignore.
        is_web_compatible = image.mode in ("L", "RGB") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        if image.format == "JPEG" and is_web_compatible:
            return Path(page.source.path).read_bytes()
        return _encode_jpeg(image)


def _encode_jpeg(image: Image.Image) -> bytes:
    if image.mode == "I;16":
        pixels = np.asarray(image)
        scale = np.float32(255 / max(1, pixels.max()))
        image = Image.fromarray((pixels * scale).astype(np.uint8))
    image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    image.thumbnail((MAX_JPEG_SIDE_PIXELS, MAX_JPEG_SIDE_PIXELS))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()
