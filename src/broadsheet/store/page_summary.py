"""What a run knows about a stored page without loading it, and how likely the page is to be wrong."""

from dataclasses import dataclass

from broadsheet.model import Page, Problem
from broadsheet.model.identity import PageIdentity
from broadsheet.model.page import MIN_JOIN_CONFIDENCE
from broadsheet.store.records import PageFingerprint
from broadsheet.utils.messages import format_count

TYPICAL_LINES_PER_REGION = 10
EMPTY_PAGE_DOUBT = 0.5
CONFIDENCE_DECIMALS = 4


@dataclass(frozen=True)
class PageSummary:
    """`mean_confidence` is weighted by character. `warnings` name the steps that were skipped for the page.

    `file_hash` is that of the input file's bytes. Versions before 0.3.0 stored neither it nor `identity`.
    """

    fingerprint: PageFingerprint
    problems: tuple[Problem, ...]
    line_count: int
    mean_confidence: float
    doubtful_join_count: int
    warnings: tuple[str, ...] = ()
    identity: PageIdentity | None = None
    file_hash: str = ""

    @classmethod
    def from_page(
        cls, page: Page, fingerprint: PageFingerprint, warnings: tuple[str, ...] = (), file_hash: str = ""
    ) -> PageSummary:
        lines = [line for region in page.regions for line in region.lines]
        character_count = sum(len(line.text) for line in lines)
        confidence_sum = sum(len(line.text) * line.confidence for line in lines)
        mean_confidence = round(confidence_sum / character_count, CONFIDENCE_DECIMALS) if character_count else 1.0
        doubtful_join_count = sum(join < MIN_JOIN_CONFIDENCE for part in page.parts for join in part.joins)
        return cls(
            fingerprint,
            page.problems,
            len(lines),
            mean_confidence,
            doubtful_join_count,
            warnings,
            page.identity,
            file_hash,
        )

    @property
    def needs_retry(self) -> bool:
        """Whether a later run may do better with the same inputs."""
        return bool(self.warnings) or any(problem.kind == "unanswered" for problem in self.problems)

    @property
    def fallback_reasons(self) -> list[str]:
        """Why the local result was kept in places, although a remote engine was asked."""
        reasons = (problem.message for problem in self.problems if problem.kind in ("unanswered", "discarded"))
        return list(dict.fromkeys(reasons))

    def compute_doubts(self) -> dict[str, float]:
        """Return the reasons to check the page, worst first, each with the rough fraction of text that it affects."""
        unread_count = sum(problem.kind == "unread" for problem in self.problems)
        unrecognized_boxes = [problem.box for problem in self.problems if problem.kind == "unrecognised"]
        unrecognized_count = sum(box is not None for box in unrecognized_boxes)
        unrecognized_lines = unrecognized_count * TYPICAL_LINES_PER_REGION
        line_count = max(1, self.line_count)
        doubts = {
            "in another script, or too worn": 1.0 if None in unrecognized_boxes else 0.0,
            f"{format_count(unrecognized_count, 'region')} in another script, or too worn": unrecognized_lines
            / line_count,
            "no text found": 0.0 if self.line_count else EMPTY_PAGE_DOUBT,
            f"mean confidence {self.mean_confidence:.2f}": 1 - self.mean_confidence,
            f"unread ink in {format_count(unread_count, 'place')}": unread_count / (unread_count + line_count),
            format_count(self.doubtful_join_count, "doubtful join"): self.doubtful_join_count / line_count,
        }
        worst_first = sorted(doubts.items(), key=lambda item: -item[1])
        return {reason: fraction for reason, fraction in worst_first if fraction > 0}
