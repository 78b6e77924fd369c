"""Augment a sample to resemble other sources of layout: with coarser or finer regions, or with less information."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from random import Random

import numpy as np

from broadsheet.geometry import Box
from broadsheet.model import Kind, Line, Region, compute_bounding_polygon
from broadsheet.train.order.samples import Sample

STRIPPED_WEIGHT = 0.5
COARSE_WEIGHT = 0.7
FINE_WEIGHT = 0.5
KEEP_SEPARATORS_PROBABILITY = 0.4
KEEP_KINDS_PROBABILITY = 0.7
KEEP_ZONES_PROBABILITY = 0.7
MERGE_PROBABILITY = 0.7
WRONG_KIND_PROBABILITY = 0.08
MAX_WRONG_KIND_LINES = 2
MIN_COARSE_MEAN_LINES = 10
"""A page whose regions average more lines than this is coarse enough to be split into paragraphs."""
MIN_SPLIT_REGION_LINES = 20
MIN_INDENT_LINE_HEIGHTS = 0.5
MAX_MERGED_WIDTH_RATIO = 1.1
MIN_SPANNING_WIDTH_RATIO = 1.3
MAX_HEADING_LINES = 3
MIN_MERGE_GAP_WIDTHS = -0.1
MAX_MERGE_GAP_WIDTHS = 0.25


class _Detail(Enum):
    """The finest information that a stripped region keeps."""

    TEXT = auto()
    LINES = auto()
    BOXES = auto()


def augment_sample(sample: Sample, random: Random, is_ground_truth: bool) -> Iterator[Sample]:
    """Yield `sample`, then its variants. Only ground-truth regions are merged or split."""
    yield sample
    yield replace(_strip_information(sample, random), weight=STRIPPED_WEIGHT * sample.weight)
    line_counts = [len(region.lines) for region in sample.layout.regions]
    if is_ground_truth and any(line_counts):
        yield replace(_merge_into_blocks(sample, random), weight=COARSE_WEIGHT * sample.weight)
        if np.mean(line_counts) > MIN_COARSE_MEAN_LINES:
            yield replace(_split_into_paragraphs(sample, random), weight=FINE_WEIGHT * sample.weight)


def _strip_information(sample: Sample, random: Random) -> Sample:
    """Remove the zones, and at random the separators, kinds, text and lines."""
    rules = sample.layout.rules if random.random() < KEEP_SEPARATORS_PROBABILITY else ()
    keeps_kinds = random.random() < KEEP_KINDS_PROBABILITY
    detail = random.choice([_Detail.TEXT, _Detail.LINES, _Detail.BOXES, _Detail.BOXES])

    def strip_region(region: Region) -> Region:
        match detail:
            case _Detail.TEXT:
                lines = region.lines
            case _Detail.LINES:
                lines = tuple(Line(line.polygon, ()) for line in region.lines)
            case _Detail.BOXES:
                lines = ()
        kind = region.kind if keeps_kinds or region.kind == Kind.PICTURE else Kind.PARAGRAPH
        return replace(region, kind=kind, lines=lines, confidence=1.0)

    layout = replace(sample.layout, regions=tuple(map(strip_region, sample.layout.regions)), rules=rules, zones=())
    return replace(sample, layout=layout, has_visible_boundaries=rules == sample.layout.rules)


def _merge_into_blocks(sample: Sample, random: Random) -> Sample:
    """Imitate a vendor's blocks: one per article and column, headline included, and split anywhere if it is long."""
    regions_by_id = {region.id: region for region in sample.layout.regions}
    groups: list[list[Region]] = []
    for region_id in sample.sequence:
        region = regions_by_id[region_id]
        may_merge = bool(sample.articles) or (region.kind != Kind.TITLE and random.random() < MERGE_PROBABILITY)
        is_same_article = bool(groups) and sample.articles.get(groups[-1][0].id) == sample.articles.get(region_id)
        if not (may_merge and is_same_article and _is_directly_below(region, groups[-1])):
            groups.append([])
        groups[-1].append(region)
    blocks = [_merge_regions(group) for group in groups]
    other_regions = [region for region_id, region in regions_by_id.items() if region_id not in sample.sequence]
    zones = sample.layout.zones if random.random() < KEEP_ZONES_PROBABILITY else ()
    layout = replace(sample.layout, regions=(*blocks, *other_regions), zones=zones)

    def choose_split_lines(region: Region) -> list[int]:
        line_count = len(region.lines)
        if line_count < MIN_SPLIT_REGION_LINES:
            return []
        split_count = min(2, line_count // random.randint(MIN_SPLIT_REGION_LINES, 70))
        return sorted(random.sample(range(4, line_count - 2), split_count))

    merged_sample = replace(sample, layout=layout, sequence=tuple(block.id for block in blocks))
    return _split_regions(merged_sample, choose_split_lines)


def _split_into_paragraphs(sample: Sample, random: Random) -> Sample:
    """Imitate the built-in layout: one region per paragraph, and a few short ones with the wrong kind."""

    def perturb_kind(region: Region) -> Region:
        if len(region.lines) <= MAX_WRONG_KIND_LINES and random.random() < WRONG_KIND_PROBABILITY:
            kind = random.choice([Kind.PARAGRAPH, Kind.TITLE, Kind.SIGNATURE])
            return replace(region, kind=kind, confidence=random.uniform(0.4, 0.8))
        return replace(region, confidence=random.uniform(0.6, 1))

    sample = _split_regions(sample, _find_indented_lines)
    regions = [perturb_kind(region) if region.id in sample.sequence else region for region in sample.layout.regions]
    return replace(sample, layout=replace(sample.layout, regions=tuple(regions)))


def _find_indented_lines(region: Region) -> list[int]:
    if region.kind != Kind.PARAGRAPH:
        return []
    left, top, _, bottom = np.array([Box.from_points(line.polygon) for line in region.lines]).reshape(-1, 4).T
    is_indented = np.diff(left) > MIN_INDENT_LINE_HEIGHTS * (bottom - top)[1:]
    return (np.flatnonzero(is_indented) + 1).tolist()


def _is_directly_below(region: Region, group: list[Region]) -> bool:
    upper = _compute_bounding_box(group)
    lower = region.box
    width = max(upper.width, lower.width)
    is_aligned = max(upper.right, lower.right) - min(upper.left, lower.left) < MAX_MERGED_WIDTH_RATIO * width
    is_spanned = len(region.lines) > MAX_HEADING_LINES and upper.width > MIN_SPANNING_WIDTH_RATIO * lower.width
    is_adjacent = MIN_MERGE_GAP_WIDTHS * width < lower.top - upper.bottom < MAX_MERGE_GAP_WIDTHS * width
    return is_aligned and is_adjacent and not is_spanned


def _compute_bounding_box(regions: list[Region]) -> Box:
    return Box.from_points(point for region in regions for point in region.polygon)


def _merge_regions(regions: list[Region]) -> Region:
    lines = tuple(line for region in regions for line in region.lines)
    return Region(regions[0].id, Kind.PARAGRAPH, _compute_bounding_box(regions).corners, lines)


def _split_regions(sample: Sample, find_split_lines: Callable[[Region], list[int]]) -> Sample:
    """Split each region of the sequence before the line indices that `find_split_lines` returns."""
    fragments_by_id = {}
    for region in sample.layout.regions:
        split_lines = find_split_lines(region) if region.id in sample.sequence else []
        fragments_by_id[region.id] = _split_region(region, split_lines)
    regions = tuple(fragment for fragments in fragments_by_id.values() for fragment in fragments)
    sequence = tuple(fragment.id for region_id in sample.sequence for fragment in fragments_by_id[region_id])
    articles = {
        fragment.id: article_id
        for region_id, article_id in sample.articles.items()
        for fragment in fragments_by_id.get(region_id, ())
    }
    return replace(sample, layout=replace(sample.layout, regions=regions), sequence=sequence, articles=articles)


def _split_region(region: Region, split_lines: list[int]) -> list[Region]:
    if not split_lines:
        return [region]
    fragments = []
    for index, (start, end) in enumerate(pairwise([0, *split_lines, len(region.lines)])):
        lines = region.lines[start:end]
        fragments.append(
            replace(region, id=f"{region.id}/{index}", polygon=compute_bounding_polygon(lines), lines=lines)
        )
    return fragments
