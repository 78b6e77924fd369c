"""Order a page that is imported from a layout file."""

import logging
from dataclasses import replace
from functools import lru_cache

from broadsheet.errors import InputError
from broadsheet.geometry import Box, to_affine_coefficients
from broadsheet.model import Direction, Kind, Page, Region
from broadsheet.ocr.bidi import has_right_to_left
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.scan_features import add_scan_features, has_scan, scale_to_scan
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.pipeline.vlm_order import apply_vision_order
from broadsheet.protocols import Orderer
from broadsheet.reading_order.continuity.normalization import get_normalizing_matrix, normalize_layout
from broadsheet.reading_order.ordering.registry import VISION_ORDERS, load_orderer
from broadsheet.utils.fingerprints import read_file_status
from broadsheet.version import __version__

logger = logging.getLogger(__name__)

DIRECTION_SAMPLE_CHARACTERS = 40
"""Taken from the start of each region."""
MIN_INDENT_LINE_HEIGHTS = 0.5


def order_imported_page(
    page: Page, settings: PipelineSettings, use_scan: bool, remote_config: RemoteConfig, threads: int
) -> tuple[Page, tuple[str, ...]]:
    """Return the ordered page, and a warning for each step that its scan could not serve."""
    warnings = []
    page = replace(page, direction=detect_direction(page))
    try:
        if has_scan(page):
            page = scale_to_scan(page)
        if use_scan:
            page = add_scan_features(page, settings, threads)
    except InputError as error:
        logger.debug("The scan cannot be used", exc_info=True)
        warnings.append(f"{error}. The page was ordered without it.")
    page = order_page(infer_missing_size(page), settings.order)
    logger.debug("Ordered %d regions into %d parts", len(page.regions), len(page.parts))
    if remote_config.model:
        page = replace(page, settings=page.settings | {"llm": remote_config.model})
    if settings.order in VISION_ORDERS:
        try:
            page = apply_vision_order(page, settings.order, remote_config)
        except InputError as error:
            warnings.append(f"{error}. --order {settings.order} needs the scan, so the local order stands.")
    return page, tuple(warnings)


def order_page(page: Page, order: str) -> Page:
    """Return the page with new parts, and with the transform in which they were found."""
    page = replace(page, to_normalized=to_affine_coefficients(get_normalizing_matrix(page)))
    parts = _get_orderer(order, read_file_status(order))(normalize_layout(page), page.direction)
    regions = tuple(
        replace(region, runs_on=region.runs_on or _is_unindented(region, page.direction)) for region in page.regions
    )
    return replace(page, regions=regions, parts=parts, settings={"broadsheet": __version__, "order": order})


def infer_missing_size(page: Page) -> Page:
    """If neither its file nor a scan gives the page a size, it extends as far as its regions do."""
    if min(page.size) > 0:
        return page
    extent = Box.from_points([(0, 0), *(point for region in page.regions for point in region.polygon)])
    return replace(page, size=(extent.right + 1, extent.bottom + 1))


def detect_direction(page: Page) -> Direction:
    """Return "rtl" if most letters are right-to-left, as few files state their direction."""
    sample = "".join(region.text[:DIRECTION_SAMPLE_CHARACTERS] for region in page.regions)
    letters = [character for character in sample if character.isalpha()]
    return "rtl" if 2 * sum(map(has_right_to_left, letters)) > len(letters) else page.direction


@lru_cache(8)
def _get_orderer(order: str, model_fingerprint: str | None) -> Orderer:
    """`model_fingerprint` is part of the cache key, because a Dask worker may outlive a model file."""
    return load_orderer(order)


def _is_unindented(region: Region, direction: Direction) -> bool:
    """Whether a paragraph's first line starts where its second does. A single line counts as unindented."""
    if region.kind != Kind.PARAGRAPH or not region.lines:
        return False
    first_box = Box.from_points(region.lines[0].polygon)
    second_box = Box.from_points(region.lines[:2][-1].polygon)
    indent = second_box.right - first_box.right if direction == "rtl" else first_box.left - second_box.left
    return indent < MIN_INDENT_LINE_HEIGHTS * first_box.height
