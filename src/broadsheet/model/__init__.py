"""What Broadsheet knows about an issue. Coordinates are pixels of the original scan."""

from broadsheet.model.issue import Article, Issue, Link
from broadsheet.model.page import Direction, LabelOrigin, Page, Part, Problem, ReviewState, Rule, Source, Unit, Zone
from broadsheet.model.region import (
    FURNITURE_KINDS,
    NON_ARTICLE_KINDS,
    Kind,
    Line,
    Region,
    Word,
    compute_bounding_polygon,
)

__all__ = [
    "FURNITURE_KINDS",
    "NON_ARTICLE_KINDS",
    "Article",
    "Direction",
    "Issue",
    "Kind",
    "LabelOrigin",
    "Line",
    "Link",
    "Page",
    "Part",
    "Problem",
    "Region",
    "ReviewState",
    "Rule",
    "Source",
    "Unit",
    "Word",
    "Zone",
    "compute_bounding_polygon",
]  # fmt: skip
