"""Decode image files and PDF pages to 8-bit grayscale. A frame is the index of a page within its file."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pypdfium2 as pdfium
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from broadsheet import limits
from broadsheet.errors import InputError
from broadsheet.geometry import Array
from broadsheet.imaging.file_types import is_pdf
from broadsheet.imaging.pdf_page import compute_render_geometry, open_pdf, render_grayscale

logger = logging.getLogger(__name__)

PILLOW_FORMATS = [
    plugin.format for plugin in (TiffImageFile, JpegImageFile, Jpeg2KImageFile, PngImageFile, WebPImageFile)
]
"""The plug-ins are imported explicitly because Pillow, given only format names, would import all of its plug-ins."""
PILLOW_DECODE_ERRORS = OSError, SyntaxError, EOFError, TypeError, KeyError
"""The exceptions that Pillow raises for a corrupt file."""
CONVERSION_BAND_PIXELS = 4_000_000
TIFF_THUMBNAIL_OR_MASK_BITS = 0b101
"""Flags of the NewSubfileType tag."""
MAX_TIFF_FRAMES_PER_PAGE = 10
"""A page may have thumbnails and masks, but their number must be bounded too."""

# Pillow's default limit would reject large broadsheets.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.MEGAPIXELS.maximum * 10**6)


@dataclass(frozen=True)
class Scan:
    """Pixels as stored, of shape (height, width), and the EXIF orientation that a viewer would apply to them."""

    pixels: Array
    exif_orientation: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height in pixels."""
        return self.pixels.shape[1], self.pixels.shape[0]


def list_frames(path: Path) -> list[int]:
    """Return the frames of a file that are pages, without decoding them."""
    with wrap_decode_errors(path):
        if is_pdf(path):
            with open_pdf(path) as document:
                return list(range(len(document)))
        with Image.open(path, formats=PILLOW_FORMATS) as image:
            return _list_tiff_frames(image) if image.format == "TIFF" else [0]


def open_scan(path: Path, frame: int = 0) -> Scan:
    """Decode one page of an image file or a PDF. Raise `InputError` if it cannot be decoded."""
    with wrap_decode_errors(path):
        if is_pdf(path):
            with open_pdf(path) as document:
                return Scan(render_grayscale(document[frame]))
        with open_image(path, frame) as image:
            image.draft("L", None)  # Makes a color JPEG decode only its luminance.
            return convert_to_scan(image)


def convert_to_scan(image: Image.Image) -> Scan:
    """Decode the current frame of `image`, in any mode."""
    return Scan(_convert_to_grayscale(image), image.getexif().get(ExifTags.Base.Orientation, 1))


def read_scan_size(path: Path, frame: int = 0) -> tuple[int, int]:
    """Return the width and the height of a page in pixels, without decoding it."""
    with wrap_decode_errors(path):
        if is_pdf(path):
            with open_pdf(path) as document:
                _, size = compute_render_geometry(document[frame])
                return size
        with open_image(path, frame) as image:
            return image.size


@contextmanager
def open_image(path: Path, frame: int) -> Iterator[Image.Image]:
    """Yield one frame of an image file, checked against the size limits but not yet decoded."""
    if frame == 0:
        # A file with too many pages is scheduled as a single page, which must fail with that cause.
        list_frames(path)
    with Image.open(path, formats=PILLOW_FORMATS) as image:
        image.seek(frame)
        limits.check_image_size(*image.size)
        yield image


@contextmanager
def wrap_decode_errors(path: Path) -> Iterator[None]:
    """Convert the exceptions of Pillow and PDFium to an `InputError` that names `path`, and suppress their warnings."""
    try:
        if path.stat().st_size == 0:
            raise ValueError("the file is empty")
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnidentifiedImageError as error:
        cause = "not a TIFF, JPEG, JPEG 2000, PNG, WebP or PDF file, or truncated before its header"
        raise InputError(path, cause) from error
    except Image.DecompressionBombError as error:
        raise InputError(path, str(limits.MEGAPIXELS.create_error())) from error
    except pdfium.PdfiumError as error:
        is_encrypted = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        cause = "the PDF is encrypted and needs a password" if is_encrypted else "the PDF is truncated or damaged"
        raise InputError(path, cause) from error
    except PILLOW_DECODE_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the image is truncated or damaged ({error})"
        raise InputError(path, cause) from error
    except ValueError as error:
        raise InputError(path, str(error)) from error


def _list_tiff_frames(image: Image.Image) -> list[int]:
    page_frames: list[int] = []
    for frame in count():
        try:
            image.seek(frame)
        except EOFError:
            break
        except PILLOW_DECODE_ERRORS:
            # The earlier pages are readable. The corrupt frame is listed so that its failure is reported.
            logger.debug("TIFF frame %d is corrupt; later frames are not listed", frame, exc_info=True)
            return [*page_frames, frame]
        if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & TIFF_THUMBNAIL_OR_MASK_BITS:
            page_frames.append(frame)
        limits.PAGES.check(max(len(page_frames), frame / MAX_TIFF_FRAMES_PER_PAGE))
    return page_frames or [0]


def _convert_to_grayscale(image: Image.Image) -> Array:
    """Convert in horizontal bands, so that a large page is never in memory twice at its full bit depth."""
    image.load()
    gray = np.empty((image.height, image.width), np.uint8)
    if image.mode.startswith(("I", "F")):
        # Scanners store 10 to 16 significant bits in a 16-bit sample, so the white level is taken from the pixels.
        white_level = max(float(np.asarray(band).max()) for _, band in _iterate_bands(image)) or 1
        for rows, band in _iterate_bands(image):
            gray[rows] = cv2.convertScaleAbs(np.asarray(band, np.float32), alpha=255 / white_level)
    else:
        for rows, band in _iterate_bands(image):
            gray[rows] = np.asarray(_extract_luminance(band))
    return gray


def _iterate_bands(image: Image.Image) -> Iterator[tuple[slice, Image.Image]]:
    """Yield the row range and the pixels of each horizontal band."""
    band_height = max(1, CONVERSION_BAND_PIXELS // image.width)
    for top in range(0, image.height, band_height):
        bottom = min(image.height, top + band_height)
        yield slice(top, bottom), image.crop((0, top, image.width, bottom))


def _extract_luminance(image: Image.Image) -> Image.Image:
    """Return the luminance channel, with transparent pixels composited onto white."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
