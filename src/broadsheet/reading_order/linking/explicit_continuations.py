"""Score the continuations that a newspaper marks, with a marker at either end or with a repeated headline.

No corpus has enough of them to learn from, so the weights are set by hand.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz import fuzz, process

from broadsheet.geometry import Array
from broadsheet.model import Kind, Page
from broadsheet.reading_order.continuity.features import UNKNOWN
from broadsheet.reading_order.continuity.topic_vectors import compute_cosine_similarities
from broadsheet.reading_order.linking.continuation_markers import MarkerKind
from broadsheet.reading_order.linking.part_features import PartFeatures

MAX_DISTANCE_PAGES = 48
"""A limit is needed because a bound volume may be taken for one issue."""
MIN_HEADLINE_SIMILARITY_PERCENT = 80
MIN_HEADLINE_CHARACTERS = 8
MIN_HEADLINE_LENGTH_RATIO = 0.8
MAX_HEADLINE_MATCHES = 3
MAX_TOPIC_SIMILARITY = 0.25
PAGE_NUMBER_PATTERN = re.compile(r"\D{0,8}(\d{1,2})\D{0,4}")
INFERRED_PAGE_NUMBER_WEIGHT = 0.4
"""Pages are often missing from an issue, and then only a printed number identifies a page."""
SAME_PAGE_SCORE = 1
OTHER_PAGE_SCORE = -2.5
MISSING_PAGE_SCORE = -0.5


class ExplicitContinuations:
    """Proposes and scores pairs of a source part and the target part that continues it, as indices of parts."""

    def __init__(self, part_features: PartFeatures, pages: Sequence[Page]) -> None:
        self._part_features = part_features
        self._parts = part_features.parts
        printed_numbers = [_find_printed_page_number(page) for page in pages]
        positions = [page.source.number for page in pages]
        numberings = list(zip(printed_numbers, positions, strict=True))
        self._page_numbers = [printed or position for printed, position in numberings]
        is_complete = any(printed_numbers) and all(printed in (None, position) for printed, position in numberings)
        self._page_number_weights = [
            1.0 if printed or is_complete else INFERRED_PAGE_NUMBER_WEIGHT for printed in printed_numbers
        ]
        self._repeated_headline_pairs = set(self._find_repeated_headlines())

    def find_candidates(self) -> tuple[Array, Array]:
        """Return the sources and the targets of the pairs that have a marker or a repeated headline."""
        pairs = set(self._repeated_headline_pairs)
        for source in np.flatnonzero(self._part_features.has_marker("continued_on")).tolist():
            pairs |= {(source, target) for target in self._list_parts_on_nearby_pages(source)}
        for target in np.flatnonzero(self._part_features.has_marker("continued_from")).tolist():
            pairs |= {(source, target) for source in self._list_parts_on_nearby_pages(target)}
        candidates = [pair for pair in sorted(pairs) if "next_issue" not in self._parts[pair[0]].markers]
        sources, targets = np.array(candidates, int).reshape(-1, 2).T
        return sources, targets

    def compute_log_odds(self, sources: Array, targets: Array) -> Array:
        part_features = self._part_features
        features = part_features.features
        pairs = list(zip(sources.tolist(), targets.tolist(), strict=True))
        source_has_marker = part_features.has_marker("continued_on")[sources]
        target_has_marker = part_features.has_marker("continued_from")[targets]
        repeats_headline = np.array([pair in self._repeated_headline_pairs for pair in pairs], bool)
        forward_scores = np.array([self._score_reference(source, "continued_on", target) for source, target in pairs])
        back_scores = np.array([self._score_reference(target, "continued_from", source) for source, target in pairs])
        goes_backward = part_features.page_indices[targets] < part_features.page_indices[sources]
        target_has_headline = features["has_title"][targets] | features["has_display_type"][targets]
        starts_lowercase = part_features.starts_lowercase[targets]
        continues_sentence = part_features.ends_mid_sentence[sources] & starts_lowercase
        ngram_scores = part_features.ngram_model.score_joins(sources, targets)
        similarities = compute_cosine_similarities(part_features.topic_vectors, sources, targets)
        weighted_terms = [
            (-6.0, 1),
            (3.0, source_has_marker),
            (3.0, target_has_marker),
            (4.0, repeats_headline),
            (1.0, repeats_headline & (source_has_marker | target_has_marker)),
            (1.5, forward_scores + back_scores),
            (1.2, source_has_marker & ~target_has_headline & ~target_has_marker & features["is_prose"][targets]),
            (-2.0, target_has_headline & ~target_has_marker & ~repeats_headline),
            (-4.0, goes_backward & (forward_scores <= 0) & (back_scores <= 0)),
            (2.0, continues_sentence),
            (-2.0, (features["closed"][sources] == 1) & starts_lowercase),
            (-2.0, features["has_signature"][sources] & ~source_has_marker),
            (0.25, np.where(continues_sentence & (ngram_scores != UNKNOWN), ngram_scores, 0)),
            (6.0, np.where(similarities != UNKNOWN, similarities.clip(0, MAX_TOPIC_SIMILARITY), 0)),
        ]
        return sum((weight * np.asarray(term) for weight, term in weighted_terms), np.zeros(len(sources)))

    def list_evidence(self, source: int, target: int) -> list[str]:
        """Return the phrases for `Link.evidence`, which are stored in results."""
        markers = self._parts[source].markers.get("continued_on"), self._parts[target].markers.get("continued_from")
        evidence = [f"note: {marker.text}" for marker in markers if marker]
        if (source, target) in self._repeated_headline_pairs:
            evidence.append("repeated headline")
        return evidence

    def _score_reference(self, part_index: int, kind: MarkerKind, other_part_index: int) -> float:
        """Return a score above 0 if the part's marker names the other part's page, and below 0 if another page."""
        marker = self._parts[part_index].markers.get(kind)
        if not marker or not marker.page_number:
            return 0
        page_index = self._parts[other_part_index].page_index
        weight = self._page_number_weights[page_index]
        if marker.page_number == self._page_numbers[page_index]:
            return weight * SAME_PAGE_SCORE
        if marker.page_number in self._page_numbers:
            return weight * OTHER_PAGE_SCORE
        return weight * MISSING_PAGE_SCORE

    def _list_parts_on_nearby_pages(self, part_index: int) -> list[int]:
        page_index = self._parts[part_index].page_index
        bounds = [page_index - MAX_DISTANCE_PAGES, page_index, page_index + 1, page_index + MAX_DISTANCE_PAGES]
        window_start, page_start, page_end, window_end = self._part_features.page_indices.searchsorted(bounds).tolist()
        return [*range(window_start, page_start), *range(page_end, window_end)]

    def _find_repeated_headlines(self) -> Iterator[tuple[int, int]]:
        headlines = ["".join(filter(str.isalnum, part.headline.casefold())) for part in self._parts]
        for target, headline in enumerate(headlines):
            if len(headline) < MIN_HEADLINE_CHARACTERS:
                continue
            earlier_headlines = {
                source: headlines[source]
                for source in self._list_parts_on_nearby_pages(target)
                if source < target and len(headlines[source]) >= MIN_HEADLINE_LENGTH_RATIO * len(headline)
            }
            # The headline of a marked continuation may be only the first words of the article's.
            scorer = fuzz.partial_ratio if "continued_from" in self._parts[target].markers else fuzz.ratio
            matches = process.extract(
                headline,
                earlier_headlines,
                scorer=scorer,
                score_cutoff=MIN_HEADLINE_SIMILARITY_PERCENT,
                limit=MAX_HEADLINE_MATCHES,
            )
            yield from ((source, target) for _, _, source in matches)


def _find_printed_page_number(page: Page) -> int | None:
    """Return the number in the page's page-number regions, unless there are several."""
    texts = (region.text for region in page.regions if region.kind == Kind.PAGE_NUMBER)
    matches = list(filter(None, map(PAGE_NUMBER_PATTERN.fullmatch, texts)))
    return int(matches[0][1]) if len(matches) == 1 else None
