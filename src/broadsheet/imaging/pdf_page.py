"""Render a PDF page at the resolution of the scan that it contains.

Extracting the embedded image is not sufficient: a layered PDF stores text and background in separate images.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium

from broadsheet import limits
from broadsheet.geometry import Array

POINTS_PER_INCH = 72
DEFAULT_DPI = 300
MIN_LONG_SIDE_PIXELS = 3000
MAX_LONG_SIDE_PIXELS = 7500


@contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    """Yield the document after checking its page count against the limit."""
    with pdfium.PdfDocument(path) as document:
        limits.PAGES.check(len(document))
        yield document


def render_grayscale(page: pdfium.PdfPage) -> Array:
    """Return the page as an 8-bit array of shape (height, width)."""
    scale, (width, height) = compute_render_geometry(page)
    return np.array(page.render(scale=scale, grayscale=True).to_numpy()).reshape(height, width)


def compute_render_geometry(page: pdfium.PdfPage) -> tuple[float, tuple[int, int]]:
    """Return the rendering scale in pixels per point, and the resulting (width, height) in pixels."""
    # PDFium rounds sizes up, and one extra pixel would make it resample the entire scan.
    scale = _select_scale(page) * (1 - 1e-6)
    width, height = (math.ceil(side * scale) for side in page.get_size())
    limits.check_image_size(width, height)
    return scale, (width, height)


def has_visible_text(page: pdfium.PdfPage) -> bool:
    """Return whether the page has text objects other than those of an invisible OCR layer."""
    text_objects = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_TEXT])
    render_modes = (pdfium.raw.FPDFTextObj_GetTextRenderMode(text_object.raw) for text_object in text_objects)
    return any(mode != pdfium.raw.FPDF_TEXTRENDERMODE_INVISIBLE for mode in render_modes)


def _select_scale(page: pdfium.PdfPage) -> float:
    """Return pixels per point. A scanned page uses its image's resolution, as page boxes can be ten times too large."""
    width, height = page.get_size()
    long_side_points = max(width, height)
    image_count = 0
    full_page_scales = []
    for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        image_count += 1
        image_width, image_height = image.get_px_size()
        # An image is decoded at its full size, however small it is drawn.
        limits.check_image_size(image_width, image_height)
        drawn_area = _compute_drawn_area(image)
        if drawn_area > width * height / 2:
            full_page_scales.append(math.sqrt(image_width * image_height / drawn_area))
    if image_count == len(full_page_scales) == 1:
        scan_scale = full_page_scales[0]
        if scan_scale * long_side_points >= MIN_LONG_SIDE_PIXELS or not has_visible_text(page):
            return scan_scale
    long_side_pixels = long_side_points * DEFAULT_DPI / POINTS_PER_INCH
    long_side_pixels = min(max(long_side_pixels, MIN_LONG_SIDE_PIXELS), MAX_LONG_SIDE_PIXELS)
    return max([*full_page_scales, long_side_pixels / long_side_points])


def _compute_drawn_area(image: pdfium.PdfImage) -> float:
    """Return the area in square points, after the transforms of all enclosing form objects."""
    matrix = image.get_matrix()
    container = image.container
    while container is not None:
        matrix = matrix.multiply(container.get_matrix())
        container = container.container
    return abs(matrix.a * matrix.d - matrix.b * matrix.c)
