"""Determine the orientation of a page from how legible a sample of its lines is in the configured language."""

import logging
from typing import NamedTuple

from broadsheet.geometry import Box
from broadsheet.imaging.decode import Scan
from broadsheet.imaging.normalized_page import NormalizedPage, normalize_page
from broadsheet.model import Kind, Line
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE, Layout, LayoutDetector, Recognizer

logger = logging.getLogger(__name__)

MIN_LEGIBILITY = 0.4
"""Poor print in the configured language scores above this; another script or an upside-down page scores below it."""
CONFIDENT_LEGIBILITY = 0.5
LEGIBILITY_MARGIN = 0.06
"""A rotation by 180 degrees must improve the legibility by more than this."""
SIDEWAYS_LEGIBILITY_MARGIN = 2 * LEGIBILITY_MARGIN
RESAMPLE_LEGIBILITY_MARGIN = 3 * LEGIBILITY_MARGIN
"""An improvement up to this size is measured again on the large sample."""
MAX_LINE_COUNT_RATIO = 3
"""The second orientation is rejected if the first has more than this many times as many lines."""
SMALL_SAMPLE_LINES = 16
LARGE_SAMPLE_LINES = 64
TABLE_LINE_WEIGHT = 0.3
"""Lines of tables contain few words, so they are sampled last."""


class OrientationCandidate(NamedTuple):
    """A page in one orientation, with its layout and the legibility of a small sample of its lines."""

    normalized_page: NormalizedPage
    layout: Layout
    legibility: float

    @property
    def confident_line_count(self) -> int:
        lines = (line for region in self.layout.regions for line in region.lines)
        return sum(line.confidence > UNCERTAIN_LINE_CONFIDENCE for line in lines)


class OrientationDetector:
    """Selects one of a scan's four orientations. Geometry proposes the line direction, and recognition decides."""

    def __init__(self, detect_layout: LayoutDetector, recognizer: Recognizer) -> None:
        self._detect_layout = detect_layout
        self._recognizer = recognizer

    def __call__(self, scan: Scan) -> OrientationCandidate | None:
        """Return the best candidate, or None if the scan contains no letters."""
        first = self._select_upright(normalize_page(scan))
        if first and first.legibility < MIN_LEGIBILITY:
            second = self._select_upright(normalize_page(scan, use_second_orientation=True))
            if second and self._is_clearly_better(second, first):
                logger.debug("Selected the second line direction")
                return second
        return first

    def is_legible(self, candidate: OrientationCandidate) -> bool:
        """Return whether the small or the large sample of lines reads as the configured language."""
        return candidate.legibility >= MIN_LEGIBILITY or self._score_large_sample(candidate) >= MIN_LEGIBILITY

    def _select_upright(self, normalized_page: NormalizedPage | None) -> OrientationCandidate | None:
        """Return the candidate for `normalized_page` or for its rotation by 180 degrees."""
        if normalized_page is None:
            return None
        candidate = self._create_candidate(normalized_page)
        if self._is_upside_down(candidate):
            return self._create_candidate(normalized_page.rotate_180())
        return candidate

    def _create_candidate(self, normalized_page: NormalizedPage) -> OrientationCandidate:
        layout = self._detect_layout(normalized_page, self._recognizer.direction)
        legibility = self._recognizer.score_legibility(normalized_page, sample_confident_lines(layout))
        logger.debug("Orientation %.2f degrees has legibility %.3f", normalized_page.orientation, legibility)
        return OrientationCandidate(normalized_page, layout, legibility)

    def _score_large_sample(self, candidate: OrientationCandidate) -> float:
        lines = sample_confident_lines(candidate.layout, LARGE_SAMPLE_LINES)
        return self._recognizer.score_legibility(candidate.normalized_page, lines)

    def _score_rotated(self, candidate: OrientationCandidate, line_count: int) -> float:
        """Return the legibility after a rotation by 180 degrees. Lines stay level, so the layout is reused."""
        normalized_page = candidate.normalized_page
        lines = sample_confident_lines(candidate.layout, line_count)
        rotated_lines = [_rotate_line_180(line, *normalized_page.size) for line in lines]
        return self._recognizer.score_legibility(normalized_page.rotate_180(), rotated_lines)

    def _is_upside_down(self, candidate: OrientationCandidate) -> bool:
        legibility = candidate.legibility
        if legibility >= CONFIDENT_LEGIBILITY:
            return False
        rotated_legibility = self._score_rotated(candidate, SMALL_SAMPLE_LINES)
        if 0 < rotated_legibility - legibility <= RESAMPLE_LEGIBILITY_MARGIN:
            legibility = self._score_large_sample(candidate)
            rotated_legibility = self._score_rotated(candidate, LARGE_SAMPLE_LINES)
        if rotated_legibility <= max(MIN_LEGIBILITY - LEGIBILITY_MARGIN, legibility + LEGIBILITY_MARGIN):
            return False
        if rotated_legibility >= CONFIDENT_LEGIBILITY:
            return True
        # Upright text in a script that has no model can score higher upside down.
        lines = sample_confident_lines(candidate.layout)
        return not self._recognizer.has_known_script(candidate.normalized_page, lines)

    def _is_clearly_better(self, second: OrientationCandidate, first: OrientationCandidate) -> bool:
        """A wrong rotation makes the page unreadable, so one sideways caption must not be sufficient evidence."""
        if second.legibility < MIN_LEGIBILITY:
            return False
        if MAX_LINE_COUNT_RATIO * second.confident_line_count < first.confident_line_count:
            return False
        second_legibility = self._score_large_sample(second)
        first_legibility = self._score_large_sample(first)
        return second_legibility > max(MIN_LEGIBILITY, first_legibility + SIDEWAYS_LEGIBILITY_MARGIN)


def sample_confident_lines(layout: Layout, count: int = SMALL_SAMPLE_LINES) -> list[Line]:
    """Return at most `count` long, high-confidence lines, spread evenly over the layout."""
    lines = []
    scores = []
    for region in layout.regions:
        weight = TABLE_LINE_WEIGHT if region.kind == Kind.TABLE else 1
        for line in region.lines:
            lines.append(line)
            scores.append(line.confidence * Box.from_points(line.polygon).width * weight)
    candidate_count = max(count, len(lines) // 2)
    min_score = min(sorted(scores)[-candidate_count:], default=0)
    candidates = [line for line, score in zip(lines, scores, strict=True) if score >= min_score]
    stride = max(1, len(candidates) // count)
    return candidates[::stride][:count]


def _rotate_line_180(line: Line, page_width: int, page_height: int) -> Line:
    polygon = tuple((page_width - x, page_height - y) for x, y in line.polygon)
    baseline = tuple((page_width - x, page_height - y) for x, y in reversed(line.baseline))
    return Line(polygon, baseline)
