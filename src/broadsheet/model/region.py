"""Define regions, lines and words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from broadsheet.geometry import Box, Polygon


class Kind(StrEnum):
    """The layout class of a region."""

    PARAGRAPH = "paragraph"
    TITLE = "title"
    RUNNING_TITLE = "running-title"
    PAGE_NUMBER = "page-number"
    SIGNATURE = "signature"
    MARGINALIA = "marginalia"
    METADATA = "metadata"
    ADVERTISEMENT = "advertisement"
    PICTURE = "picture"
    CAPTION = "caption"
    TABLE = "table"


FURNITURE_KINDS = frozenset({Kind.RUNNING_TITLE, Kind.PAGE_NUMBER, Kind.MARGINALIA})
"""The kinds of page furniture: text that belongs to the page itself and to no article."""
NON_ARTICLE_KINDS = FURNITURE_KINDS | {Kind.ADVERTISEMENT, Kind.METADATA}
"""The kinds that are excluded from the text flow of articles."""


@dataclass(frozen=True, slots=True)
class Word:
    """A recognized word. `confidence` is from 0 to 1."""

    text: str
    box: Box
    confidence: float


@dataclass(frozen=True, slots=True)
class Line:
    """A line of text, whose `words` are in logical order.

    After recognition, `confidence` is the mean confidence per character. Before it, `confidence` is the layout
    detector's probability that the line is text.
    """

    polygon: Polygon
    baseline: Polygon
    text: str = ""
    words: tuple[Word, ...] = ()
    confidence: float = 1.0


def compute_bounding_polygon(lines: Iterable[Line], margin: int = 0) -> Polygon:
    """Return the corners of the bounding box of `lines`, expanded by `margin` on every side."""
    left, top, right, bottom = Box.from_points(point for line in lines for point in line.polygon)
    return Box(left - margin, top - margin, right + margin, bottom + margin).corners


@dataclass(frozen=True, slots=True)
class Region:
    """An area of a page that holds one block of text, or a picture.

    `runs_on` is true if the first line is not indented, so that it may continue a previous paragraph. `language` is a
    BCP 47 tag such as `hy` or `de-Latf`, or empty if it is unknown.
    """

    id: str
    kind: Kind
    polygon: Polygon
    lines: tuple[Line, ...] = ()
    runs_on: bool = False
    confidence: float = 1.0
    language: str = ""

    @property
    def box(self) -> Box:
        return Box.from_points(self.polygon)

    def replace_lines(self, lines: tuple[Line, ...]) -> Region:
        """Return the region with these `lines`. If their number changes, its polygon becomes their bounding box."""
        if len(lines) == len(self.lines):
            return replace(self, lines=lines)
        return replace(self, polygon=compute_bounding_polygon(lines), lines=lines)

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)
