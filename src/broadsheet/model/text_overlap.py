"""Tell by their text whether two readings are of the same print."""

import re
from collections.abc import Iterable
from itertools import pairwise

from broadsheet.model.page import Page
from broadsheet.model.region import Region

WORD_PATTERN = re.compile(r"\w+")
MIN_PAGE_BIGRAMS = 8
"""A page with fewer pairs of words cannot be told by its text."""
MIN_SHARED_BIGRAM_FRACTION = 0.4
MIN_REGION_BIGRAM_FRACTION = 0.2
MIN_MATCHED_TEXT_FRACTION = 0.8

type Bigram = tuple[str, str]


def list_words(regions: Iterable[Region]) -> list[str]:
    return [word for region in regions for word in WORD_PATTERN.findall(region.text.casefold())]


def is_same_text(first_page: Page, second_page: Page) -> bool:
    """Whether each page holds most of the other's pairs of words, and some of those of nearly every region.

    Pages of one newspaper share most single words. Pages with standing advertisements also share whole regions, but
    not the rest.
    """
    first_regions, second_regions = map(_list_region_bigrams, (first_page, second_page))
    return _is_contained(first_regions, second_regions) and _is_contained(second_regions, first_regions)


def _list_region_bigrams(page: Page) -> list[set[Bigram]]:
    return [set(pairwise(list_words([region]))) for region in page.regions]


def _is_contained(regions: list[set[Bigram]], other_regions: list[set[Bigram]]) -> bool:
    other_bigrams = set[Bigram]().union(*other_regions)
    counts = [(len(bigrams & other_bigrams), len(bigrams)) for bigrams in regions]
    total_count = sum(count for _, count in counts)
    shared_count = sum(shared for shared, _ in counts)
    matched_count = sum(count for shared, count in counts if shared >= MIN_REGION_BIGRAM_FRACTION * count)
    return (
        total_count >= MIN_PAGE_BIGRAMS
        and shared_count >= MIN_SHARED_BIGRAM_FRACTION * total_count
        and matched_count >= MIN_MATCHED_TEXT_FRACTION * total_count
    )
