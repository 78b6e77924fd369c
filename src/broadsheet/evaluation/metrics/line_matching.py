"""Match each predicted line to a ground-truth region, so that scores do not depend on how regions are segmented."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array, Box, compute_intersection_sizes, find_containers
from broadsheet.model import Region

COVERAGE_TIE_DECIMALS = 2
MIN_REGION_AREA_FRACTION = 0.6
"""A line matches every ground-truth region of whose area it covers this fraction."""
# A line also matches its best container if that holds these fractions of it. A line across a gutter fails the second.
MIN_LINE_AREA_FRACTION = 0.4
MIN_LINE_WIDTH_FRACTION = 0.7


@dataclass(frozen=True, eq=False)
class AnnotatedRegion:
    """A ground-truth or predicted text region with its annotations. Instances are compared by identity.

    `box` encloses the region and its lines. `article` is the id of its article, if it has one. `is_ordered` is false
    if the annotated reading order omits the region.
    """

    region: Region
    box: Box
    article: str | None
    is_ordered: bool = True
    transcription: str = ""

    @classmethod
    def from_region(
        cls, region: Region, article: str | None, is_ordered: bool = True, transcription: str = ""
    ) -> AnnotatedRegion:
        line_points = [point for line in region.lines for point in line.polygon]
        return cls(region, Box.from_points([*region.polygon, *line_points]), article, is_ordered, transcription)

    @property
    def area(self) -> int:
        return self.box.area

    @property
    def article_key(self) -> object:
        """A hashable key that the regions of one article share. A region in no article has a unique key."""
        return self.article or self


class MatchedLine(NamedTuple):
    """A line of the region `predicted` that lies in the region `ground_truth`."""

    ground_truth: AnnotatedRegion
    predicted: AnnotatedRegion
    text: str


def match_lines(ground_truth: Sequence[AnnotatedRegion], predictions: Sequence[AnnotatedRegion]) -> list[MatchedLine]:
    """Return the matches of the lines of `predictions`, in predicted order. A region without lines is one line.

    A line also yields a match with empty text for each further ground-truth region that it mostly covers.
    """
    if not ground_truth:
        return []
    boxes = np.array([region.box for region in ground_truth])
    areas = np.array([region.area for region in ground_truth])
    region_by_box = {region.box: region for region in reversed(ground_truth)}
    matches: list[MatchedLine] = []
    for predicted in predictions:
        if identical_region := region_by_box.get(predicted.box):
            texts = [line.text for line in predicted.region.lines] or [predicted.transcription]
            matches += [MatchedLine(identical_region, predicted, text) for text in texts]
        else:
            matches += _match_by_overlap(predicted, ground_truth, boxes, areas)
    return matches


def _match_by_overlap(
    predicted: AnnotatedRegion, ground_truth: Sequence[AnnotatedRegion], boxes: Array, areas: Array
) -> Iterator[MatchedLine]:
    """Match the non-blank lines of `predicted`. `boxes`, shape (n, 4), and `areas` describe `ground_truth`."""
    if predicted.region.lines:
        lines = [(Box.from_points(line.polygon), line.text) for line in predicted.region.lines]
    else:
        lines = [(predicted.box, predicted.transcription)]
    lines = [(box, text) for box, text in lines if text.strip()]

    # The page's smallest region wins a tie at zero coverage wherever it lies, so it is always a candidate.
    intersecting_indices = np.flatnonzero(compute_intersection_sizes(boxes, predicted.box).all(axis=1))
    candidate_indices = np.union1d(intersecting_indices, [areas.argmin()]).tolist()
    candidate_boxes = boxes[candidate_indices]
    candidate_areas = areas[candidate_indices]
    round_coverages = partial(np.round, decimals=COVERAGE_TIE_DECIMALS)
    container_indices = find_containers([box for box, _ in lines], candidate_boxes, 0, round_coverages)
    for (line_box, text), container_index in zip(lines, container_indices.tolist(), strict=True):
        for index in _select_matching_boxes(line_box, container_index, candidate_boxes, candidate_areas):
            matched_text = text if index == container_index else ""
            yield MatchedLine(ground_truth[candidate_indices[index]], predicted, matched_text)


def _select_matching_boxes(line_box: Box, container_index: int, boxes: Array, areas: Array) -> list[int]:
    """Return the indices of the `boxes` that a line matches, from left to right.

    `container_index` is the index of the box that holds the largest fraction of the line.
    """
    intersection_sizes = compute_intersection_sizes(boxes, line_box)
    intersection_areas = intersection_sizes.prod(axis=1)
    is_match = intersection_areas >= MIN_REGION_AREA_FRACTION * areas
    if (
        intersection_areas[container_index] / line_box.area >= MIN_LINE_AREA_FRACTION
        and intersection_sizes[container_index, 0] >= MIN_LINE_WIDTH_FRACTION * line_box.width
    ):
        is_match[container_index] = True
    return sorted(np.flatnonzero(is_match).tolist(), key=lambda index: boxes[index, 0])
