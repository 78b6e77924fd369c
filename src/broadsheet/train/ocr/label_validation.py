"""Reject the transcriptions that would mislead training."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from broadsheet.ocr.traineddata.network import Network
from broadsheet.ocr.traineddata.reader import TrainedData
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.samples import LineSample
from broadsheet.train.ocr.scoring import is_confident, join_tokens, recognize_samples

# Density is a line's character count divided by its aspect ratio. These limits are relative to the median density.
MAX_RELATIVE_DENSITY = 2.5
MIN_RELATIVE_DENSITY = 0.15
# The density of a short line varies too much to be tested.
MAX_UNTESTED_CTC_STEPS = 9
MAX_UNTESTED_ASPECT_RATIO = 8
MIN_COMPARED_CHARACTERS = 13
MAX_NORMALIZED_EDIT_DISTANCE = 0.7


class Rejection(NamedTuple):
    sample: LineSample
    reason: str


def validate_transcriptions(
    samples: Sequence[LineSample],
    network: Network,
    alphabet: Alphabet,
    base_model: TrainedData | None,
    thread_count: int,
) -> tuple[list[LineSample], list[Rejection]]:
    """Return the accepted samples and the rejections. Each check sees only the samples that passed the earlier ones."""
    rejections = list(_find_missing_characters(samples, alphabet))
    rejections += _find_length_mismatches(_remove_rejected(samples, rejections), network, alphabet)
    if base_model:
        rejections += _find_text_mismatches(_remove_rejected(samples, rejections), base_model, thread_count)
    return _remove_rejected(samples, rejections), rejections


def _find_missing_characters(samples: Sequence[LineSample], alphabet: Alphabet) -> Iterator[Rejection]:
    for sample in samples:
        if missing_characters := alphabet.find_missing_characters(sample.text):
            yield Rejection(sample, f"{''.join(missing_characters)!r} is outside the alphabet")


def _find_length_mismatches(samples: Sequence[LineSample], network: Network, alphabet: Alphabet) -> Iterator[Rejection]:
    """Yield the samples whose text is too long or too short for their image."""
    if not samples:
        return
    densities = [len(sample.text) / sample.aspect_ratio for sample in samples]
    median_density = median(densities)
    for sample, density in zip(samples, densities, strict=True):
        codes = alphabet.encode_codes(sample.text)
        # CTC needs a blank between two equal codes.
        ctc_steps = len(codes) + sum(code == next_code for code, next_code in pairwise(codes))
        exceeds_output = ctc_steps * network.stride > sample.aspect_ratio * network.line_height
        is_too_dense = density > MAX_RELATIVE_DENSITY * median_density and ctc_steps > MAX_UNTESTED_CTC_STEPS
        if exceeds_output or is_too_dense:
            yield Rejection(sample, f"{len(sample.text)} characters are too many for the line")
        elif density < MIN_RELATIVE_DENSITY * median_density and sample.aspect_ratio > MAX_UNTESTED_ASPECT_RATIO:
            yield Rejection(sample, f"{len(sample.text)} characters are too few for the line")


def _find_text_mismatches(samples: Sequence[LineSample], model: TrainedData, thread_count: int) -> Iterator[Rejection]:
    """Yield the samples that `model` confidently recognizes as a different text."""
    alphabet = Alphabet.from_model(model)
    for sample, hypothesis in zip(samples, recognize_samples(model, samples, thread_count), strict=True):
        recognized_text = join_tokens(hypothesis)
        if not is_confident(hypothesis) or len(recognized_text) < MIN_COMPARED_CHARACTERS:
            continue
        # A model that lacks a fifth of the characters is no evidence against the transcription.
        if len(alphabet.find_missing_characters(sample.text)) >= len(sample.text) / 5:
            continue
        distance = Levenshtein.normalized_distance(recognized_text.casefold(), sample.text.casefold())
        if distance > MAX_NORMALIZED_EDIT_DISTANCE:
            yield Rejection(sample, f"it is transcribed as {sample.text!r} but recognized as {recognized_text!r}")


def _remove_rejected(samples: Sequence[LineSample], rejections: Sequence[Rejection]) -> list[LineSample]:
    rejected_samples = {rejection.sample for rejection in rejections}
    return [sample for sample in samples if sample not in rejected_samples]
