"""Read a page again with external engines, and merge their text and reading order into the local result.

Lines for which an engine returns nothing usable keep their local text.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from broadsheet.engines.registry import LOCAL_ENGINE, create_reader
from broadsheet.engines.tiles import LocalResult, Tile
from broadsheet.geometry import Polygon
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import NON_ARTICLE_KINDS, Part, Problem, Region
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import TRANSIENT_REASONS, FallbackReason, NoAnswerError
from broadsheet.reading_order.ordering.registry import VISION_ORDERS
from broadsheet.utils.permutation import permute_subset

if TYPE_CHECKING:
    from broadsheet.engines.base import LineResults, PageReader

logger = logging.getLogger(__name__)

LINE_CONFIDENCE_THRESHOLD = 0.8


@dataclass
class SecondPassResult:
    """A page's regions with the engine's text, and a `Problem` for each area that fell back to the local result.

    `line_sequences` holds, for each tile, the polygons of its lines in the order in which a vision model read them.
    `is_confident` is true if the engine read over half of the text with high confidence, whatever the local
    recognizer's confidence was.
    """

    regions: Sequence[Region]
    problems: list[Problem] = field(default_factory=list)
    line_sequences: list[list[Polygon]] = field(default_factory=list)
    is_confident: bool = False

    def reorder_parts(self, parts: tuple[Part, ...], regions: Sequence[Region]) -> tuple[Part, ...]:
        """Return `parts` with the regions of each tile permuted among their positions into the model's order.

        Every region that started a part still starts one.
        """
        if not self.line_sequences:
            return parts
        region_id_by_polygon = {line.polygon: region.id for region in regions for line in region.lines}
        local_order = [region_id for part in parts for region_id in part.regions]
        region_ids = local_order
        for polygons in self.line_sequences:
            index_by_id = {region_id: index for index, region_id in enumerate(region_ids)}
            tile_region_ids = dict.fromkeys(
                region_id_by_polygon[polygon] for polygon in polygons if polygon in region_id_by_polygon
            )
            region_ids = permute_subset(region_ids, [index_by_id[region_id] for region_id in tile_region_ids])
        if region_ids == local_order:
            return parts
        return _split_into_parts(region_ids, {part.regions[0] for part in parts}, regions)


class SecondPass:
    """Takes a page's text from an external `engine`, and its reading order from a vision `order` such as `eclair`.

    One model may serve as both, with shared requests. If both are local, the pass returns the regions unchanged.
    """

    def __init__(self, engine: str, order: str, lang: str, remote_config: RemoteConfig, thread_count: int = 1) -> None:
        self._engine = engine
        self._order = order
        self._readers: dict[str, PageReader] = {}
        if engine != LOCAL_ENGINE:
            self._readers[engine] = create_reader(engine, lang, remote_config, thread_count)
        if order in VISION_ORDERS and order != engine:
            self._readers[order] = create_reader(order, lang, remote_config, thread_count)
        self.provenances = [reader.provenance for reader in self._readers.values()]

    def __call__(self, normalized_page: NormalizedPage, regions: Sequence[Region]) -> SecondPassResult:
        """Read the lines of `regions`, which are in normalized coordinates, with each external reader."""
        result = SecondPassResult(regions)
        for name, reader in self._readers.items():
            local_result = LocalResult(normalized_page, result.regions, reader.limits)
            results_by_tile, problems = _run_reader(name, reader, local_result)
            result.problems += problems
            if name == self._order:
                result.line_sequences = [[line.polygon for line in lines.values()] for lines in results_by_tile]
            if name == self._engine:
                line_results = {index: line for lines in results_by_tile for index, line in lines.items()}
                logger.debug("%s replaced %d of %d lines", name, len(line_results), len(local_result.lines))
                result.regions = _replace_lines(regions, local_result, line_results)
                result.is_confident = _is_mostly_confident(local_result, line_results)
        return result


def _run_reader(name: str, reader: PageReader, local_result: LocalResult) -> tuple[list[LineResults], list[Problem]]:
    """Return the lines of each successful tile, and a problem for each failed tile and each omitted region."""
    if not local_result.lines:
        return [], []
    results_by_tile = []
    failures: list[tuple[Tile, NoAnswerError]] = []
    for tile, line_results, error in reader.read_page(local_result):
        if error:
            failures.append((tile, error))
            continue
        results_by_tile.append(line_results)
        for line_indices in tile.group_lines_by_region():
            region_tile = Tile(local_result, line_indices)
            if line_results.keys().isdisjoint(line_indices.tolist()) and any(line.text for line in region_tile.lines):
                failures.append((region_tile, NoAnswerError(FallbackReason.EMPTY)))

    problems = []
    for tile, error in failures:
        reader.remote_client.record_fallback(error)
        message = f"{name}: {error.reason}, so the local result is kept"
        problems.append(Problem("unanswered" if error.reason in TRANSIENT_REASONS else "discarded", message, tile.box))
    return results_by_tile, problems


def _replace_lines(regions: Sequence[Region], local_result: LocalResult, line_results: LineResults) -> list[Region]:
    merged_lines = (line_results.get(index, line) for index, line in enumerate(local_result.lines))
    return [replace(region, lines=tuple(next(merged_lines) for _ in region.lines)) for region in regions]


def _is_mostly_confident(local_result: LocalResult, line_results: LineResults) -> bool:
    confident_indices = [index for index, line in line_results.items() if line.confidence >= LINE_CONFIDENCE_THRESHOLD]
    return bool(2 * local_result.text_sizes[confident_indices].sum() > local_result.text_sizes.sum())


def _split_into_parts(region_ids: list[str], start_ids: set[str], regions: Sequence[Region]) -> tuple[Part, ...]:
    """Split `region_ids` before each of `start_ids`, and wherever article and non-article regions are adjacent."""
    non_article_ids = {region.id for region in regions if region.kind in NON_ARTICLE_KINDS}
    groups: list[list[str]] = []
    was_non_article = None
    for region_id in region_ids:
        is_non_article = region_id in non_article_ids
        if region_id in start_ids or is_non_article != was_non_article:
            groups.append([])
        groups[-1].append(region_id)
        was_non_article = is_non_article
    return tuple(Part(tuple(group)) for group in groups)
