"""Select among the bundled models for `--lang auto`.

The model that ranks first on a sample recognizes the page, and the others are tried on the regions where it fails.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line
from broadsheet.ocr.language_detection import BLACKLETTER_GERMAN_TAG, LATIN_SCRIPT, detect_language, detect_script
from broadsheet.ocr.language_files import ARMENIAN_MODEL_PATH, LATIN_MODEL_PATH
from broadsheet.ocr.lexicon_decoder import LineHypothesis
from broadsheet.ocr.line_model import LineModel
from broadsheet.ocr.quality import (
    compute_aspect_ratio,
    compute_confidence,
    compute_legibility,
    count_lexicon_characters,
)
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE

logger = logging.getLogger(__name__)

LATIN_MODEL_NAME = LATIN_MODEL_PATH.stem
ARMENIAN_MODEL_NAME = ARMENIAN_MODEL_PATH.stem

SAMPLE_LINE_COUNT = 4
MIN_SAMPLE_WIDTH_LINE_HEIGHTS = 2.5
"""A shorter line is too little evidence of its script."""
MAX_SAMPLE_WIDTH_LINE_HEIGHTS = 20
"""A longer line is no better as a sample."""
EARLY_STOP_LEGIBILITY = 0.62
"""Above this legibility, no further model is tried."""
MIN_REGION_CONFIDENCE = 0.9
"""Below this confidence, a region may be in another script."""

MIN_LEGIBILITY_GAIN = 0.04
"""The gain with which a model that the page is known to need takes over a region."""
DECISIVE_LEGIBILITY_GAIN = 0.2
"""The gain that shows that the page needs a model, or that one line differs from the rest of its region."""
LATIN_LEGIBILITY_BONUS = 2 * MIN_LEGIBILITY_GAIN
"""All bundled models recognize roman type, so the Latin model must win a near tie."""
MIN_RELIABLE_CONFIDENCE = 0.9
MIN_RELIABLE_LEXICON_CHARACTERS = 7


@dataclass
class _RegionResult:
    """A region's lines, the best hypothesis so far for each, and the model that the region is assigned to."""

    lines: Sequence[Line]
    hypotheses: list[LineHypothesis]
    model: LineModel

    @property
    def sample_index(self) -> int:
        """The index of the line that is the best evidence of the script."""
        return max(range(len(self.lines)), key=lambda index: _score_sample_line(self.lines[index]))

    @property
    def sample_line(self) -> Line:
        return self.lines[self.sample_index]

    @property
    def is_script_uncertain(self) -> bool:
        """The Latin model knows some blackletter and may be confident on it, so a long s also counts as evidence."""
        tokens = [token for hypothesis in self.hypotheses for token in hypothesis]
        has_long_s = self.model.name == LATIN_MODEL_NAME and any("ſ" in token.characters for token in tokens)
        return has_long_s or compute_confidence(tokens) < MIN_REGION_CONFIDENCE

    @property
    def needs_latin_model(self) -> bool:
        """Whether another model recognized roman type, on which it is confident but less accurate."""
        if self.model.name == LATIN_MODEL_NAME:
            return False
        text = " ".join(token.text for hypothesis in self.hypotheses for token in hypothesis)
        if detect_script(text) != LATIN_SCRIPT:
            return False
        if self.model.name == ARMENIAN_MODEL_NAME:
            return True
        return detect_language(text, LATIN_SCRIPT, BLACKLETTER_GERMAN_TAG) not in ("", BLACKLETTER_GERMAN_TAG)


def compute_best_legibility(
    models: Sequence[LineModel], normalized_page: NormalizedPage, lines: Sequence[Line]
) -> float:
    """Return the legibility of `lines`. If it is low in the first-ranked model, each line counts in its best model."""
    primary_model, *other_models = _rank_models(models, normalized_page, lines)
    hypotheses = primary_model.recognize_lines(normalized_page, lines)
    for model in other_models:
        if compute_legibility(hypotheses, lines) < EARLY_STOP_LEGIBILITY:
            candidates = model.recognize_lines(normalized_page, lines)
            hypotheses = [
                candidate if _compute_line_gain(line, current, candidate) > 0 else current
                for line, current, candidate in zip(lines, hypotheses, candidates, strict=True)
            ]
    return compute_legibility(hypotheses, lines)


def recognize_with_model_selection(
    models: Sequence[LineModel], normalized_page: NormalizedPage, lines_by_region: Sequence[Sequence[Line]]
) -> list[LineHypothesis]:
    """Return one hypothesis per line, in the order of the flattened `lines_by_region`."""
    lines_by_region = [lines for lines in lines_by_region if lines]
    all_lines = [line for lines in lines_by_region for line in lines]
    primary_model, *other_models = _rank_models(models, normalized_page, all_lines)
    logger.debug("The primary recognition model is %s", primary_model.name)
    hypotheses_by_region = _recognize_regions(primary_model, normalized_page, lines_by_region)
    results = [
        _RegionResult(lines, hypotheses, primary_model)
        for lines, hypotheses in zip(lines_by_region, hypotheses_by_region, strict=True)
    ]
    roman_type_results = [result for result in results if result.needs_latin_model]
    for model in other_models:
        if model.name == LATIN_MODEL_NAME:
            _retry_regions(model, normalized_page, roman_type_results, -MIN_LEGIBILITY_GAIN)
        results_to_retry = _select_regions_to_retry(model, primary_model, normalized_page, results)
        _retry_regions(model, normalized_page, results_to_retry, MIN_LEGIBILITY_GAIN)
    return [hypothesis for result in results for hypothesis in result.hypotheses]


