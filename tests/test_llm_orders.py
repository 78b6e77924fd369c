"""The logic of the orders that use a language model, with a stub comparator."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from factories import make_page, make_region
from llm_helpers import make_zoned_page

from broadsheet.model import Issue, Kind
from broadsheet.outside.llm.comparator import ACCEPTED_PROBABILITY, NO_SUCCESSOR, REJECTED_PROBABILITY, Excerpt
from broadsheet.outside.llm.orderers import order_issue_with_comparator
from broadsheet.outside.llm.pairwise import query_all_pairs
from broadsheet.outside.llm.uncertainty_sampling import query_uncertain_pairs
from broadsheet.pipeline.layout_pipeline import order_page
from broadsheet.reading_order.ordering.registry import LLM_ORDERS

EXCERPTS = [Excerpt((text,), text, text) for text in "abcde"]


class StubComparator:
    """Records its queries, and answers them with functions of the excerpts' texts."""

    def __init__(self, should_swap=lambda *_: False, select_successor=lambda *_: NO_SUCCESSOR):
        self._should_swap = should_swap
        self._select_successor = select_successor
        self.queries = []
        self.contradiction_count = 0

    def should_swap(self, excerpt_a, excerpt_b):
        self.queries.append((excerpt_a, excerpt_b))
        return self._should_swap(excerpt_a.first_paragraph, excerpt_b.first_paragraph)

    def select_successor(self, excerpt, candidates):
        candidate_texts = [candidate.first_paragraph for candidate in candidates]
        self.queries.append((excerpt.last_paragraph, candidate_texts))
        return self._select_successor(excerpt.last_paragraph, candidate_texts)

    def record_contradiction(self):
        self.contradiction_count += 1

    def map_concurrently(self, function, items):
        return list(map(function, items))


def order_pages(order, comparator, *pages):
    locally_ordered_issue = Issue(tuple(order_page(page, order) for page in pages))
    return order_issue_with_comparator(locally_ordered_issue, order, comparator)


def join_region_texts(issue):
    return " ".join(region.text for page in issue.pages for region in page.ordered_regions)


@pytest.fixture
def mixed_pages():
    """A page with zones and a picture, a page with only zones, and an empty page."""
    page = make_zoned_page(*"abcd")
    picture = make_region("picture", (600, 0, 900, 300), kind=Kind.PICTURE)
    return [
        replace(page, regions=(*page.regions, picture)),
        make_zoned_page(*"wxyz", page_number=2),
        make_page(number=3),
    ]


def test_zones_are_compared_by_first_and_last_paragraph_and_move_as_units():
    comparator = StubComparator(should_swap=lambda text_a, text_b: text_b < text_a)
    issue = order_pages("zones-llm", comparator, make_zoned_page("c", "a", "b"))
    assert join_region_texts(issue) == "a0 a1 a2 b0 b1 b2 c0 c1 c2"
    actual_queries = [
        (excerpt_a.first_paragraph, excerpt_a.last_paragraph, excerpt_b.first_paragraph)
        for excerpt_a, excerpt_b in comparator.queries
    ]
    assert actual_queries == [("c0", "c2", "a0"), ("c0", "c2", "b0"), ("a0", "a2", "b0")]


def test_cyclic_answers_keep_local_order():
    comparator = StubComparator(should_swap=lambda text_a, text_b: (text_a, text_b) == ("a0", "c0"))
    issue = order_pages("zones-llm", comparator, make_zoned_page("a", "b", "c"))
    assert join_region_texts(issue) == "a0 a1 a2 b0 b1 b2 c0 c1 c2"
    assert comparator.contradiction_count == 1


def test_zones_are_linked_across_pages():
    def select_successor(text, candidates):
        return 0 if "a2" in text and "y0" in candidates[0] else NO_SUCCESSOR

    pages = make_zoned_page("a", "b"), make_zoned_page("x", "y", page_number=2)
    [link] = order_pages("zones-llm", StubComparator(select_successor=select_successor), *pages).links
    assert (link.source, link.target) == ("r1_00", "r2_10")
    assert "language model" in link.evidence


def test_two_successors_of_one_excerpt_are_both_discarded():
    comparator = StubComparator(select_successor=lambda *_: 0)
    sources = np.array([0, 0, 3])
    targets = np.array([1, 2, 4])
    actual = query_all_pairs(comparator, EXCERPTS, sources, targets, np.array([0.7, 0.2, 0.1]))
    assert actual.tolist() == [0.7, 0.2, ACCEPTED_PROBABILITY]
    assert comparator.contradiction_count == 2


def test_llm_order_sorts_by_text_only():
    comparator = StubComparator(should_swap=lambda text_a, text_b: text_b > text_a)
    assert join_region_texts(order_pages("llm", comparator, make_zoned_page("a", "b"))) == "b2 b1 b0 a2 a1 a0"


def test_only_uncertain_pairs_are_queried_and_one_answer_resolves_competing_pairs():
    successors = {"a": "d", "b": "c"}
    comparator = StubComparator(select_successor=lambda text, candidates: candidates.index(successors[text]))
    sources = np.array([0, 0, 1, 1, 3])
    targets = np.array([2, 3, 2, 3, 4])
    actual = query_uncertain_pairs(comparator, EXCERPTS, sources, targets, np.array([0.9, 0.9, 0.9, 0.9, 0.99]))
    assert comparator.queries == [("a", ["c", "d"])]
    assert actual.tolist() == [REJECTED_PROBABILITY, ACCEPTED_PROBABILITY, 0.9, REJECTED_PROBABILITY, 0.99]


def test_transitive_predecessor_is_not_offered_as_successor():
    comparator = StubComparator()
    sources = np.array([0, 1, 2, 2])
    targets = np.array([1, 2, 0, 3])
    query_uncertain_pairs(comparator, EXCERPTS, sources, targets, np.array([0.99, 0.99, 0.5, 0.5]))
    assert comparator.queries == [("c", ["d"])]


@pytest.mark.parametrize("order", LLM_ORDERS)
def test_random_answers_preserve_every_region(order, mixed_pages):
    rng = Random(0)
    comparator = StubComparator(
        should_swap=lambda *_: rng.random() < 0.5,
        select_successor=lambda _, candidates: rng.randrange(NO_SUCCESSOR, len(candidates)),
    )
    expected_ids = sorted(region.id for page in mixed_pages for region in page.regions)
    for _ in range(5):
        issue = order_pages(order, comparator, *mixed_pages)
        assert sorted(region.id for item in issue.items for region in item.regions) == expected_ids


@pytest.mark.parametrize("order", LLM_ORDERS)
def test_missing_answers_keep_local_order(order, mixed_pages):
    comparator = StubComparator(should_swap=lambda *_: None, select_successor=lambda *_: None)
    actual_parts = [page.parts for page in order_pages(order, comparator, *mixed_pages).pages]
    assert actual_parts == [order_page(page, LLM_ORDERS[order]).parts for page in mixed_pages]
