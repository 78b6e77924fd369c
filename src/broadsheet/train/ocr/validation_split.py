"""Choose the transcribed lines that are held out for validation."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from broadsheet.train.ocr.samples import LineSample

MIN_TITLES_FOR_TITLE_SPLIT = 4
# Limits on the size of a split by title, relative to the requested line count.
MAX_RELATIVE_SPLIT_SIZE = 1.25
MIN_RELATIVE_SPLIT_SIZE = 0.5


class ValidationSplit(NamedTuple):
    """`titles` are the newspapers that are held out entirely. It is empty if the lines were drawn at random."""

    samples: list[LineSample]
    titles: set[str]


def choose_validation_split(samples: Sequence[LineSample], fraction: float, seed: int) -> ValidationSplit:
    """Hold out about `fraction` of `samples`.

    In order of preference, these are the lines of held-out approved pages, entire newspaper titles, or random lines.
    """
    if reserved_samples := [sample for sample in samples if sample.is_held_out]:
        return ValidationSplit(reserved_samples, {sample.title for sample in reserved_samples})
    target_count = round(fraction * len(samples))
    titles = _choose_titles(Counter(sample.title for sample in samples), target_count, seed)
    title_samples = [sample for sample in samples if sample.title in titles]
    if len(title_samples) > MIN_RELATIVE_SPLIT_SIZE * target_count:
        return ValidationSplit(title_samples, titles)
    return ValidationSplit(Random(seed).sample(list(samples), target_count), set())


def _choose_titles(line_counts: Counter[str], target_count: int, seed: int) -> set[str]:
    if len(line_counts) < MIN_TITLES_FOR_TITLE_SPLIT:
        return set()
    titles = sorted(line_counts)
    Random(seed).shuffle(titles)
    chosen_titles = set()
    chosen_line_count = 0
    for title in titles:
        if chosen_line_count + line_counts[title] <= MAX_RELATIVE_SPLIT_SIZE * target_count:
            chosen_titles.add(title)
            chosen_line_count += line_counts[title]
    return chosen_titles
