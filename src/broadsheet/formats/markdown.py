"""Write an issue as Markdown: its articles, then a section for the items of each other role."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath

from broadsheet.model import Article, Issue, Kind
from broadsheet.model.reflow import reflow_text

SECTION_HEADINGS_BY_ROLE = {
    "advertisement": "Advertisements",
    "picture": "Captions",
    "masthead": "Mastheads",
    "furniture": "Running heads and page numbers",
}
MARKUP_PATTERN = re.compile(r"[\\`*_\[\]<>#|~$]|&(?=#?\w+;)|^[-+=:]", re.MULTILINE)
LIST_NUMBER_PATTERN = re.compile(r"^\d+(?=[.)](?: |$))", re.MULTILINE)


def write_markdown(issue: Issue) -> bytes:
    blocks = [f"# {_escape_heading(_format_title(issue))}"]
    for article in issue.articles:
        blocks += _format_article(article)
    for role, heading in SECTION_HEADINGS_BY_ROLE.items():
        blocks += _format_section(heading, [item for item in issue.items if item.role == role])
    return ("\n\n".join(blocks) + "\n").encode(errors="replace")


def _format_title(issue: Issue) -> str:
    title = ", ".join(issue.metadata[key] for key in ("title", "date", "edition") if key in issue.metadata)
    if title or not issue.pages:
        return title
    source = issue.pages[0].source
    return PurePosixPath(source.issue or source.name).name


def _format_article(article: Article) -> Iterator[str]:
    """Yield the article's Markdown blocks, or none if it has no text."""
    if not any(region.text.strip() for region in article.regions):
        return
    yield f"## {_escape_markdown(article.headline) or '[No headline]'}"
    yield f"*{_format_page_numbers(article)}*"
    if article.byline:
        yield f"**{_escape_markdown(article.byline)}**"
    for is_title, regions in groupby(article.body, lambda region: region.kind == Kind.TITLE):
        if text := reflow_text(regions):
            yield f"### {_escape_heading(text)}" if is_title else _escape_markdown(text)
    for caption in article.captions:
        yield f"> {_escape_markdown(caption)}"


def _format_section(heading: str, items: list[Article]) -> list[str]:
    """Return the Markdown blocks for the items that have text, grouped under their page numbers."""
    blocks = []
    previous_page_numbers = None
    for item in items:
        text = reflow_text(item.regions)
        if not text:
            continue
        page_numbers = _format_page_numbers(item)
        if page_numbers != previous_page_numbers:
            blocks.append(f"*{page_numbers}*")
            previous_page_numbers = page_numbers
        blocks.append(_escape_markdown(text))
    return ["---", f"## {heading}", *blocks] if blocks else []


def _format_page_numbers(item: Article) -> str:
    noun = "Pages" if len(item.pages) > 1 else "Page"
    return f"{noun} {', '.join(map(str, item.pages))}"


def _escape_heading(text: str) -> str:
    return _escape_markdown(" ".join(text.split()))


def _escape_markdown(text: str) -> str:
    """Add backslashes so that printed text is not interpreted as markup."""
    escaped = MARKUP_PATTERN.sub(r"\\\g<0>", text)
    return LIST_NUMBER_PATTERN.sub(r"\g<0>\\", escaped)
