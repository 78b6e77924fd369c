"""Render scans for the browser as upright JPEG tiles and line images, decoded no finer than the zoom requires."""

import logging
import math
import threading
from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from broadsheet.errors import UsageError
from broadsheet.geometry import Array, Box
from broadsheet.imaging.binarization import downsample
from broadsheet.imaging.decode import PILLOW_DECODE_ERRORS, open_scan
from broadsheet.model import Page
from broadsheet.review.scan_lookup import ScanId, check_scan_size, identify_scan

logger = logging.getLogger(__name__)

TILE_SIZE_PIXELS = 512
MIN_LINE_HEIGHT_PIXELS = 48
"""A line image is downsampled only as far as it stays this tall."""
JPEG_QUALITY = 85
PADDING_INTENSITY = 58
"""The background color of the viewer."""
TARGET_PAPER_INTENSITY = 235
MAX_BRIGHTNESS_GAIN = 3
MAX_CACHE_BYTES = 300_000_000
MIN_CACHED_IMAGES = 4


class TileRenderer:
    """`decode_lock` is held while a scan is open: PDFium is not thread-safe, and a page's tiles share one image."""

    def __init__(self, decode_lock: threading.Lock) -> None:
        self._decode_lock = decode_lock
        self._images: OrderedDict[tuple[ScanId, int], Array] = OrderedDict()  # by scan and downsampling factor

    def render_tile(self, page: Page, level: int, column: int, row: int) -> bytes:
        """Return a tile of the upright scan. Level 0 has its full resolution, and each further level halves it."""
        upright = np.rot90(self._load_image(page, 1 << level), -page.quarter_turns)
        top = row * TILE_SIZE_PIXELS
        left = column * TILE_SIZE_PIXELS
        crop = upright[top : top + TILE_SIZE_PIXELS, left : left + TILE_SIZE_PIXELS]
        tile = np.full((TILE_SIZE_PIXELS, TILE_SIZE_PIXELS), PADDING_INTENSITY, np.uint8)
        tile[: crop.shape[0], : crop.shape[1]] = crop
        return _encode_jpeg(tile)

    def render_line(self, page: Page, box: Box) -> bytes:
        """Return the upright image of `box`, which is in scan pixels, with a margin."""
        line_height = min(box.width, box.height) if page.quarter_turns % 2 else box.height
        level = max(0, (line_height // MIN_LINE_HEIGHT_PIXELS).bit_length() - 1)
        factor = 1 << level
        margins = np.array([-1, -1, 1, 1]) * (line_height // 4)
        left, top, right, bottom = ((box + margins) // factor).clip(0).tolist()
        crop = self._load_image(page, factor)[top : bottom + 1, left : right + 1]
        if not crop.size:
            raise UsageError(f"The box {list(box)} lies outside the scan.")
        return _encode_jpeg(np.rot90(crop, -page.quarter_turns))

    def _load_image(self, page: Page, factor: int) -> Array:
        """Return the brightened scan downsampled by `factor`, a power of 2, as an array of shape (height, width)."""
        scan_id = identify_scan(page)
        if (image := self._images.get((scan_id, factor))) is not None:
            return image
        with self._decode_lock:
            usable_factors = [cached for other_id, cached in self._images if other_id == scan_id and cached <= factor]
            if usable_factors:
                base_factor = max(usable_factors)
            else:
                base_factor, pixels = _decode_scan(page, factor)
                self._images[scan_id, base_factor] = _brighten_image(pixels)
            image = downsample(self._images[scan_id, base_factor], factor // base_factor)
            self._images[scan_id, factor] = image
            self._evict_images()
            return image

    def _evict_images(self) -> None:
        images = self._images
        while len(images) > MIN_CACHED_IMAGES and sum(image.nbytes for image in images.values()) > MAX_CACHE_BYTES:
            images.popitem(last=False)


def _decode_scan(page: Page, max_factor: int) -> tuple[int, Array]:
    """Return a downsampling factor of at most `max_factor`, and the grayscale scan downsampled by it."""
    path = Path(page.source.path)
    try:
        if max_factor > 1 and (reduced := _decode_reduced(path, page.size, max_factor)):
            return reduced
    except (*PILLOW_DECODE_ERRORS, ValueError) as error:
        # The full decoder either copes with the file or reports what is wrong with it.
        logger.debug("decoding %s at full resolution: %s", path, error)
    scan = open_scan(path, page.source.frame)
    check_scan_size(page, scan.size)
    return 1, scan.pixels


def _decode_reduced(path: Path, expected_size: tuple[int, int], max_factor: int) -> tuple[int, Array] | None:
    """Downsample during decoding, which only JPEG and JPEG 2000 support. Return None if the image is unsuitable."""
    with Image.open(path, formats=["JPEG", "JPEG2000"]) as image:
        if image.size != expected_size or image.mode not in ("L", "RGB"):
            return None
        width, height = expected_size
        if image.format == "JPEG":
            image.draft("L", (max(1, width // max_factor), max(1, height // max_factor)))
        else:
            # Pillow rounds the reduced size to the nearest integer and OpenJPEG rounds it up; on multiples they agree.
            image._size = math.ceil(width / max_factor) * max_factor, math.ceil(height / max_factor) * max_factor
            image.reduce = max_factor.bit_length() - 1  # type: ignore[method-assign, assignment]
        image.load()
        factor = 1 << round(math.log2(width / image.width))
        return factor, np.asarray(image.convert("L"))


def _brighten_image(pixels: Array) -> Array:
    """Scale the intensities, because many scans are too dark to read under a colored overlay."""
    stride = max(1, min(pixels.shape) // 200)
    paper_intensity = float(np.percentile(pixels[::stride, ::stride], 90))
    if paper_intensity >= TARGET_PAPER_INTENSITY:
        return pixels
    gain = min(MAX_BRIGHTNESS_GAIN, TARGET_PAPER_INTENSITY / max(1, paper_intensity))
    return cv2.convertScaleAbs(pixels, alpha=gain)


def _encode_jpeg(pixels: Array) -> bytes:
    _, encoded = cv2.imencode(".jpg", np.ascontiguousarray(pixels), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return encoded.tobytes()
