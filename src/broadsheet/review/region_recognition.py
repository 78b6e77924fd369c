"""Detect and recognize the lines in one box of a scan."""

import logging
import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from broadsheet import defaults
from broadsheet.errors import InputError
from broadsheet.geometry import Box, make_translation_matrix, round_to_polygon, transform_points
from broadsheet.imaging.decode import read_scan_size
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.layout.missed_lines import add_missed_lines
from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL
from broadsheet.model import Kind, Line, Page, Region
from broadsheet.model.transform import PageTransform
from broadsheet.ocr.language_files import find_language_files
from broadsheet.ocr.lstm import LstmRecognizer
from broadsheet.pipeline.scan_features import load_normalized_page
from broadsheet.review.scan_lookup import MissingScanError, ScanId, check_scan_size, identify_scan

logger = logging.getLogger(__name__)

CROP_MARGIN_PIXELS = 4 * NORMALIZED_LETTER_HEIGHT
MAX_LINE_HEIGHT_PIXELS = 12 * NORMALIZED_LETTER_HEIGHT


class RegionRecognizer:
    """Uses the local models, whichever engine read the page.

    `lang` overrides the page's language. `decode_lock` is held while a scan is open.
    """

    def __init__(self, lang: str | None, decode_lock: threading.Lock) -> None:
        self._lang = lang
        self._decode_lock = decode_lock
        self._cached_page: tuple[ScanId, NormalizedPage] | None = None

    def __call__(self, page: Page, box: Box) -> Region | None:
        """Return a region on `box` with its lines in no particular order, or None if the page has no scan."""
        try:
            scan_id = identify_scan(page)
        except MissingScanError as error:
            logger.debug("skipping recognition: %s", error)
            return None
        crop, crop_box = _crop_page(self._load_normalized_page(page, scan_id), box)
        detector, recognizer = _load_models(self._lang or page.settings.get("lang", defaults.LANG))
        layout = add_missed_lines(crop, replace(detector(crop, page.direction), rules=()))
        lines = tuple(line for region in layout.regions for line in region.lines)
        if not lines and crop_box.height < min(crop_box.width, MAX_LINE_HEIGHT_PIXELS):
            lines = (_convert_to_line(crop_box),)
        [recognized] = recognizer.recognize(crop, [Region("", Kind.PARAGRAPH, crop_box.corners, lines)])
        region = PageTransform.from_matrix(crop.to_scan, page.size).transform_region(recognized)
        return replace(region, polygon=box.corners, lines=tuple(line for line in region.lines if line.text))

    def _load_normalized_page(self, page: Page, scan_id: ScanId) -> NormalizedPage:
        if not self._cached_page or self._cached_page[0] != scan_id:
            with self._decode_lock:
                check_scan_size(page, read_scan_size(Path(scan_id.path), scan_id.frame))
                normalized_page = load_normalized_page(page)
            if not normalized_page:
                raise InputError(page.source.label, "no letters were detected on this scan")
            self._cached_page = scan_id, normalized_page
        return self._cached_page[1]


def _crop_page(normalized_page: NormalizedPage, box: Box) -> tuple[NormalizedPage, Box]:
    """Return a crop around `box`, which is in scan pixels, and the box's position in that crop.

    Everything outside `box` is white, so that no detected line can extend beyond it.
    """
    left, top, right, bottom = (edge // normalized_page.downsample_factor for edge in box)
    window = np.s_[top : bottom + 1, left : right + 1]
    pixels = np.full_like(normalized_page.pixels, 255)
    pixels[window] = normalized_page.pixels[window]
    corners = transform_points(np.linalg.inv(normalized_page.to_scan), box.corners)
    normalized_box = Box.from_points(round_to_polygon(corners))
    margin = CROP_MARGIN_PIXELS
    translation = make_translation_matrix(normalized_box.left - margin, normalized_box.top - margin)
    crop_box = Box(margin, margin, margin + normalized_box.width, margin + normalized_box.height)
    size = crop_box.right + margin, crop_box.bottom + margin
    crop = replace(normalized_page, pixels=pixels, to_pixels=normalized_page.to_pixels @ translation, size=size)
    return crop, crop_box


def _convert_to_line(box: Box) -> Line:
    """Return a line that fills `box`, for text that the detector missed."""
    baseline_y = box.top + 3 * box.height // 4
    return Line(box.corners, ((box.left, baseline_y), (box.right, baseline_y)), confidence=0.5)


@lru_cache(2)
def _load_models(lang: str) -> tuple[NetworkLayoutDetector, LstmRecognizer]:
    return NetworkLayoutDetector(BUNDLED_LAYOUT_MODEL, 1), LstmRecognizer(lang, find_language_files(lang))
