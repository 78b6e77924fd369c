"""Measure how a temporary order model improves when it is fine-tuned on a few approved pages of a newspaper.

python benchmarks/fine_tuning.py BASE_GROUND_TRUTH TARGET_GROUND_TRUTH... [--lang hye] [--work DIR]

The base model is trained on BASE_GROUND_TRUTH alone, and reads the scans of the target newspaper. The ground truth
replaces the reviewer: each page is arranged as it is labeled, and approved. `train order` then prints its scores
before and after fine-tuning.
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from helpers import BROADSHEET

from broadsheet.evaluation.ground_truth import AnnotatedPage, read_ground_truth
from broadsheet.index.refresh import open_index
from broadsheet.model import Page
from broadsheet.review.edit_session import EditSession
from broadsheet.review.edits import ApprovePage, ArrangeRegions
from broadsheet.store.file_store import compute_issue_key
from broadsheet.train.order.samples import build_detected_sample, build_ground_truth_sample


def run_broadsheet(*arguments: object) -> None:
    print("$ broadsheet", *arguments, flush=True)
    subprocess.run([*BROADSHEET, *map(str, arguments)], check=True)


def compute_ground_truth_parts(page: Page, annotated_page: AnnotatedPage) -> list[list[str]]:
    """Return the ids of the detected regions of `page`, in the order and articles of the ground truth."""
    ground_truth_sample = build_ground_truth_sample(annotated_page, annotated_page.page)
    sample = build_detected_sample(ground_truth_sample, annotated_page.page, replace(page, parts=()))
    articles = [list(region_ids) for _, region_ids in groupby(sample.sequence, sample.articles.get)]
    unmatched = [[region.id] for region in page.regions if region.id not in sample.sequence]
    return articles + unmatched


def approve_pages(output_directory: Path, ground_truth_by_scan: dict[str, AnnotatedPage]) -> None:
    index = open_index(output_directory)
    session = EditSession(index, recognize=lambda page, box: None, on_issue_changed=lambda issue_name: None)
    for issue in index.store.load_plan():
        issue_key = compute_issue_key(issue.name)
        for source in issue.sources:
            open_page = session.open_page(issue_key, source.number)
            parts = compute_ground_truth_parts(open_page.page, ground_truth_by_scan[source.path])
            for edit in (ArrangeRegions(parts), ApprovePage(True)):
                open_page = session.apply_edit(issue_key, source.number, open_page.version, edit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("base_ground_truth", type=Path)
    parser.add_argument("target_ground_truth", type=Path, nargs="+")
    parser.add_argument("--lang", default="auto")
    parser.add_argument("--work", type=Path, help="keep the models and results in this directory")
    options = parser.parse_args()
    issues = read_ground_truth([directory.resolve() for directory in options.target_ground_truth])
    ground_truth_by_scan = {annotated.page.source.path: annotated for issue in issues for annotated in issue}
    common_options = "--lang", options.lang, "-j", 1
    with tempfile.TemporaryDirectory() as temp_directory:
        work_directory = options.work or Path(temp_directory)
        base_model = work_directory / "base/order.npz"
        output_directory = work_directory / "out"
        train_command = "train", "order", *common_options
        if not base_model.exists():
            run_broadsheet(*train_command, options.base_ground_truth, "--base", "none", "-o", base_model.parent)
        run_broadsheet("read", *ground_truth_by_scan, "--order", base_model, "-o", output_directory, *common_options)
        approve_pages(output_directory, ground_truth_by_scan)
        run_broadsheet(*train_command, output_directory, "--base", base_model, "-o", work_directory / "tuned")


if __name__ == "__main__":
    main()
