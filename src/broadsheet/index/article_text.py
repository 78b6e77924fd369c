"""Extract the text of an article for the index, and map offsets in that text back to the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from broadsheet.formats.output_fields import get_line_words
from broadsheet.geometry import Box
from broadsheet.index.schema import RegionEnd
from broadsheet.index.tokenizer import Span, count_letters
from broadsheet.model import Article, Kind, Region
from broadsheet.model.reflow import reflow_text


class WordLocation(NamedTuple):
    region_id: str
    line_index: int
    box: Box


def extract_words(article: Article) -> list[str]:
    """Return the article's words in index order, with those that a line end splits rejoined."""
    return reflow_text(region for region, _ in _order_regions(article)).split()


def compute_region_ends(article: Article) -> list[RegionEnd]:
    region_ends = []
    offset = 0
    for region, page_number in _order_regions(article):
        offset += count_letters(region.text)
        region_ends.append(RegionEnd(offset, page_number))
    return region_ends


def locate_words(article: Article, spans: Sequence[Span]) -> Iterator[WordLocation]:
    """Yield each printed word that overlaps one of `spans`. A line that has no word boxes counts as one word."""
    word_end = 0
    for region, _ in _order_regions(article):
        for line_index, line in enumerate(region.lines):
            for word in get_line_words(line):
                word_start = word_end
                word_end += count_letters(word.text)
                if any(word_start < span_end and word_end > span_start for span_start, span_end in spans):
                    yield WordLocation(region.id, line_index, word.box)


def _order_regions(article: Article) -> list[tuple[Region, int]]:
    """Return the regions with their page numbers. Captions come last, so that none interrupts a phrase."""
    pairs = zip(article.regions, article.region_pages, strict=True)
    return sorted(pairs, key=lambda pair: pair[0].kind in (Kind.CAPTION, Kind.PICTURE))
