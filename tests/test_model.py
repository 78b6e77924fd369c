"""Test text reflow and the assembly of articles from parts and links."""

import pytest
from factories import make_page, make_region

from broadsheet.model import Issue, Kind, Link
from broadsheet.model.reflow import join_lines, reflow_text


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["the neigh-", "bour"], "the neighbour"),
        (["Zei⸗", "tung"], "Zeitung"),
        (["ժողո -", "վուրդ"], "ժողովուրդ"),
        (["GOVERN-", "MENT"], "GOVERNMENT"),
        (["Anglo-", "Saxon"], "Anglo-Saxon"),
        (["1914-", "18"], "1914-18"),
        (["wait —", "no"], "wait — no"),
        (["学校", "开始"], "学校开始"),
    ],
)
def test_join_lines_resolves_hyphens_and_spaces(lines, expected):
    assert join_lines(lines) == expected


def test_paragraph_continues_across_regions_until_a_sentence_ends():
    texts = ["It rained\nall the after-", "noon and\nall of", "Monday too.", "Then it stopped."]
    regions = [make_region(str(index), text=text, runs_on=index > 0) for index, text in enumerate(texts)]
    assert reflow_text(regions) == "It rained all the afternoon and all of Monday too.\n\nThen it stopped."


def test_articles_follow_links_across_pages_and_exclude_furniture():
    first_page = make_page(
        [make_region("r1_1", text="7", kind=Kind.PAGE_NUMBER)],
        [make_region("r1_2", text="BIG\nNEWS", kind=Kind.TITLE), make_region("r1_3", text="It began.")],
        [make_region("r1_4", text="Aside.")],
    )
    second_page = make_page([make_region("r2_1", text="It ended.")], number=2)
    issue = Issue((first_page, second_page), (Link("r1_2", "r2_1", "a note"),))
    actual = [(article.id, article.headline, article.text) for article in issue.articles]
    assert actual == [("a1_2", "BIG NEWS", "It began.\n\nIt ended."), ("a1_4", "", "Aside.")]
    assert issue.text.startswith("7\n\nBIG NEWS")


def test_link_cycle_yields_one_article_with_every_region():
    page = make_page([make_region("r1", text="One.")], [make_region("r2", text="Two.")])
    (article,) = Issue((page,), (Link("r1", "r2", ""), Link("r2", "r1", ""))).articles
    assert article.text == "One.\n\nTwo."
