"""Write the MODS records that describe an issue and its articles inside a METS file."""

from collections import Counter
from collections.abc import Iterable

from broadsheet.formats.output_fields import get_language_tag
from broadsheet.formats.xml_builder import add_element
from broadsheet.formats.xml_parser import Element
from broadsheet.model import Article, Issue, Region

MODS_NAMESPACE = "http://www.loc.gov/mods/v3"
ISSUE_RECORD_ID = "MODSMD_ISSUE1"
ARTICLE_RECORD_ID_PATTERN = "MODSMD_ARTICLE{}"
"""The field is the article's position in `Issue.articles`, from 1."""


def add_mods_records(root: Element, issue: Issue) -> None:
    """Append a dmdSec for the issue, and one for each article."""
    _describe_issue(_add_record(root, ISSUE_RECORD_ID), issue)
    for number, article in enumerate(issue.articles, 1):
        _describe_article(_add_record(root, ARTICLE_RECORD_ID_PATTERN.format(number)), article)


def _add_record(root: Element, record_id: str) -> Element:
    section = add_element(root, "dmdSec", ID=record_id)
    wrapper = add_element(section, "mdWrap", MIMETYPE="text/xml", MDTYPE="MODS")
    return add_element(add_element(wrapper, "xmlData"), f"{{{MODS_NAMESPACE}}}mods")


def _describe_issue(mods: Element, issue: Issue) -> None:
    if title := issue.metadata.get("title"):
        add_element(add_element(mods, "titleInfo"), "title", title)
    add_element(mods, "genre", "newspaper issue")
    date = issue.metadata.get("date")
    edition = issue.metadata.get("edition")
    if date or edition:
        origin = add_element(mods, "originInfo")
        if date:
            add_element(origin, "dateIssued", date, encoding="w3cdtf", keyDate="yes")
        if edition:
            add_element(origin, "edition", edition)
    if issue_number := issue.metadata.get("issue"):
        detail = add_element(add_element(mods, "part"), "detail", type="issue")
        add_element(detail, "number", issue_number)
    _add_language(mods, (region for page in issue.pages for region in page.regions))


def _describe_article(mods: Element, article: Article) -> None:
    if article.headline:
        add_element(add_element(mods, "titleInfo"), "title", article.headline)
    if article.byline:
        add_element(add_element(mods, "name"), "namePart", article.byline)
    _add_language(mods, article.regions)
    add_element(mods, "identifier", article.id, type="local")


def _add_language(mods: Element, regions: Iterable[Region]) -> None:
    """Append the most frequent language of `regions`, if any has one."""
    tag_counts = Counter(filter(None, map(get_language_tag, regions)))
    for tag, _ in tag_counts.most_common(1):
        add_element(add_element(mods, "language"), "languageTerm", tag, type="code", authority="rfc5646")
