"""Detect running heads by their position, since many files give them the same kind as body text."""

from collections.abc import Mapping

from broadsheet.geometry import Box
from broadsheet.model import Page

MIN_BODY_REGION_LINES = 3


def find_running_head_ids(page: Page, boxes: Mapping[str, Box]) -> set[str]:
    """Return the ids of the one-line regions that lie above all the body text, to within a third of their height.

    `boxes` maps each region id to its box in normalized coordinates.
    """
    body_tops = (boxes[region.id].top for region in page.regions if len(region.lines) >= MIN_BODY_REGION_LINES)
    body_top = min(body_tops, default=None)
    if body_top is None:
        return set()
    single_line_boxes = {region.id: boxes[region.id] for region in page.regions if len(region.lines) == 1}
    return {region_id for region_id, box in single_line_boxes.items() if box.bottom <= body_top + box.height / 3}
