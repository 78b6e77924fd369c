"""Metrics of recognized text: character error rate (CER) and Levenshtein similarity."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from broadsheet.evaluation.metrics.line_matching import AnnotatedRegion, MatchedLine
from broadsheet.evaluation.metrics.ratio import Ratio

PUNCTUATION_VARIANTS = {":": "։", "՝": "`", ".": "․", "-": "¬⸗‐‑–—―\xad", '"': "“”„‟«»", "'": "‘’‚՚"}
PUNCTUATION_TRANSLATION = str.maketrans(
    {variant: canonical for canonical, variants in PUNCTUATION_VARIANTS.items() for variant in variants}
)
LINE_END_HYPHENATION_PATTERN = re.compile(r" ?- *\n\s*")
SPACED_PUNCTUATION_PATTERN = re.compile(r" ?([^\w ]) ?")


def normalize_for_comparison(text: str) -> str:
    """Remove differences in transcription conventions.

    These are ligatures, variants of punctuation marks, line breaks with their hyphens, and spaces around punctuation.
    """
    text = unicodedata.normalize("NFKC", text).translate(PUNCTUATION_TRANSLATION)
    text = LINE_END_HYPHENATION_PATTERN.sub("", text)
    text = SPACED_PUNCTUATION_PATTERN.sub(r"\1", " ".join(text.split()))
    return text.strip().removesuffix("-")


def score_region_texts(ground_truth: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine]) -> Iterator[Ratio]:
    """Yield `cer` and `similarity` for each ground-truth region with a transcription. Missed lines count as errors."""
    texts_by_region = defaultdict(list)
    for match in matches:
        texts_by_region[match.ground_truth].append(match.text)
    for region in ground_truth:
        if not region.transcription:
            continue
        reference = normalize_for_comparison(region.transcription)
        hypothesis = normalize_for_comparison("\n".join(texts_by_region[region]))
        distance = Levenshtein.distance(reference, hypothesis)
        yield Ratio("cer", distance, len(reference))
        yield Ratio("similarity", 1 - distance / max(1, len(reference), len(hypothesis)))


def score_page_text(ground_truth: Sequence[AnnotatedRegion], predictions: Sequence[AnnotatedRegion]) -> Ratio:
    """Return `page_cer`, the CER of a page's concatenated text, in which errors of reading order count too."""
    reference = normalize_for_comparison("\n".join(region.transcription for region in ground_truth))
    predicted_texts = [predicted.region.text or predicted.transcription for predicted in predictions]
    hypothesis = normalize_for_comparison("\n".join(predicted_texts))
    error_rate = Levenshtein.distance(reference, hypothesis) / max(1, len(reference))
    return Ratio("page_cer", error_rate, 1 if reference else 0)
