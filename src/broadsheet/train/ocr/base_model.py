"""Resolve `--base` to the model that training starts from, or to the specification of a new network."""

import logging
from collections.abc import Sequence

from broadsheet.errors import UsageError
from broadsheet.ocr.language_files import find_language_files
from broadsheet.ocr.traineddata.reader import TrainedData, load_traineddata
from broadsheet.train.ocr.samples import LineSample
from broadsheet.train.ocr.scoring import recognize_samples
from broadsheet.train.ocr.vgsl import DEFAULT_SPEC, VgslSpec, build_network

logger = logging.getLogger(__name__)

MAX_TRIAL_LINES = 60
# All the bundled models recognize roman type, so the first, which is trained for it, wins when scores are close.
FIRST_MODEL_SCORE_FACTOR = 1.4

type BaseCandidates = list[TrainedData] | VgslSpec


def load_base_candidates(base: str) -> BaseCandidates:
    """Return the models that the `--base` value names, or the specification of a new network."""
    if base == "none" or base.startswith("["):
        spec = DEFAULT_SPEC if base == "none" else VgslSpec(base)
        build_network(spec, output_count=1, seed=0)  # This reports an invalid spec before any scan is read.
        return spec
    return [load_traineddata(path) for path in find_language_files(base)]


def select_base_model(models: Sequence[TrainedData], samples: Sequence[LineSample], thread_count: int) -> TrainedData:
    """Return the model that recognizes an evenly spaced subset of `samples` with the highest confidence."""
    if len(models) == 1:
        return models[0]
    if not samples:
        raise UsageError("There are no lines by which to select a base model: specify --base.")
    trial_samples = samples[:: 1 + len(samples) // MAX_TRIAL_LINES]
    scores = [_score_model(model, trial_samples, thread_count) for model in models]
    scores[0] *= FIRST_MODEL_SCORE_FACTOR
    for model, score in zip(models, scores, strict=True):
        logger.debug("Score of the candidate base model %s: %.1f", model.path.name, score)
    return models[scores.index(max(scores))]


def _score_model(model: TrainedData, samples: Sequence[LineSample], thread_count: int) -> float:
    """Return the number of recognized characters, weighted by confidence. Words in the lexicon count double."""
    tokens = (token for hypothesis in recognize_samples(model, samples, thread_count) for token in hypothesis)
    return sum(len(token.characters) * token.confidence * (2 if token.is_in_lexicon else 1) for token in tokens)
