"""Values that several output formats derive from a line, a region or an issue."""

import re

from broadsheet.formats.xml_builder import sanitize_text
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Line, Region, Word

LANGUAGE_TAG_PATTERN = re.compile(r"[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*")
LABEL_TEMPLATES = {"title": "{}", "date": "{}", "issue": "no. {}", "edition": "edition {}"}


def get_line_words(line: Line) -> tuple[Word, ...]:
    """Return the line's non-blank words, or the entire line as one word if they do not spell its text."""
    if " ".join([word.text for word in line.words]).split(" ") == line.text.split():  # fast path
        return line.words
    words = tuple(word for word in line.words if word.text.strip())
    line_characters = "".join(line.text.split())
    word_characters = "".join("".join(word.text.split()) for word in words)
    if not line_characters or word_characters == line_characters:
        return words
    return (Word(line.text, Box.from_points(line.polygon), line.confidence),)


def is_textless_picture(region: Region) -> bool:
    """The formats' picture elements cannot hold text, so a picture with lines is written as a text region."""
    return region.kind == Kind.PICTURE and not region.lines


def get_language_tag(region: Region) -> str | None:
    """Return the region's language if it has the syntax of a BCP 47 tag."""
    return region.language if LANGUAGE_TAG_PATTERN.fullmatch(region.language) else None


def format_issue_label(issue: Issue) -> str:
    """Return a label such as "The Courier, 1901-05-03, edition 2", or the issue's base name without metadata."""
    metadata = issue.metadata
    fields = [template.format(metadata[key]) for key, template in LABEL_TEMPLATES.items() if metadata.get(key)]
    return sanitize_text(", ".join(fields) or get_issue_name(issue).rpartition("/")[2])


def get_issue_name(issue: Issue) -> str:
    """Return the path of the issue's files, relative to the output directory and without a suffix."""
    first_readable_page = next((page for page in issue.pages if not page.is_unreadable), issue.pages[0])
    return first_readable_page.source.issue or first_readable_page.source.name
