"""Continuation markers, and the linking of articles across pages."""

from dataclasses import replace

import numpy as np
import pytest
from factories import make_column_region, make_page, make_region

from broadsheet.errors import InputError
from broadsheet.geometry import IDENTITY, make_rotation_matrix, make_translation_matrix, transform_points
from broadsheet.model import Issue, Kind
from broadsheet.model.transform import PageTransform
from broadsheet.reading_order.linking.continuation_markers import load_marker_matcher
from broadsheet.reading_order.linking.linker import link_issue

PAGE_SIZE = (3200, 4000)
ARTICLE_ROW_COUNT = 40
TITLE_ROW_COUNT = 3


def make_article(region_id, column_index, headline="", start="The day", end="came to an end.", row=0):
    """Return the regions of an article. The id of its title, if it has a `headline`, is `region_id` plus "H"."""
    if not headline:
        return [make_column_region(region_id, column_index, row, ARTICLE_ROW_COUNT, start, end)]
    title = make_column_region(f"{region_id}H", column_index, row, 1, headline, kind=Kind.TITLE)
    line_count = ARTICLE_ROW_COUNT - TITLE_ROW_COUNT
    return [title, make_column_region(region_id, column_index, row + TITLE_ROW_COUNT, line_count, start, end)]


def make_marker(region_id, column_index, row, text):
    return make_column_region(region_id, column_index, row, 1, end=text + ".")


def make_issue(*parts_by_page):
    pages = (make_page(*parts, number=number) for number, parts in enumerate(parts_by_page, 1))
    return Issue(tuple(replace(page, size=PAGE_SIZE) for page in pages))


def link_pages(*parts_by_page, jump_notes=None):
    """Return the linked issue, after asserting that linking is idempotent and keeps each region in one item."""
    issue = make_issue(*parts_by_page)
    linked_issue = link_issue(issue, jump_notes)
    assert link_issue(linked_issue, jump_notes) == linked_issue
    expected_ids = sorted(region.id for page in issue.pages for region in page.regions)
    assert sorted(region.id for item in linked_issue.items for region in item.regions) == expected_ids
    return linked_issue


def list_multipage_articles(issue):
    return [[region.id for region in article.regions] for article in issue.articles if len(article.pages) > 1]


@pytest.mark.parametrize(
    ("line", "expected_kind", "expected_page_number"),
    [
        ("(Շար.ը Բ. էջ)", "continued_on", 2),
        ("(շար. տես Գ. էջ 5րդ սիւնակ)", "continued_on", 3),
        ("վերջին տողը։ (շար. էջ 4)", "continued_on", 4),
        ("(Ծարունակութիւնը՝ էջ 8)", "continued_on", 8),
        ("(Շար. Ա. էջէն)", "continued_from", 1),
        ("(Մնացեալը յաջորդ թիւով)", "next_issue", None),
        ("Contlnued on Page Four", "continued_on", 4),
        ("(Continued from page 1.)", "continued_from", 1),
        ("(TO BE CONTINUED.)", "next_issue", None),
        ("(Lire la suite en 3e page)", "continued_on", 3),
        ("[A suivre.) EMILE ZOLA", "next_issue", None),
        ("(Fortſetzung auf Seite 2.)", "continued_on", 2),
        ("(Fortsetzung folgt.)", "next_issue", None),
    ],
)
def test_matcher_parses_markers_despite_ocr_errors(line, expected_kind, expected_page_number):
    marker = load_marker_matcher(None).find_marker(line)
    assert marker.kind == expected_kind
    assert marker.page_number == expected_page_number


@pytest.mark.parametrize("line", ["continued on his way", "he tore out page 4", "սակին մէջ։", "(a suit)", "", "(4)"])
def test_matcher_rejects_running_text(line):
    assert load_marker_matcher(None).find_marker(line) is None


def test_hyphenated_word_links_to_next_page():
    first_page = [make_article("a", 0, "FIRST"), make_article("b", 1, "SECOND", end="and the engines ar-")]
    second_page = [make_article("c", 0, start="rived too late"), make_article("d", 1, "THIRD")]
    issue = link_pages(first_page, second_page)
    assert list_multipage_articles(issue) == [["bH", "b", "c"]]
    assert issue.links[0].evidence == "split word"
    assert "engines arrived too late" in issue.articles[1].text


def test_marker_links_to_page_that_it_names():
    def make_continuation_page(region_id, other_headline):
        marker = make_marker(f"{region_id}n", 1, 0, "(Continued from page 1)")
        return [make_article(f"{region_id}x", 0, other_headline), [marker, *make_article(region_id, 1, row=1)]]

    first_page = [
        [*make_article("a", 0, "FLOOD"), make_marker("an", 0, 40, "(Continued on page 3)")],
        [*make_article("b", 1, "STRIKE"), make_marker("bn", 1, 40, "(Continued on page 2)")],
    ]
    issue = link_pages(first_page, make_continuation_page("c", "OTHER NEWS"), make_continuation_page("d", "SHIPPING"))
    assert list_multipage_articles(issue) == [["aH", "a", "an", "dn", "d"], ["bH", "b", "bn", "cn", "c"]]
    assert "(Continued on page 3)" in issue.links[0].evidence


def test_repeated_headline_disambiguates_two_continuations():
    first_page = [
        [*make_article("a", 0, "FLOOD IN THE VALLEY"), make_marker("an", 0, 40, "(Continued on page 2)")],
        [*make_article("b", 1, "STRIKE AT THE DOCKS"), make_marker("bn", 1, 40, "(Continued on page 2)")],
    ]
    second_page = [make_article("c", 0, "Strike at tho Docks"), make_article("d", 1, "FLOOD IN THE VALLEY")]
    issue = link_pages(first_page, second_page)
    actual = [(region_ids[0], region_ids[-1]) for region_ids in list_multipage_articles(issue)]
    assert actual == [("aH", "d"), ("bH", "c")]
    assert "repeated headline" in issue.links[0].evidence