def _rank_models(
    models: Sequence[LineModel], normalized_page: NormalizedPage, lines: Sequence[Line]
) -> list[LineModel]:
    """Return `models` in descending order of their legibility on a sample of `lines`."""
    sample_lines = _select_sample_lines(lines)
    scores = dict.fromkeys(models, 0.0)
    for model in models:
        scores[model] = compute_legibility(model.recognize_lines(normalized_page, sample_lines), sample_lines)
        if scores[model] > EARLY_STOP_LEGIBILITY:
            break
    for model in models:
        if model.name == LATIN_MODEL_NAME:
            scores[model] += LATIN_LEGIBILITY_BONUS
    return sorted(models, key=scores.__getitem__, reverse=True)


def _select_sample_lines(lines: Sequence[Line]) -> list[Line]:
    """Return a few lines, evenly spaced among the longer and more confident half of `lines`."""
    scores = list(map(_score_sample_line, lines))
    median_score = sorted(scores)[len(scores) // 2] if scores else 0
    eligible_lines = [line for line, score in zip(lines, scores, strict=True) if score >= median_score]
    stride = max(1, len(eligible_lines) // SAMPLE_LINE_COUNT)
    return eligible_lines[stride // 2 :: stride][:SAMPLE_LINE_COUNT]


def _score_sample_line(line: Line) -> float:
    return line.confidence * min(MAX_SAMPLE_WIDTH_LINE_HEIGHTS, compute_aspect_ratio(line))


def _select_regions_to_retry(
    model: LineModel, primary_model: LineModel, normalized_page: NormalizedPage, results: Sequence[_RegionResult]
) -> list[_RegionResult]:
    """Return the uncertain regions whose sample line `model` improves, provided that the page needs `model` at all."""
    uncertain_results = [
        result
        for result in results
        if result.model is primary_model and result.is_script_uncertain and _is_usable_sample(result.sample_line)
    ]
    candidates = model.recognize_lines(normalized_page, [result.sample_line for result in uncertain_results])
    is_model_needed = any(result.model is model and len(result.lines) > 1 for result in results)
    improved_results = []
    for result, candidate in zip(uncertain_results, candidates, strict=True):
        index = result.sample_index
        gain = _compute_line_gain(result.lines[index], result.hypotheses[index], candidate)
        if gain > 0:
            improved_results.append(result)
        if gain > DECISIVE_LEGIBILITY_GAIN and _is_reliable(candidate):
            is_model_needed = True
    return improved_results if is_model_needed else []


def _retry_regions(
    model: LineModel, normalized_page: NormalizedPage, results: Sequence[_RegionResult], min_gain: float
) -> None:
    """Assign to `model` each of `results` whose legibility it raises by more than `min_gain`, in place.

    A line follows its region unless it is decisively more legible in the other model.
    """
    if not results:
        return
    logger.debug("Retrying %d regions with the model %s", len(results), model.name)
    candidates_by_region = _recognize_regions(model, normalized_page, [result.lines for result in results])
    for result, candidates in zip(results, candidates_by_region, strict=True):
        gain = compute_legibility(candidates, result.lines) - compute_legibility(result.hypotheses, result.lines)
        if gain > min_gain:
            result.model = model
            min_line_gain = -DECISIVE_LEGIBILITY_GAIN
        else:
            min_line_gain = DECISIVE_LEGIBILITY_GAIN
        result.hypotheses = [
            candidate if _compute_line_gain(line, current, candidate) > min_line_gain else current
            for line, current, candidate in zip(result.lines, result.hypotheses, candidates, strict=True)
        ]


def _recognize_regions(
    model: LineModel, normalized_page: NormalizedPage, lines_by_region: Sequence[Sequence[Line]]
) -> list[list[LineHypothesis]]:
    """Recognize the lines of all regions in one call, so that they share batches."""
    hypotheses = iter(model.recognize_lines(normalized_page, [line for lines in lines_by_region for line in lines]))
    return [[next(hypotheses) for _ in lines] for lines in lines_by_region]


def _compute_line_gain(line: Line, current: LineHypothesis, candidate: LineHypothesis) -> float:
    return compute_legibility([candidate], [line]) - compute_legibility([current], [line])


def _is_usable_sample(line: Line) -> bool:
    return line.confidence >= UNCERTAIN_LINE_CONFIDENCE and compute_aspect_ratio(line) >= MIN_SAMPLE_WIDTH_LINE_HEIGHTS


def _is_reliable(hypothesis: LineHypothesis) -> bool:
    return (
        count_lexicon_characters(hypothesis) >= MIN_RELIABLE_LEXICON_CHARACTERS
        and compute_confidence(hypothesis) > MIN_RELIABLE_CONFIDENCE
    )
