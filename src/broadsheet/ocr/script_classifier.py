"""Classify the script of lines that could not be recognized, from their images.

The classifier is a small recognition model that outputs one label per line: a letter of the line's script.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line
from broadsheet.ocr.language_files import WEIGHTS_DIRECTORY
from broadsheet.ocr.line_model import LineModel

MIN_VOTE_CONFIDENCE = 0.8
MIN_VOTE_FRACTION = 0.6


class Script(NamedTuple):
    """`lang` is the value of `--lang` that recognizes the script."""

    name: str
    lang: str


SCRIPT_BY_LABEL = {
    "ñ": Script("Latin", "eng"),
    "ſ": Script("blackletter", "frk"),
    "ﬓ": Script("Armenian", "hye"),
    "я": Script("Cyrillic", "rus"),
    "α": Script("Greek", "ell"),
    "א": Script("Hebrew", "heb"),
    "ع": Script("Arabic", "ara"),
    "ა": Script("Georgian", "kat"),
    "አ": Script("Ethiopic", "amh"),
    "अ": Script("Devanagari", "hin"),
    "অ": Script("Bengali", "ben"),
    "அ": Script("Tamil", "tam"),
    "ก": Script("Thai", "tha"),
    "字": Script("Chinese", "chi_tra"),
    "あ": Script("Japanese", "jpn"),
    "가": Script("Korean", "kor"),
}


def classify_script(normalized_page: NormalizedPage, lines: Sequence[Line]) -> Script | None:
    """Return the script on which most of `lines` agree, or None if they disagree or are not upright."""
    votes = Counter(
        tokens[0].text
        for tokens in _load_classifier().recognize_lines(normalized_page, lines)
        if len(tokens) == 1 and tokens[0].confidence > MIN_VOTE_CONFIDENCE
    )
    for label, vote_count in votes.items():
        if vote_count >= MIN_VOTE_FRACTION * len(lines):
            return SCRIPT_BY_LABEL.get(label)
    return None


@cache
def _load_classifier() -> LineModel:
    return LineModel(WEIGHTS_DIRECTORY / "scripts.traineddata", threads=1)
