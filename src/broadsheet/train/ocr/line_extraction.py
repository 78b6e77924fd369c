"""Crop training lines exactly as recognition crops them, and pair them with their transcriptions."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.execution.pool import parallel_map
from broadsheet.geometry import Array, Box
from broadsheet.imaging.binarization import correct_illumination
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.line_crop import crop_line
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Direction, Line, Page, Region
from broadsheet.model.transform import PageTransform
from broadsheet.ocr.bidi import convert_to_visual_order
from broadsheet.pipeline.scan_features import load_normalized_page
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE
from broadsheet.train.bundled_detector import get_bundled_layout_detector
from broadsheet.train.labels import validate_page_geometry
from broadsheet.train.ocr.discovery import LabelFile, LineImage, LineSource, ScannedPage
from broadsheet.train.ocr.samples import SAMPLE_HEIGHT_PIXELS, LineSample
from broadsheet.train.texts import read_text_input

# Zero-width characters are removed, and a soft hyphen becomes the hyphen that is printed.
INVISIBLE_CHARACTER_MAP = str.maketrans(dict.fromkeys("\0\u200b\u200e\u200f\u2060\ufeff", "") | {"\xad": "-"})
# Every sample is kept in memory.
MAX_UNLABELED_LINES = 100_000
# A labeled box and a detected box are the same line if no edge differs by more than this.
MAX_EDGE_OFFSET_LINE_HEIGHTS = 0.45
MIN_CONTRAST_GRAY_LEVELS = 30


@dataclass
class ExtractedLines:
    """The lines of one source. `rejections` are messages that name an unusable transcription and the reason."""

    transcribed: list[LineSample] = field(default_factory=list)
    unlabeled: list[LineSample] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)


class _TranscribedLine(NamedTuple):
    """`line` is in normalized coordinates. `location` names its file, region and line number, for messages."""

    line: Line
    text: str
    location: str


def extract_lines(sources: Sequence[LineSource], jobs: int | None) -> Iterator[ExtractedLines]:
    """Yield one result for each source: every transcribed line, and about `MAX_UNLABELED_LINES` others at most."""
    yield from (_extract_line_image(source) for source in sources if isinstance(source, LineImage))
    pages = [source for source in sources if isinstance(source, ScannedPage)]
    max_unlabeled_count = 1 + MAX_UNLABELED_LINES // max(1, len(pages))
    yield from parallel_map(partial(_extract_page_lines, max_unlabeled_count=max_unlabeled_count), pages, jobs)


def _extract_line_image(source: LineImage) -> ExtractedLines:
    location = str(source.transcription_path)
    texts = _split_transcription(read_text_input(source.transcription_path))
    if len(texts) != 1:
        return ExtractedLines(rejections=[f"{location}: {len(texts)} lines of text for one line image"])
    gray = open_scan(source.image_path).pixels
    height, width = gray.shape
    gray = correct_illumination(gray, height)
    box = _find_text_box(gray)
    if not box:
        return ExtractedLines(rejections=[f"{location}: its image is blank"])
    normalized_page = NormalizedPage(gray, 1, np.eye(3), (width, height), 0)
    pixels = _crop_pixels(normalized_page, _complete_baseline(Line(box.corners, ())))
    return ExtractedLines([LineSample(pixels, texts[0], location, source.title)])


def _find_text_box(gray: Array) -> Box | None:
    """Return the box of the text in a line image, without the margins or the fragments of adjacent lines."""
    if np.ptp(gray) < MIN_CONTRAST_GRAY_LEVELS:
        return None
    foreground = cv2.threshold(gray, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    _, _, component_stats, _ = cv2.connectedComponentsWithStats(foreground)
    lefts, tops, widths, heights, _ = component_stats[1:].T
    rights = lefts + widths
    bottoms = tops + heights
    row_sums = foreground.sum(axis=1)
    dense_rows = np.flatnonzero(row_sums >= row_sums.max() / 2)
    in_line = (tops <= dense_rows[-1]) & (bottoms > dense_rows[0])
    edges = (lefts[in_line].min(), tops[in_line].min(), rights[in_line].max(), bottoms[in_line].max())
    return Box(*map(int, edges))


def _extract_page_lines(scanned_page: ScannedPage, max_unlabeled_count: int) -> ExtractedLines:
    label_files = scanned_page.label_files
    for label_file in label_files:
        validate_page_geometry(label_file.page, label_file.path)
    page = label_files[0].page if label_files else Page(scanned_page.source, (0, 0))
    normalized_page = load_normalized_page(page)
    if not normalized_page:
        return ExtractedLines(rejections=[f"{label_file.path}: its scan has no letters" for label_file in label_files])
    detected_lines = _detect_lines(normalized_page, page.direction)
    create_sample = partial(LineSample, title=scanned_page.title, is_held_out=scanned_page.is_held_out)

    result = ExtractedLines()
    transcribed_boxes: list[Box] = []
    for label_file in label_files:
        earlier_boxes = transcribed_boxes.copy()  # The same page may be stored as both PAGE and ALTO.
        transcribed_lines, rejections = _match_file_lines(label_file, normalized_page, detected_lines)
        result.rejections += rejections
        for line, text, location in transcribed_lines:
            box = Box.from_points(line.polygon)
            if not _has_center_in_any(box, earlier_boxes):
                result.transcribed.append(create_sample(_crop_pixels(normalized_page, line), text, location))
                transcribed_boxes.append(box)

    unlabeled_lines = [line for box, line in detected_lines.items() if not _has_center_in_any(box, transcribed_boxes)]
    stride = 1 + len(unlabeled_lines) // max_unlabeled_count
    result.unlabeled = [create_sample(_crop_pixels(normalized_page, line)) for line in unlabeled_lines[::stride]]
    return result


def _detect_lines(normalized_page: NormalizedPage, direction: Direction) -> dict[Box, Line]:
    layout = get_bundled_layout_detector()(normalized_page, direction)
    lines = (line for region in layout.regions for line in region.lines)
    return {Box.from_points(line.polygon): line for line in lines if line.confidence > UNCERTAIN_LINE_CONFIDENCE}


def _match_file_lines(
    label_file: LabelFile, normalized_page: NormalizedPage, detected_lines: dict[Box, Line]
) -> tuple[list[_TranscribedLine], list[str]]:
    """Return the transcribed lines of `label_file`, and a message for each region that is rejected."""
    to_normalized = PageTransform.from_matrix(np.linalg.inv(normalized_page.to_scan), normalized_page.size)
    transcribed_lines = []
    rejections = []
    for region in to_normalized.transform_page(label_file.page).regions:
        location = f"{label_file.path}, region {region.id}"
        region_transcription = label_file.region_transcriptions.get(region.id, "")
        lines, texts = _get_lines_and_texts(region, region_transcription, detected_lines)
        if not texts:
            continue
        if len(texts) != len(lines):
            rejections.append(f"{location}: the transcription has {len(texts)} lines, and the scan {len(lines)}")
            continue
        for line_number, (line, text) in enumerate(zip(lines, texts, strict=True), 1):
            if text:
                line_to_crop = _find_same_line(line, detected_lines) or _complete_baseline(line)
                transcribed_lines.append(_TranscribedLine(line_to_crop, text, f"{location}, line {line_number}"))
    return transcribed_lines, rejections


def _get_lines_and_texts(
    region: Region, region_transcription: str, detected_lines: dict[Box, Line]
) -> tuple[Sequence[Line], list[str]]:
    """Text on the lines takes precedence over `region_transcription`, and labeled lines over detected ones."""
    line_texts = [_normalize_transcription(line.text) for line in region.lines]
    if any(line_texts):
        return region.lines, line_texts
    region_texts = _split_transcription(region_transcription)
    if region.lines:
        return region.lines, region_texts
    boxes = [box for box in detected_lines if _has_center_in(box, region.box)]
    boxes.sort(key=lambda box: box.top + box.bottom)
    return [detected_lines[box] for box in boxes], region_texts


def _find_same_line(labeled_line: Line, detected_lines: dict[Box, Line]) -> Line | None:
    labeled_box = Box.from_points(labeled_line.polygon)
    tolerance = MAX_EDGE_OFFSET_LINE_HEIGHTS * labeled_box.height
    for box, line in detected_lines.items():
        if all(abs(labeled_edge - edge) <= tolerance for labeled_edge, edge in zip(labeled_box, box, strict=True)):
            return line
    return None


def _complete_baseline(line: Line) -> Line:
    """Extend the baseline to both ends of `line`. A missing one is put at three quarters of the line's height."""
    left, top, right, bottom = Box.from_points(line.polygon)
    baseline = line.baseline or [(left, top + 3 * (bottom - top) // 4)]
    xs, ys = zip(*sorted(baseline), strict=True)
    inner_xs = [x for x in dict.fromkeys(xs) if left < x < right]
    knot_xs = [left, *inner_xs, max(right, left + 1)]
    return replace(line, baseline=tuple((x, round(np.interp(x, xs, ys))) for x in knot_xs))


def _crop_pixels(normalized_page: NormalizedPage, line: Line) -> Array:
    return crop_line(normalized_page, line, SAMPLE_HEIGHT_PIXELS).pixels


def _has_center_in_any(box: Box, containers: Iterable[Box]) -> bool:
    return any(_has_center_in(box, container) for container in containers)


def _has_center_in(box: Box, container: Box) -> bool:
    center_x = (box.left + box.right) / 2
    center_y = (box.top + box.bottom) / 2
    return container.left <= center_x <= container.right and container.top <= center_y <= container.bottom


def _split_transcription(transcription: str) -> list[str]:
    """Return the non-empty lines of `transcription`, normalized."""
    return [text for text in map(_normalize_transcription, transcription.splitlines()) if text]


def _normalize_transcription(text: str) -> str:
    """Return `text` in NFC and in visual order, with single spaces and no invisible characters."""
    visible_text = unicodedata.normalize("NFC", text).translate(INVISIBLE_CHARACTER_MAP)
    return convert_to_visual_order(" ".join(visible_text.split()))
