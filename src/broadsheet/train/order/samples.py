"""Training samples for ordering: a page with its ground-truth regions, or with the regions detected on its scan."""

from dataclasses import dataclass, replace

from broadsheet.evaluation.ground_truth import AnnotatedPage
from broadsheet.geometry import Box
from broadsheet.model import NON_ARTICLE_KINDS, Direction, Page, Region
from broadsheet.pipeline.scan_features import find_containing_boxes
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.normalization import compute_normalized_boxes, normalize_layout
from broadsheet.reading_order.linking.running_heads import find_running_head_ids

MIN_REGION_COVERAGE = 0.3
HORIZONTAL_SORT_DIVISOR = 20
"""Within one ground-truth region, detected regions are sorted by their top, plus their left divided by this."""


@dataclass(frozen=True)
class Sample:
    """A normalized layout with its labels.

    `sequence` lists the region ids of the running text in reading order. The ground truth says nothing about
    `unlabeled_ids`; every other region follows none. `articles` maps region ids to article ids, and is empty if the
    page's articles are not labeled. `has_visible_boundaries` is false once augmentation has removed the separators
    that show where those articles start.
    """

    layout: Layout
    direction: Direction
    sequence: tuple[str, ...]
    articles: dict[str, str]
    unlabeled_ids: frozenset[str]
    weight: float = 1.0
    has_visible_boundaries: bool = True


def build_ground_truth_sample(annotated_page: AnnotatedPage, page: Page) -> Sample:
    """Return the sample of `page`, which has the regions of `annotated_page` and perhaps features from its scan."""
    annotations = annotated_page.text_regions
    articles = {annotation.region.id: annotation.article for annotation in annotations if annotation.article}
    unassigned = [
        annotation
        for annotation in annotations
        if not annotation.article and annotation.region.kind not in NON_ARTICLE_KINDS
    ]
    running_text = [annotation for annotation in annotations if annotation.article] or unassigned
    sequence = tuple(annotation.region.id for annotation in running_text if annotation.is_ordered)
    unordered_ids = frozenset(annotation.region.id for annotation in unassigned if not annotation.is_ordered)
    running_head_ids = find_running_head_ids(page, compute_normalized_boxes(page))
    return Sample(normalize_layout(page), page.direction, sequence, articles, unordered_ids - running_head_ids)


def build_detected_sample(ground_truth_sample: Sample, ground_truth_page: Page, detected_page: Page) -> Sample:
    """Return a sample in which each detected region has the labels of the ground-truth region that contains it."""
    regions = _copy_ground_truth_text(detected_page.regions, ground_truth_page)
    container_ids = _find_container_ids(regions, ground_truth_page)
    layout = normalize_layout(replace(detected_page, regions=regions))
    ranks = {region_id: rank for rank, region_id in enumerate(ground_truth_sample.sequence)}
    direction_sign = -1 if ground_truth_page.direction == "rtl" else 1

    def compute_sort_key(region: Region) -> tuple[int, float]:
        position = region.box.top + direction_sign * region.box.left / HORIZONTAL_SORT_DIVISOR
        return ranks[container_ids[region.id]], position

    def is_unlabeled(region: Region) -> bool:
        if region.id in container_ids:
            return container_ids[region.id] in ground_truth_sample.unlabeled_ids
        return region.kind not in NON_ARTICLE_KINDS

    running_text = [region for region in layout.regions if container_ids.get(region.id) in ranks]
    articles = {
        region_id: ground_truth_sample.articles[container_id]
        for region_id, container_id in container_ids.items()
        if container_id in ground_truth_sample.articles
    }
    return Sample(
        layout=layout,
        direction=ground_truth_page.direction,
        sequence=tuple(region.id for region in sorted(running_text, key=compute_sort_key)),
        articles=articles,
        unlabeled_ids=frozenset(region.id for region in regions if is_unlabeled(region)),
        weight=ground_truth_sample.weight,
    )


def _find_container_ids(regions: tuple[Region, ...], ground_truth_page: Page) -> dict[str, str]:
    """Map the id of each of `regions` that lies in a ground-truth region to the id of that region."""
    containers = ground_truth_page.regions
    container_boxes = [container.box for container in containers]
    indices = find_containing_boxes([region.box for region in regions], container_boxes, MIN_REGION_COVERAGE).tolist()
    return {region.id: containers[index].id for region, index in zip(regions, indices, strict=True) if index >= 0}


def _copy_ground_truth_text(regions: tuple[Region, ...], ground_truth_page: Page) -> tuple[Region, ...]:
    """Give unrecognized lines the text of the ground-truth lines at their position, and drop regions that get none.

    A scan is not recognized if its ground truth has text.
    """
    if any(region.text.strip() for region in regions):
        return regions
    ground_truth_lines = [line for region in ground_truth_page.regions for line in region.lines]
    ground_truth_boxes = [Box.from_points(line.polygon) for line in ground_truth_lines]
    detected_boxes = [Box.from_points(line.polygon) for region in regions for line in region.lines]
    indices = find_containing_boxes(detected_boxes, ground_truth_boxes).tolist()
    texts = (ground_truth_lines[index].text if index >= 0 else "" for index in indices)
    regions_with_text = []
    for region in regions:
        lines = tuple(replace(line, text=next(texts)) for line in region.lines)
        region_with_text = replace(region, lines=lines)
        if region_with_text.text.strip() or not lines:
            regions_with_text.append(region_with_text)
    return tuple(regions_with_text)
