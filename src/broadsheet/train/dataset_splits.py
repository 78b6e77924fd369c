"""Load labeled and approved pages, and split them into training, validation and test sets."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

from broadsheet.errors import UsageError
from broadsheet.train.labels import SPLIT_NAMES, LabeledPage, load_labeled_pages
from broadsheet.train.reviewed_pages import ReviewSplit, format_name_list, resolve_ground_truth

logger = logging.getLogger(__name__)

MAX_LISTED_ORPHANS = 3


def load_dataset_splits(directories: Sequence[Path], split: str, seed: int) -> dict[str, list[LabeledPage]]:
    """Return the pages of "train", "val" and "test", in the proportions of `split`, such as "80/10/10".

    Labeled pages are split by newspaper title. The approved pages of an output directory are split by page.
    """
    weights = parse_split_weights(split)
    held_out_fraction = (weights["val"] + weights["test"]) / sum(weights.values())
    ground_truth = resolve_ground_truth(directories, held_out_fraction, seed)
    pages, orphan_files = load_labeled_pages(ground_truth.paths)
    if orphan_files:
        names = format_name_list([path.name for path in orphan_files], MAX_LISTED_ORPHANS)
        logger.info("Left out %d YOLO files that have no scan: %s", len(orphan_files), names)

    def select_pages(review_split: ReviewSplit | None) -> list[LabeledPage]:
        return [labeled for labeled in pages if ground_truth.get_review_split(labeled.page.source) is review_split]

    splits = split_by_title(select_pages(None), split, seed)
    splits["train"] += select_pages(ReviewSplit.TRAINING)
    splits["val" if weights["val"] else "test"] += select_pages(ReviewSplit.HELD_OUT)
    for name, split_pages in splits.items():
        _log_split(name, split_pages)
    return splits


def _log_split(name: str, pages: Sequence[LabeledPage]) -> None:
    titles = sorted({"synthetic" if page.is_synthetic else page.title for page in pages})
    details = f" ({', '.join(titles)})" if titles else ""
    logger.info("%s: %d pages%s", name, len(pages), details)


def parse_split_weights(split: str) -> dict[str, int]:
    """Parse a `--split` value such as "80/10/10" into a weight for each of `SPLIT_NAMES`."""
    if not re.fullmatch(r"[1-9]\d*/\d+/\d+", split):
        raise UsageError(f"--split must be three integers for train/val/test, such as 80/10/10, not {split!r}.")
    return dict(zip(SPLIT_NAMES, map(int, split.split("/")), strict=True))


def split_by_title(pages: Sequence[LabeledPage], split: str, seed: int) -> dict[str, list[LabeledPage]]:
    """Partition `pages` in the proportions of `split`, such as "80/10/10", so that no title is in two splits.

    Synthetic pages are used for training only. Those that were translated from a held-out title are dropped.
    """
    weights = parse_split_weights(split)
    pages_by_title = defaultdict(list)
    for page in pages:
        if not page.is_synthetic:
            pages_by_title[page.title].append(page)
    titles = sorted(pages_by_title)
    Random(seed).shuffle(titles)
    titles.sort(key=lambda title: -len(pages_by_title[title]))
    splits: dict[str, list[LabeledPage]] = {name: [] for name in SPLIT_NAMES}
    for title in titles:
        # The split that is furthest below its weight takes the next title.
        page_count = len(pages_by_title[title])
        loads = {name: (len(splits[name]) + page_count / 2) / weight for name, weight in weights.items() if weight}
        splits[min(loads, key=loads.__getitem__)] += pages_by_title[title]
    held_out_titles = pages_by_title.keys() - {page.title for page in splits["train"]}
    for page in pages:
        if page.is_complete or (page.is_synthetic and page.title not in held_out_titles):
            splits["train"].append(page)
    return splits
