"""Two readings are of the same page only if nearly all of their text agrees."""

from random import Random

import pytest
from review_helpers import make_imported_page, make_imported_region

from broadsheet.model.text_overlap import is_same_text

VOCABULARY = [f"word{index}" for index in range(300)]


def make_paragraphs(seed, count=10):
    return [Random(f"{seed} {index}").choices(VOCABULARY, k=60) for index in range(count)]


def make_page(paragraphs):
    return make_imported_page([make_imported_region(f"r{i}", 0, " ".join(words)) for i, words in enumerate(paragraphs)])


def test_worn_rescan_in_another_order_is_the_same_text():
    rng = Random(0)
    worn = [[word if rng.random() > 0.25 else "junk" for word in words] for words in make_paragraphs(1)]
    assert is_same_text(make_page(make_paragraphs(1)), make_page(worn[::-1]))


@pytest.mark.parametrize(
    "other_paragraphs",
    [[], make_paragraphs(2), make_paragraphs(1, 3), [*make_paragraphs(1, 7), *make_paragraphs(2, 3)]],
    ids=["blank", "same_vocabulary", "clipping", "standing_advertisements"],
)
def test_other_page_is_not_the_same_text(other_paragraphs):
    page, other_page = make_page(make_paragraphs(1)), make_page(other_paragraphs)
    assert not is_same_text(page, other_page)
    assert not is_same_text(other_page, page)


def test_blank_pages_cannot_be_told_by_their_text():
    assert not is_same_text(make_page([]), make_page([]))
