"""Apply one language file to the lines of a page: crop them, recognize them, and locate their words on the page."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import batched
from pathlib import Path

import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.line_crop import LineCrop, crop_line
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line
from broadsheet.ocr.lexicon_decoder import LineHypothesis, Token
from broadsheet.ocr.line_recognizer import LineRecognizer, map_in_threads
from broadsheet.ocr.text_normalization import normalize_word
from broadsheet.ocr.traineddata.reader import load_traineddata

MAX_CROPS_IN_MEMORY = 4000
"""A crop takes about 30 kB. A dense broadsheet has fewer lines than this."""


class LineModel:
    """A language file, whose inference session is opened on first use."""

    def __init__(self, path: Path, threads: int, device: str = "cpu") -> None:
        self.name = path.stem
        self.traineddata = load_traineddata(path)
        self._line_height = self.traineddata.network.line_height
        self._stride = self.traineddata.network.stride
        self._threads = threads
        self._device = device

    def recognize_lines(self, normalized_page: NormalizedPage, lines: Sequence[Line]) -> list[LineHypothesis]:
        """Return the tokens of each line. Both `lines` and the tokens are in normalized coordinates."""
        chunks = batched(lines, MAX_CROPS_IN_MEMORY, strict=False)
        return [hypothesis for chunk in chunks for hypothesis in self._recognize_chunk(normalized_page, chunk)]

    def _recognize_chunk(self, normalized_page: NormalizedPage, lines: Sequence[Line]) -> list[LineHypothesis]:
        crop_page_line = partial(crop_line, normalized_page, height=self._line_height)
        crops = list(map_in_threads(crop_page_line, lines, self._threads))
        hypotheses = self._recognizer.recognize_images([crop.pixels for crop in crops])
        return list(map(self._postprocess_tokens, hypotheses, crops, strict=True))

    @cached_property
    def _recognizer(self) -> LineRecognizer:
        return LineRecognizer(self.traineddata, self._threads, device=self._device)

    def _postprocess_tokens(self, tokens: LineHypothesis, crop: LineCrop) -> LineHypothesis:
        """Normalize the tokens' text, and convert their edges from output steps to normalized coordinates."""
        if not tokens:
            return []
        crop_edges = np.array([(token.left, token.right) for token in tokens]) * self._stride
        trimmed_edges = _trim_to_foreground(crop_edges, crop.pixels).clip(0, len(crop.page_xs) - 1)
        page_tokens = []
        for token, (left, right) in zip(tokens, crop.page_xs[trimmed_edges].tolist(), strict=True):
            text = token.text
            normalized_text = normalize_word(text, self.name)
            characters = token.characters if normalized_text == text else tuple(normalized_text)
            page_tokens.append(
                Token(characters, left, right, token.confidence, token.is_in_lexicon, token.calibrated_confidence)
            )
        return page_tokens


def _trim_to_foreground(edges: Array, pixels: Array) -> Array:
    """Shrink each (left, right) of `edges`, shape (n, 2), to the foreground columns of `pixels` in it, if any."""
    margin_rows = len(pixels) // 5
    column_minima = pixels[margin_rows:-margin_rows].min(axis=0)
    threshold = (int(column_minima.min()) + int(column_minima.max())) // 2
    foreground_columns = np.flatnonzero(column_minima <= threshold)
    first_indices = foreground_columns.searchsorted(edges[:, 0])
    last_indices = foreground_columns.searchsorted(edges[:, 1]) - 1
    lefts = foreground_columns[first_indices.clip(0, len(foreground_columns) - 1)]
    rights = foreground_columns[last_indices]
    has_foreground = first_indices <= last_indices
    return np.where(has_foreground[:, None], np.stack([lefts, rights], axis=1), edges)
