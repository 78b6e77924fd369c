"""The interfaces of the stages that read a page. All of them work in normalized coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Direction, Line, Part, Region, Rule, Zone

UNCERTAIN_LINE_CONFIDENCE = 0.4
"""The layout confidence of a line that may not be text. An unreadable line with at least this value is reported."""


@dataclass(frozen=True)
class Layout:
    """The geometry of a page: its regions with their lines, its printed separators and its zones."""

    regions: tuple[Region, ...] = ()
    rules: tuple[Rule, ...] = ()
    zones: tuple[Zone, ...] = ()


class LayoutDetector(Protocol):
    """A callable that detects the layout of a page. Variables that hold one are named `detect_layout`."""

    @property
    def provenance(self) -> str:
        """The names and hashes of the models in use, which are stored with each page."""

    def __call__(self, normalized_page: NormalizedPage, direction: Direction, /) -> Layout:
        """Return a layout whose lines have no text yet. A line that may not be text has a low confidence."""


class Recognizer(Protocol):
    """Recognizes the text of detected lines."""

    @property
    def direction(self) -> Direction:
        """The writing direction of the configured language."""

    @property
    def provenance(self) -> str:
        """The names and hashes of the models in use, which are stored with each page."""

    def recognize(self, normalized_page: NormalizedPage, regions: Sequence[Region], /) -> list[Region]:
        """Return the same regions with their language and the same lines with their text, which is empty for noise."""

    def score_legibility(self, normalized_page: NormalizedPage, lines: Sequence[Line], /) -> float:
        """Return a score from 0 to 1 for how closely `lines` resemble upright text in the configured language."""

    def has_known_script(self, normalized_page: NormalizedPage, lines: Sequence[Line], /) -> bool:
        """Return whether `lines` are clearly upright text in some script, even one that no loaded model reads."""


class Orderer(Protocol):
    """A callable that determines the reading order of a page."""

    def __call__(self, layout: Layout, direction: Direction, /) -> tuple[Part, ...]:
        """Group and permute the regions of `layout`. Every region appears exactly once in the result."""
