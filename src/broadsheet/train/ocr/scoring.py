"""Recognize samples with a model, for validation, confidence calibration and self-labeling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from broadsheet.ocr.calibration import IDENTITY_CALIBRATION, Calibration, compute_calibration_features
from broadsheet.ocr.lexicon_decoder import LineHypothesis, Token
from broadsheet.ocr.line_recognizer import LineRecognizer
from broadsheet.ocr.text_normalization import normalize_word
from broadsheet.ocr.traineddata.reader import TrainedData
from broadsheet.train.logistic import fit_logistic
from broadsheet.train.ocr.samples import LineSample

CONFIDENCE_THRESHOLD = 0.7
LEXICON_WORD_CONFIDENCE_THRESHOLD = 0.25
MIN_CONFIDENT_LINE_CHARACTERS = 5
MIN_CALIBRATION_WORDS = 200
# The strength with which the calibration is regularized towards the identity.
CALIBRATION_REGULARIZATION = 0.5


def recognize_samples(model: TrainedData, samples: Sequence[LineSample], thread_count: int) -> list[LineHypothesis]:
    def normalize_token(token: Token) -> Token:
        return replace(token, characters=tuple(normalize_word(token.text, model.path.stem)))

    images = [sample.resize_pixels(model.network.line_height) for sample in samples]
    hypotheses = LineRecognizer(model, thread_count, cache_graph=False).recognize_images(images)
    return [list(map(normalize_token, hypothesis)) for hypothesis in hypotheses]


def join_tokens(hypothesis: LineHypothesis) -> str:
    return " ".join(token.text for token in hypothesis)


def compute_character_error_rate(hypotheses: Sequence[LineHypothesis], samples: Sequence[LineSample]) -> float:
    error_count = sum(
        Levenshtein.distance(join_tokens(hypothesis), sample.text)
        for hypothesis, sample in zip(hypotheses, samples, strict=True)
    )
    return error_count / sum(len(sample.text) for sample in samples)


def is_confident(hypothesis: LineHypothesis) -> bool:
    """Return whether the line has enough alphanumeric characters, and every word exceeds its confidence threshold."""
    if sum(map(str.isalnum, join_tokens(hypothesis))) < MIN_CONFIDENT_LINE_CHARACTERS:
        return False
    return all(
        token.confidence > (LEXICON_WORD_CONFIDENCE_THRESHOLD if token.is_in_lexicon else CONFIDENCE_THRESHOLD)
        for token in hypothesis
    )


def fit_calibration(hypotheses: Sequence[LineHypothesis], samples: Sequence[LineSample]) -> Calibration | None:
    """Fit word confidences to word accuracy. Return None if there are fewer than `MIN_CALIBRATION_WORDS` words."""
    tokens = [token for hypothesis in hypotheses for token in hypothesis]
    if len(tokens) < MIN_CALIBRATION_WORDS:
        return None
    features = [
        compute_calibration_features(token.confidence, token.is_in_lexicon, len(token.characters)) for token in tokens
    ]
    is_correct = np.concatenate(
        [_mark_correct_words(hypothesis, sample.text) for hypothesis, sample in zip(hypotheses, samples, strict=True)]
    )
    prior = np.array(IDENTITY_CALIBRATION)
    regularization = np.full(len(prior), CALIBRATION_REGULARIZATION)
    return tuple(fit_logistic(np.array(features), is_correct, prior, regularization).tolist())


def _mark_correct_words(hypothesis: LineHypothesis, transcription: str) -> list[bool]:
    """Return, for each token, whether it equals the word of `transcription` that it aligns with."""
    blocks = Levenshtein.editops([token.text for token in hypothesis], transcription.split()).as_matching_blocks()
    correct_indices = {block.a + offset for block in blocks for offset in range(block.size)}
    return [index in correct_indices for index in range(len(hypothesis))]
