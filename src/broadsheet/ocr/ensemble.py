"""Combine the models that `--lang` names: the first recognizes every line, and the others may replace its words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line
from broadsheet.ocr.lexicon_decoder import LineHypothesis, Token
from broadsheet.ocr.line_model import LineModel
from broadsheet.ocr.quality import compute_confidence

EARLY_STOP_CONFIDENCE = 0.93
"""A line whose every word has this confidence is not passed to further models."""
LEXICON_SCORE_BONUS = 0.1
MIN_BONUS_WORD_CHARACTERS = 3
MIN_SCORE_GAIN = 0.03


class _Segment(NamedTuple):
    """The tokens of two hypotheses between two spaces that both contain."""

    current: list[Token]
    candidate: list[Token]


def recognize_with_ensemble(
    models: Sequence[LineModel], normalized_page: NormalizedPage, lines: Sequence[Line]
) -> list[LineHypothesis]:
    """Return one hypothesis per line, whose words may come from different models."""
    primary_model, *other_models = models
    hypotheses = primary_model.recognize_lines(normalized_page, lines)
    for model in other_models:
        uncertain_indices = [index for index, hypothesis in enumerate(hypotheses) if _is_uncertain(hypothesis)]
        candidates = model.recognize_lines(normalized_page, [lines[index] for index in uncertain_indices])
        for index, candidate in zip(uncertain_indices, candidates, strict=True):
            hypotheses[index] = _merge_hypotheses(hypotheses[index], candidate)
    return hypotheses


def _is_uncertain(hypothesis: LineHypothesis) -> bool:
    return min((compute_confidence([token]) for token in hypothesis), default=0) < EARLY_STOP_CONFIDENCE


def _merge_hypotheses(current: LineHypothesis, candidate: LineHypothesis) -> LineHypothesis:
    """Choose between two hypotheses segment by segment, with a bias toward the one that is better on the full line."""
    line_gain = compute_confidence(candidate) - compute_confidence(current)
    merged = []
    for segment in _align_segments(current, candidate):
        if segment.current and segment.candidate:
            gain = _score_tokens(segment.candidate) - _score_tokens(segment.current) + line_gain
            is_candidate_better = gain > MIN_SCORE_GAIN
        else:
            is_candidate_better = line_gain > 0
        merged += segment.candidate if is_candidate_better else segment.current
    return merged


def _align_segments(current: LineHypothesis, candidate: LineHypothesis) -> list[_Segment]:
    flagged_tokens = [(token, False) for token in current] + [(token, True) for token in candidate]
    segments = []
    segment_right = -math.inf
    for token, is_candidate in sorted(flagged_tokens, key=lambda pair: pair[0].left):
        if token.left >= segment_right:
            segments.append(_Segment([], []))
        segment_tokens = segments[-1].candidate if is_candidate else segments[-1].current
        segment_tokens.append(token)
        segment_right = max(segment_right, token.right)
    return segments


def _score_tokens(tokens: list[Token]) -> float:
    score = compute_confidence(tokens)
    if any(token.is_in_lexicon and len(token.characters) >= MIN_BONUS_WORD_CHARACTERS for token in tokens):
        score += LEXICON_SCORE_BONUS
    return score
