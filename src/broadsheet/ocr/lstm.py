"""Implement the default recognizer: LSTM models in Tesseract's format, run in batches on ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from broadsheet.imaging.line_crop import compute_span_boxes
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Direction, Kind, Line, Region, Word
from broadsheet.model.language import LANGUAGE_TAG_BY_CODE
from broadsheet.ocr.bidi import convert_to_logical_order, has_right_to_left
from broadsheet.ocr.ensemble import recognize_with_ensemble
from broadsheet.ocr.language_detection import tag_region_languages
from broadsheet.ocr.language_files import AUTO_LANGUAGE
from broadsheet.ocr.lexicon_decoder import LineHypothesis
from broadsheet.ocr.line_model import LineModel
from broadsheet.ocr.model_selection import compute_best_legibility, recognize_with_model_selection
from broadsheet.ocr.quality import compute_confidence, compute_legibility, is_isolated_number, is_noise
from broadsheet.ocr.script_classifier import classify_script

CONFIDENCE_DECIMALS = 3


class LstmRecognizer:
    """An implementation of the `Recognizer` protocol."""

    def __init__(self, lang: str, files: Sequence[Path], threads: int = 1, device: str = "cpu") -> None:
        """`lang` is the value of `--lang`, and `files` are the language files that it resolves to."""
        self._models = [LineModel(path, threads, device) for path in files]
        self._is_auto_language = lang == AUTO_LANGUAGE
        codes = [Path(name.strip()).stem for name in lang.split("+")]
        self._requested_tags = [LANGUAGE_TAG_BY_CODE[code] for code in codes if code in LANGUAGE_TAG_BY_CODE]
        directions = [model.traineddata.charset.direction for model in self._models]
        self._has_right_to_left_model = "rtl" in directions
        self.direction: Direction = directions[0]
        self.provenance = " ".join(f"{model.name}@{model.traineddata.sha256[:12]}" for model in self._models)

    def recognize(self, normalized_page: NormalizedPage, regions: Sequence[Region]) -> list[Region]:
        if self._is_auto_language:
            lines_by_region = [region.lines for region in regions]
            hypotheses = iter(recognize_with_model_selection(self._models, normalized_page, lines_by_region))
        else:
            all_lines = [line for region in regions for line in region.lines]
            hypotheses = iter(recognize_with_ensemble(self._models, normalized_page, all_lines))
        recognized_regions = []
        for region in regions:
            lines = tuple(self._apply_hypothesis(line, next(hypotheses), region.kind) for line in region.lines)
            recognized_regions.append(replace(region, lines=lines))
        return tag_region_languages(recognized_regions, self._requested_tags)

    def score_legibility(self, normalized_page: NormalizedPage, lines: Sequence[Line]) -> float:
        if self._is_auto_language:
            return compute_best_legibility(self._models, normalized_page, lines)
        return compute_legibility(recognize_with_ensemble(self._models, normalized_page, lines), lines)

    def has_known_script(self, normalized_page: NormalizedPage, lines: Sequence[Line]) -> bool:
        return classify_script(normalized_page, lines) is not None

    def _apply_hypothesis(self, line: Line, tokens: LineHypothesis, region_kind: Kind) -> Line:
        """Return `line` with the text and words of `tokens` in logical order, or with none if they are noise."""
        confidence = compute_confidence(tokens)
        is_page_number = region_kind == Kind.PAGE_NUMBER and is_isolated_number(tokens, confidence)
        if not is_page_number and is_noise(tokens, confidence, line.confidence):
            return replace(line, text="", words=(), confidence=0.0)
        boxes = compute_span_boxes(line, np.array([(token.left, token.right) for token in tokens]))
        indexed_texts = [(index, token.text) for index, token in enumerate(tokens)]
        if self._has_right_to_left_model and any(has_right_to_left(text) for _, text in indexed_texts):
            indexed_texts = convert_to_logical_order([token.characters for token in tokens])
        words = tuple(
            Word(text, boxes[index], round(tokens[index].calibrated_confidence, CONFIDENCE_DECIMALS))
            for index, text in indexed_texts
        )
        line_text = " ".join(word.text for word in words)
        return replace(line, text=line_text, words=words, confidence=round(confidence, CONFIDENCE_DECIMALS))
