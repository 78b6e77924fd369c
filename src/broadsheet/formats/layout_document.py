"""The result of reading a PAGE or ALTO file, and the steps that both readers and rewriters share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from broadsheet import limits
from broadsheet.formats.xml_parser import Element
from broadsheet.model import Page, Source
from broadsheet.utils.paths import get_layout_name


@dataclass(frozen=True, kw_only=True)
class LayoutDocument:
    """A page, with what its layout file says that `Page` cannot hold.

    `original_region_ids` are the file's ids for `page.regions`, and `original_page_id` is its id for the page.
    `physical_page_number` counts from 1 within the scanned document; it is 0 if the file gives none, or gives a frame.
    `transcriptions` holds the text that is set on regions rather than on their lines, by region id in `page`.
    """

    page: Page
    original_region_ids: tuple[str, ...]
    original_page_id: str = ""
    physical_page_number: int = 0
    transcriptions: dict[str, str] = field(default_factory=dict)


def check_content_limits(page_element: Element, word_tag: str, points_attribute: str) -> None:
    """Check the counts of lines, words and points. Call this before building any of them."""
    limits.LINES.check(sum(1 for _ in page_element.iter("{*}TextLine")))
    limits.WORDS.check(sum(1 for _ in page_element.iter("{*}" + word_tag)))
    points = " ".join(page_element.xpath(f"descendant::*/@{points_attribute}", smart_strings=False))
    limits.POINTS.check((points.count(" ") + points.count(",")) // 2)


def sort_by_reading_order(elements: Sequence[Element], page: Page) -> dict[str, Element]:
    """Return the elements that `page.regions` were read from, in reading order, by their region ids in `page`."""
    if len(elements) != len(page.regions):
        raise ValueError(
            f"it changed while it was being ordered: it has {len(elements)} regions, not {len(page.regions)}"
        )
    elements_by_id = {region.id: element for region, element in zip(page.regions, elements, strict=True)}
    return {region_id: elements_by_id[region_id] for part in page.parts for region_id in part.regions}


def create_source(layout_path: Path, image_reference: str, frame: int = 0) -> Source:
    """Return the source for the image that a layout file names, assumed to be in the same directory."""
    name = get_layout_name(layout_path)
    image_filename = re.split(r"[/\\]", image_reference.strip())[-1] or f"{name}.tif"
    return Source(str(layout_path.parent / image_filename), frame, 1, name)
