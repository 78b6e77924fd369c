"""Open a page's scan at its full color and bit depth, for the formats that embed or copy it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from broadsheet.errors import InputError
from broadsheet.imaging import decode
from broadsheet.imaging.file_types import SCAN_SUFFIXES, is_pdf
from broadsheet.imaging.pdf_page import compute_render_geometry, open_pdf
from broadsheet.model import Page

SUPPORTED_MODES = "1", "L", "I;16", "RGB", "CMYK"
MISSING_SCAN_ADVICE = "Restore it, run `broadsheet read` on its new path, or remove it with `broadsheet drop --missing`"


def has_scan(page: Page, require_scan: bool) -> bool:
    """Return whether the page's source is a scan that exists. With `require_scan`, a missing one is an InputError."""
    path = page.source.path
    if os.path.isfile(path):
        return require_scan or Path(path).suffix.lower() in SCAN_SUFFIXES
    if require_scan:
        raise InputError(path, f"the scan is gone. {MISSING_SCAN_ADVICE}")
    return False


@contextmanager
def open_source_image(page: Page, require_same_size: bool) -> Iterator[Image.Image]:
    """Yield the scan in one of `SUPPORTED_MODES`.

    The image's `format` is set only if it needed no conversion, and in that case it is decoded on first use.
    """
    path = Path(page.source.path)
    with decode.wrap_decode_errors(path):
        if is_pdf(path):
            yield _render_pdf_page(path, page.source.frame)
            return
        with decode.open_image(path, page.source.frame) as image:
            if require_same_size and image.size != page.size:
                raise ValueError(
                    f"the scan has changed size from {page.size} to {image.size} since it was read:"
                    " run `broadsheet read` again"
                )
            yield _convert_to_supported_mode(image, page)


def _convert_to_supported_mode(image: Image.Image, page: Page) -> Image.Image:
    if image.has_transparency_data:
        flattened = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return _convert_to_rgb_or_gray(flattened)
    if image.mode.startswith("I;16"):
        # Scanners store 10 to 16 bits in a 16-bit sample. A left shift is lossless, and keeps them from looking black.
        pixels = np.asarray(image).astype(np.uint16)
        significant_bits = max(8, int(pixels.max()).bit_length())
        return Image.fromarray(pixels << (16 - significant_bits))
    if image.mode in SUPPORTED_MODES:
        return image
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(decode.open_scan(Path(page.source.path), page.source.frame).pixels)
    return _convert_to_rgb_or_gray(image)


def _render_pdf_page(path: Path, frame: int) -> Image.Image:
    with open_pdf(path) as document:
        pdf_page = document[frame]
        scale, _ = compute_render_geometry(pdf_page)
        return _convert_to_rgb_or_gray(pdf_page.render(scale=scale).to_pil())


def _convert_to_rgb_or_gray(image: Image.Image) -> Image.Image:
    """Return the image in RGB, or in grayscale if its three channels are equal."""
    rgb_image = image.convert("RGB")
    red, green, blue = rgb_image.split()
    return red if red == green == blue else rgb_image