def make_isolated_marker_pages():
    """The marker of article "a" was ordered at the start of the article below it."""
    first_page = [
        make_article("a", 0, "FLOOD", end="the river rose"),
        [make_marker("n", 0, 40, "(Continued on page 2)"), *make_article("z", 0, row=43)],
    ]
    return first_page, [make_article("x", 0, "OTHER"), make_article("c", 1, start="and the water")]


def make_running_head_pages():
    """The running head of the second page was ordered at the start of the continuation of article "b"."""
    first_page = [make_article("a", 0, "FIRST"), make_article("b", 1, "SECOND", end="and the engines ar-")]
    running_head = make_region("h", (0, 0, 400, 42), "The Courier.")
    continuation = make_article("c", 0, start="rived too late", row=2)
    return first_page, [[running_head, *continuation], make_article("d", 1, "THIRD", row=2)]


def test_isolated_marker_is_attached_to_article_above_it():
    assert list_multipage_articles(link_pages(*make_isolated_marker_pages())) == [["aH", "a", "n", "c"]]


def test_running_head_at_start_of_part_does_not_hide_continuation():
    issue = link_pages(*make_running_head_pages())
    assert list_multipage_articles(issue) == [["bH", "b", "h", "c"]]
    assert issue.links[0].evidence == "split word"


def rotate_page(page, orientation):
    """Return the page as a scan that a clockwise rotation by `orientation` degrees would make upright."""
    rotation = make_rotation_matrix(-orientation)
    corners = np.rint(transform_points(rotation, [(0, 0), page.size]))
    matrix = make_translation_matrix(*-corners.min(axis=0)) @ rotation
    size = tuple(np.ptp(corners, axis=0).astype(int).tolist())
    return replace(PageTransform.from_matrix(matrix, size).transform_page(page), orientation=orientation)


@pytest.mark.parametrize("make_pages", [make_isolated_marker_pages, make_running_head_pages])
@pytest.mark.parametrize("to_normalized", [None, IDENTITY], ids=["estimated_frame", "stored_frame"])
@pytest.mark.parametrize("orientation", [90, 180, 270])
def test_rotated_pages_link_like_upright_pages(make_pages, to_normalized, orientation):
    upright_pages = tuple(replace(page, to_normalized=to_normalized) for page in make_issue(*make_pages()).pages)
    expected = link_issue(Issue(upright_pages))
    actual = link_issue(Issue(tuple(rotate_page(page, orientation) for page in upright_pages)))
    assert expected.links
    assert actual.links == expected.links
    assert [page.parts for page in actual.pages] == [page.parts for page in expected.pages]


@pytest.mark.parametrize("orientation", [0, 90, 180, 270])
def test_only_a_title_near_the_upright_top_is_a_masthead(orientation):
    tops = [("high", 100), ("low", 1500)]
    titles = [[make_region(name, (0, top, 400, top + 40), "TITLE", kind=Kind.TITLE)] for name, top in tops]
    page = rotate_page(replace(make_issue(titles).pages[0], size=(1000, 2000)), orientation)
    assert [item.role for item in Issue((page,)).items] == ["masthead", "article"]


def test_next_issue_marker_prevents_link():
    serial = [*make_article("b", 1, "SERIAL", end="and he"), make_marker("n", 1, 40, "(To be continued)")]
    first_page = [make_article("a", 0, "FIRST"), serial]
    second_page = [make_article("c", 0, start="went on"), make_article("d", 1, "THIRD")]
    assert not link_pages(first_page, second_page).links


def test_repeated_headline_alone_creates_no_link():
    assert not link_pages([make_article("a", 0, "LOCAL NEWS")], [make_article("b", 0, "LOCAL NEWS")]).links


def test_linking_accepts_empty_pages_and_regions_without_lines():
    article_without_lines = [replace(region, lines=()) for region in make_article("a", 0, "FIRST")]
    assert not link_pages([], [article_without_lines], []).links


def test_jump_notes_file_adds_marker_phrases(tmp_path):
    pages = (
        [[*make_article("a", 0, "INONDAZIONE"), make_marker("n", 0, 40, "(Prosegue alla facciata terza)")]],
        [make_article("x", 0, "ALTRO")],
        [make_article("y", 0, "SPORT"), make_article("c", 1, start="Ma poi")],
    )
    jump_notes = tmp_path / "notes.toml"
    jump_notes.write_text('[it]\ncontinued_on = ["prosegue alla facciata"]\npages = [[], [], ["terza"]]', "utf-8-sig")
    assert not link_pages(*pages).links
    assert list_multipage_articles(link_pages(*pages, jump_notes=jump_notes)) == [["aH", "a", "n", "c"]]


def test_jump_notes_file_with_unknown_key_is_rejected(tmp_path):
    jump_notes = tmp_path / "notes.toml"
    jump_notes.write_text('[it]\ncontinues = ["segue"]')
    with pytest.raises(InputError, match=r"notes\.toml: .*unknown field `continues`"):
        load_marker_matcher(jump_notes)


def test_page_header_labeled_as_paragraph_is_not_link_target():
    first_page = [
        make_article("a", 0, "FIRE"),
        make_article("b", 1, "FAIR"),
        make_article("c", 2, "GALE", end="and the engines ar-"),
    ]
    header = make_region("h", (0, 0, 4100, 42), "the Courier of the third of May, price one penny, " * 5)
    articles = [make_article(region_id, index, region_id.upper(), row=4) for index, region_id in enumerate("defg")]
    assert list_multipage_articles(link_pages(first_page, [[header], *articles])) == []
