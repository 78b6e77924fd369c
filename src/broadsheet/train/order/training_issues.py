"""The issues that an order model is trained on: their ground truth, and what is detected on their scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from broadsheet.evaluation.ground_truth import AnnotatedPage
from broadsheet.execution.pool import parallel_map
from broadsheet.model import LabelOrigin, Page
from broadsheet.pipeline.scan_features import analyze_scan, merge_scan_features, scale_to_scan
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.train.progress import OpenProgress, track_progress


class AnnotatedIssue(NamedTuple):
    """The ground truth of one issue, and the input `directory` that it came from."""

    directory: Path
    pages: Sequence[AnnotatedPage]


class PreparedPage(NamedTuple):
    """`ground_truth` is the annotated page plus the features from its scan. `detected` is None if it has no scan."""

    ground_truth: Page
    detected: Page | None


@dataclass(frozen=True)
class TrainingIssue:
    """An issue of the input `directory`. `annotated_pages` and `pages` correspond one to one."""

    directory: Path
    annotated_pages: Sequence[AnnotatedPage]
    pages: Sequence[PreparedPage]

    @property
    def is_synthetic(self) -> bool:
        return self.pages[0].ground_truth.is_synthetic

    @property
    def articles_by_region(self) -> dict[str, str]:
        """The article id of each region that has one, by region id."""
        annotations = (annotation for page in self.annotated_pages for annotation in page.text_regions)
        return {annotation.region.id: annotation.article for annotation in annotations if annotation.article}


def prepare_issues(
    issues: Sequence[AnnotatedIssue], settings: PipelineSettings, jobs: int | None, open_progress: OpenProgress
) -> list[TrainingIssue]:
    """Analyze the scans of all pages in parallel."""
    annotated_pages = [page for issue in issues for page in issue.pages]
    results = parallel_map(partial(_prepare_page, settings=settings), annotated_pages, jobs)
    prepared_pages = iter(list(track_progress(results, len(annotated_pages), "pages prepared", open_progress)))
    return [TrainingIssue(directory, pages, list(islice(prepared_pages, len(pages)))) for directory, pages in issues]


def _prepare_page(annotated_page: AnnotatedPage, settings: PipelineSettings) -> PreparedPage:
    page = annotated_page.page
    if not Path(page.source.path).is_file():
        return PreparedPage(page, None)
    # Labeled zones and a complete set of separators would leak answers that `read` never has.
    rules = () if page.labels is LabelOrigin.TYPESET else page.rules
    page = scale_to_scan(replace(page, zones=(), rules=rules))
    detected = analyze_scan(page, settings)
    return PreparedPage(merge_scan_features(page, detected) if detected else page, detected)
