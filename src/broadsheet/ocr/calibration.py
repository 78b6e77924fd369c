"""Calibrate a network's probability for a word, so that it estimates the probability that the word is correct."""

import math
import re

type Calibration = tuple[float, ...]
"""The weights of a logistic regression on the result of `compute_calibration_features`."""

IDENTITY_CALIBRATION: Calibration = (0.0, 1.0, 0.0, 0.0)
VERSION_STRING_KEY = ":calibration="
MAX_PROBABILITY = 0.9999
"""Clipping to this keeps the log-odds finite."""


def compute_calibration_features(probability: float, is_in_lexicon: bool, character_count: int) -> tuple[float, ...]:
    """Return a constant 1, the log-odds of `probability`, the lexicon flag, and the logarithm of the length."""
    clipped = min(MAX_PROBABILITY, max(1 - MAX_PROBABILITY, probability))
    return 1.0, math.log(clipped / (1 - clipped)), float(is_in_lexicon), math.log(max(1, character_count))


def apply_calibration(calibration: Calibration, probability: float, is_in_lexicon: bool, character_count: int) -> float:
    features = compute_calibration_features(probability, is_in_lexicon, character_count)
    log_odds = sum(map(float.__mul__, calibration, features, strict=True))
    return (1 + math.tanh(log_odds / 2)) / 2


def format_calibration(calibration: Calibration) -> str:
    """Return the suffix for a file's version string, the only component that Tesseract accepts as free text."""
    return VERSION_STRING_KEY + ",".join(f"{weight:.3f}" for weight in calibration)


def parse_calibration(version: str) -> Calibration:
    """Return the calibration in a file's `version` string, or the identity if there is none."""
    weights_pattern = ",".join(r"(-?\d+\.\d+)" for _ in IDENTITY_CALIBRATION)
    match = re.search(VERSION_STRING_KEY + weights_pattern, version)
    return tuple(map(float, match.groups())) if match else IDENTITY_CALIBRATION
