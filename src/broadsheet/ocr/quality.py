"""Score recognition results without ground truth, and tell text from noise."""

import math
from collections.abc import Sequence

from broadsheet.geometry import Box
from broadsheet.model import Line
from broadsheet.ocr.lexicon_decoder import LineHypothesis, Token

# Legibility
CONFIDENCE_WEIGHT = 0.4
LEXICON_WEIGHT = 0.6
CONFIDENCE_ONLY_PENALTY = 0.43
"""Text with few lexicon words scores at least its confidence less this penalty."""
MIN_LONG_WORD_CHARACTERS = 4
MIN_CHARACTERS_PER_LINE_HEIGHT = 0.7
"""Lines that yield fewer characters were mostly recognized as blank."""

# Noise
MIN_ISOLATED_NUMBER_CONFIDENCE = 0.3
MIN_TEXT_CONFIDENCE = 0.8
MIN_SHORT_TEXT_CONFIDENCE = 0.95
MAX_SHORT_TEXT_ALPHANUMERICS = 2
MIN_SYMBOL_LINE_CONFIDENCE = 0.9
MAX_ORNAMENT_TOKENS = 2
MIN_ORNAMENT_ALPHANUMERICS = 25
MIN_ORNAMENT_REPEATS_PER_CHARACTER = 2.5
MAX_ORNAMENT_CONFIDENCE = 0.85


def compute_confidence(tokens: Sequence[Token]) -> float:
    """Return the geometric mean of the confidence per character, or 0 if there are no characters."""
    character_count = sum(len(token.characters) for token in tokens)
    if not character_count:
        return 0.0
    return math.exp(sum(math.log(token.confidence + 1e-30) for token in tokens) / character_count)


def compute_legibility(hypotheses: Sequence[LineHypothesis], lines: Sequence[Line]) -> float:
    """Return a score from 0 to 1 for how much `lines`, recognized as `hypotheses`, resemble the model's language."""
    tokens = [token for hypothesis in hypotheses for token in hypothesis]
    character_count = sum(len(token.characters) for token in tokens)
    confidence = compute_confidence(tokens)
    # A model can be fairly confident on another script, but its output then seldom forms long words.
    lexicon_score = LEXICON_WEIGHT * count_lexicon_characters(tokens) / max(1, character_count)
    quality = max(CONFIDENCE_WEIGHT * confidence + lexicon_score, confidence - CONFIDENCE_ONLY_PENALTY)
    min_character_count = MIN_CHARACTERS_PER_LINE_HEIGHT * sum(map(compute_aspect_ratio, lines))
    return quality * min(1, character_count / max(1, min_character_count))


def count_lexicon_characters(tokens: Sequence[Token]) -> int:
    """Return the number of characters in lexicon words that are too long to match by accident."""
    return sum(
        len(token.characters)
        for token in tokens
        if token.is_in_lexicon and len(token.characters) >= MIN_LONG_WORD_CHARACTERS
    )


def compute_aspect_ratio(line: Line) -> float:
    """Return the width of `line` in units of its height."""
    box = Box.from_points(line.polygon)
    return box.width / max(1, box.height)


def is_isolated_number(tokens: LineHypothesis, confidence: float) -> bool:
    """Return whether the line is a single number, on which models have a low `confidence` even when correct."""
    return len(tokens) == 1 and tokens[0].text.isdigit() and confidence > MIN_ISOLATED_NUMBER_CONFIDENCE


def is_noise(tokens: LineHypothesis, confidence: float, layout_confidence: float) -> bool:
    """Return whether a line is not text. The lower its `layout_confidence`, the higher the `confidence` it needs."""
    text = "".join(token.text for token in tokens)
    alphanumeric_count = sum(map(str.isalnum, text))
    # An ornamental border is recognized as one very long word with few distinct letters.
    is_ornament = (
        len(tokens) <= MAX_ORNAMENT_TOKENS
        and alphanumeric_count >= MIN_ORNAMENT_ALPHANUMERICS
        and len(set(text)) < alphanumeric_count / MIN_ORNAMENT_REPEATS_PER_CHARACTER
        and confidence < MAX_ORNAMENT_CONFIDENCE
    )
    if not alphanumeric_count or is_ornament:
        return min(confidence, layout_confidence) < MIN_SYMBOL_LINE_CONFIDENCE
    is_short = alphanumeric_count <= MAX_SHORT_TEXT_ALPHANUMERICS
    min_confidence = MIN_SHORT_TEXT_CONFIDENCE if is_short else MIN_TEXT_CONFIDENCE
    return confidence < min_confidence * (1 - layout_confidence**2)
