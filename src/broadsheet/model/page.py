"""A page: its regions, their reading order, and its state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from typing import Literal

from broadsheet.geometry import AffineCoefficients, Box, Point, Polygon, round_to_quarter_turns
from broadsheet.model.identity import PageIdentity
from broadsheet.model.reflow import reflow_text
from broadsheet.model.region import Region

type Direction = Literal["ltr", "rtl"]

MIN_JOIN_CONFIDENCE = 0.8
"""A join, cut or link with a lower confidence is doubtful: `status` counts it, and the review queue lists it."""


class ReviewState(StrEnum):
    UNREVIEWED = ""
    CORRECTED = "corrected"
    APPROVED = "approved"


class Unit(StrEnum):
    """The unit of a page's coordinates, as ALTO names it. Only a page imported without its scan is not in pixels."""

    PIXEL = "pixel"
    MM10 = "mm10"
    INCH1200 = "inch1200"


class LabelOrigin(StrEnum):
    """How a page and its labels were made."""

    REAL = ""
    TYPESET = "complete"
    """Everything on the page is labeled, so training may also learn from what is absent."""
    TRANSLATED = "translated"
    """A generator rendered the page from a semantic mask."""


STATE_DEFAULTS = {"unit": Unit.PIXEL, "labels": LabelOrigin.REAL, "review": ReviewState.UNREVIEWED}
"""The typed fields of `Page` that the JSON format keeps in `settings`."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A printed line that separates columns or articles."""

    start: Point
    end: Point

    @property
    def is_horizontal(self) -> bool:
        return abs(self.end[0] - self.start[0]) >= abs(self.end[1] - self.start[1])


@dataclass(frozen=True, slots=True)
class Zone:
    """An area that holds one article, or one horizontal band of the page."""

    polygon: Polygon
    confidence: float = 1.0


@dataclass(frozen=True, slots=True)
class Part:
    """The ids of one article's regions on one page, in reading order.

    `joins` holds a confidence for each consecutive pair, or is empty if the orderer gives none. `opening` is the
    confidence that no other part on the page continues into this one.
    """

    regions: tuple[str, ...]
    joins: tuple[float, ...] = ()
    opening: float = 1.0


@dataclass(frozen=True, slots=True)
class Problem:
    """A reason not to trust the text of a page, or of its `box`.

    `kind` is `unreadable` if the file cannot be decoded, `unrecognised` if the print does not read in the given
    language, and `unread` if an area looks like text but gave none. It is `unanswered` if a remote model gave no
    response and `discarded` if the response was unusable; the local result is then kept.
    """

    kind: Literal["unreadable", "unrecognised", "unread", "unanswered", "discarded"]
    message: str
    box: Box | None = None


@dataclass(frozen=True, slots=True)
class Source:
    """The file that a page comes from, and the page's position in the output.

    `frame` is the index within the file, from 0, and `number` the position within the issue, from 1. `name` and
    `issue` are the paths of the page's and the issue's results, relative to the output directory and without suffix.
    """

    path: str
    frame: int
    number: int
    name: str
    issue: str = ""

    @property
    def label(self) -> str:
        """The file and frame, for messages. A page that was read from memory has no `path`, and gives its `name`."""
        if not self.path:
            return self.name
        return f"{self.path} (page {self.frame + 1})" if self.frame else self.path


@dataclass(frozen=True, slots=True)
class Page:
    """One page. `size` is its width and height, in the `unit` of all its coordinates.

    `orientation` is the clockwise rotation, in degrees, that makes the scan upright and level. `to_normalized` maps
    the page's coordinates to the normalized coordinates in which it was ordered and is linked; it is None for a page
    that was never ordered. `settings` is the record that output formats carry: the methods and models that produced
    the page, and a copy of `unit`, `labels` and `review` where they differ from their defaults. `identity` is None
    for a page that a version before 0.3.0 read.
    """

    source: Source
    size: tuple[int, int]
    orientation: float = 0.0
    direction: Direction = "ltr"
    regions: tuple[Region, ...] = ()
    rules: tuple[Rule, ...] = ()
    zones: tuple[Zone, ...] = ()
    parts: tuple[Part, ...] = ()
    problems: tuple[Problem, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)
    to_normalized: AffineCoefficients | None = None
    unit: Unit = Unit.PIXEL
    labels: LabelOrigin = LabelOrigin.REAL
    review: ReviewState = ReviewState.UNREVIEWED
    identity: PageIdentity | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        settings = {key: value for key, value in self.settings.items() if key not in STATE_DEFAULTS}
        for name, default in STATE_DEFAULTS.items():
            if (value := getattr(self, name)) != default:
                settings[name] = str(value)
        object.__setattr__(self, "settings", settings)

    @classmethod
    def from_failure(cls, source: Source, reason: str) -> Page:
        """Return the empty page that stands for a file that could not be read."""
        return cls(source, (0, 0), problems=(Problem("unreadable", reason),))

    @property
    def digest(self) -> str:
        """The digest of `identity`, or an empty string."""
        return self.identity.digest if self.identity else ""

    @property
    def is_unreadable(self) -> bool:
        return any(problem.kind == "unreadable" for problem in self.problems)

    @property
    def is_synthetic(self) -> bool:
        return self.labels is not LabelOrigin.REAL

    @property
    def is_approved(self) -> bool:
        return self.review is ReviewState.APPROVED

    @property
    def quarter_turns(self) -> int:
        """`orientation` as the nearest number of clockwise quarter turns, from 0 to 3."""
        return round_to_quarter_turns(self.orientation) % 4

    @property
    def ordered_parts(self) -> list[list[Region]]:
        regions_by_id = {region.id: region for region in self.regions}
        return [[regions_by_id[region_id] for region_id in part.regions] for part in self.parts]

    @property
    def ordered_regions(self) -> list[Region]:
        return [region for part in self.ordered_parts for region in part]

    @property
    def text(self) -> str:
        return reflow_text(self.ordered_regions)

    def with_parts(self, parts: Iterable[Sequence[str]], new_join: float = 1.0) -> Page:
        """Return the page with these parts, each a sequence of region ids. Empty parts are dropped.

        Existing joins and openings keep their confidence, and other joins get `new_join`. A page that had no join
        confidences gains none.
        """
        join_confidences = {
            pair: confidence
            for part in self.parts
            for pair, confidence in zip(pairwise(part.regions), part.joins, strict=False)
        }
        openings = {part.regions[0]: part.opening for part in self.parts if part.regions}
        new_parts = []
        for region_ids in filter(None, parts):
            joins = [join_confidences.get(pair, new_join) for pair in pairwise(region_ids)] if join_confidences else []
            new_parts.append(Part(tuple(region_ids), tuple(joins), openings.get(region_ids[0], 1.0)))
        return replace(self, parts=tuple(new_parts))
