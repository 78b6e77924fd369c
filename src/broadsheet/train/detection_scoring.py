"""Score predicted layouts against labeled pages."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from broadsheet.discovery.results import find_result_files
from broadsheet.errors import InputError
from broadsheet.evaluation.ground_truth import find_page_files
from broadsheet.evaluation.metrics.detection import DetectionScore, score_detection
from broadsheet.formats.json_format import read_json_result
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.formats.yolo.labels import list_labeled_shapes
from broadsheet.model import Page
from broadsheet.model.class_aliases import LAYOUT_CLASSES
from broadsheet.train.labels import load_labeled_pages
from broadsheet.utils.paths import normalize_unicode


def score_results(label_directories: Sequence[Path], result_directory: Path) -> dict[str, DetectionScore]:
    """Return the detection score of each layout class, for the output of `read` in `result_directory`."""
    ground_truth = [labeled_page.page for labeled_page in load_labeled_pages(label_directories).pages]
    return score_pages(_pair_with_results(ground_truth, result_directory), LAYOUT_CLASSES)


def score_pages(pairs: Iterable[tuple[Page, Page | None]], classes: Sequence[str]) -> dict[str, DetectionScore]:
    """Return the detection score of each of `classes`. Each pair is a page's labels and its prediction, if any."""
    scores = score_detection(
        (list_labeled_shapes(ground_truth), list_labeled_shapes(predicted) if predicted else [])
        for ground_truth, predicted in pairs
    )
    return {name: score for name, score in scores.items() if name in classes}


def _pair_with_results(ground_truth: Sequence[Page], directory: Path) -> list[tuple[Page, Page | None]]:
    """Match pages by the path of their scan, or else by its name. A page with no result is paired with None."""
    results = [read_page_xml(path) for path in find_page_files(directory)]
    results += [read_json_result(path).pages[0] for path in find_result_files(directory)]
    results_by_path = {_get_path_key(page): page for page in results}
    results_by_name = {_get_name_key(page): page for page in results}
    pairs = []
    for page in ground_truth:
        result = results_by_path.get(_get_path_key(page)) or results_by_name.get(_get_name_key(page))
        pairs.append((page, result))
    if not any(result for _, result in pairs):
        raise InputError(directory, "no results for any of the labeled pages")
    return pairs


def _get_path_key(page: Page) -> tuple[str, int]:
    return page.source.path, page.source.frame


def _get_name_key(page: Page) -> tuple[str, int]:
    return normalize_unicode(Path(page.source.path).stem), page.source.frame
