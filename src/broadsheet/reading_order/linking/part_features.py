"""Collect the article parts of an issue, with features of how each starts and ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.model import Kind, Page, Region
from broadsheet.model.issue import infer_role
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.ngram_model import NgramModel, unwrap_lines
from broadsheet.reading_order.continuity.normalization import compute_normalized_boxes
from broadsheet.reading_order.continuity.text_features import compute_text_end_features, compute_text_start_features
from broadsheet.reading_order.continuity.topic_vectors import compute_topic_vectors
from broadsheet.reading_order.linking.continuation_markers import ContinuationMarker, MarkerKind
from broadsheet.reading_order.linking.part_layout import compute_part_layout_features
from broadsheet.reading_order.linking.part_split import NON_TEXT_KINDS, MarkersByRegion
from broadsheet.reading_order.linking.running_heads import find_running_head_ids

MIN_PROSE_CHARACTERS = 200
PROSE_SAMPLE_CHARACTERS = 300
MIN_PROSE_WORD_FRACTION = 0.55
WORD_PATTERN = re.compile(r"[^\W\d_]{3,}")
MARKER_SEARCH_CHARACTERS = 300
MIN_FULL_LINE_WIDTH_FRACTION = 0.8


@dataclass(frozen=True)
class ArticlePart:
    """The part of an article that is on one page. `text` excludes the headline and the markers."""

    first_region_id: str
    page_index: int
    headline: str
    text: str
    markers: dict[MarkerKind, ContinuationMarker]


class PartFeatures:
    """The article `parts` of an issue, in page order. `features` and all other arrays have one row per part."""

    def __init__(self, pages: Sequence[Page], markers_by_page: Sequence[MarkersByRegion]) -> None:
        self.parts: list[ArticlePart] = []
        features_by_page = []
        for page_index, (page, markers_by_region) in enumerate(zip(pages, markers_by_page, strict=True)):
            articles = [regions for regions in page.ordered_parts if regions and infer_role(regions, page) == "article"]
            if not articles:
                continue
            boxes = compute_normalized_boxes(page)
            running_head_ids = find_running_head_ids(page, boxes)
            text_regions_by_part = [_select_text_regions(regions, running_head_ids, boxes) for regions in articles]
            for regions, text_regions in zip(articles, text_regions_by_part, strict=True):
                self.parts.append(_build_article_part(regions, text_regions, page_index, markers_by_region))
            features_by_page.append(compute_part_layout_features(page, text_regions_by_part))

        texts = [part.text for part in self.parts]
        self.features = _concatenate_features(features_by_page)
        self.features |= compute_text_start_features(texts) | compute_text_end_features(texts)
        self.features["is_prose"] = np.array(list(map(_is_prose, texts)))
        # Both are false for a part with no text.
        self.ends_mid_sentence: Array = self.features["closed"] == 0
        self.starts_lowercase: Array = self.features["lower_word"] == 1
        self.page_indices = np.array([part.page_index for part in self.parts], int)
        unwrapped_texts = list(map(unwrap_lines, texts))
        self.ngram_model = NgramModel(unwrapped_texts)
        self.topic_vectors = compute_topic_vectors(unwrapped_texts)

    def has_marker(self, kind: MarkerKind) -> Array:
        return np.array([kind in part.markers for part in self.parts], bool)


def _concatenate_features(features_by_page: Sequence[Features]) -> Features:
    if not features_by_page:
        return {}
    return {name: np.concatenate([features[name] for features in features_by_page]) for name in features_by_page[0]}


def _is_prose(text: str) -> bool:
    """Lowercase letters and unfinished sentences mean nothing in the noise that OCR makes of a border or a tear."""
    if len(text) <= MIN_PROSE_CHARACTERS:
        return False
    sample = text[:PROSE_SAMPLE_CHARACTERS] + text[-PROSE_SAMPLE_CHARACTERS:]
    return sum(map(len, WORD_PATTERN.findall(sample))) > MIN_PROSE_WORD_FRACTION * len(sample)


def _select_text_regions(regions: list[Region], running_head_ids: set[str], boxes: dict[str, Box]) -> list[Region]:
    """Return a part's titles and body text, without the running heads that were ordered at its start."""
    text_regions = [region for region in regions if region.kind not in NON_TEXT_KINDS] or regions
    while len(text_regions) > 1:
        first, second = text_regions[:2]
        if first.kind == Kind.TITLE or first.id not in running_head_ids:
            break
        is_full_line = boxes[first.id].width > MIN_FULL_LINE_WIDTH_FRACTION * boxes[second.id].width
        if is_full_line and first.text[:1].islower():
            break
        text_regions = text_regions[1:]
    return text_regions


def _build_article_part(
    regions: list[Region], text_regions: list[Region], page_index: int, markers_by_region: MarkersByRegion
) -> ArticlePart:
    markers = {marker.kind: marker for region in regions for marker in markers_by_region.get(region.id, ())}
    body_indices = (index for index, region in enumerate(text_regions) if region.kind != Kind.TITLE)
    body_start = next(body_indices, len(text_regions))
    headline = "\n".join(region.text for region in text_regions[:body_start])
    text = "\n".join(region.text for region in text_regions[body_start:])
    leading_marker = markers.get("continued_from")
    if leading_marker and leading_marker.text in text[:MARKER_SEARCH_CHARACTERS]:
        text_above_marker, _, text = text.partition(leading_marker.text)
        headline += text_above_marker
    for marker in markers.values():
        marker_pattern = rf"{re.escape(marker.text)}\.?"
        headline = re.sub(marker_pattern, "", headline)
        text = re.sub(marker_pattern, "", text)
    return ArticlePart(regions[0].id, page_index, " ".join(headline.split()), text.strip(), markers)
