"""Diagnose text that the models in use cannot recognize, and name the `--lang` value that would.

In this module, `lang` is the run's value of `--lang`.
"""

from collections.abc import Sequence
from pathlib import Path

from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line, Problem, Region
from broadsheet.model.language import LANGUAGES
from broadsheet.ocr.language_files import AUTO_LANGUAGE, BUNDLED_MODELS
from broadsheet.ocr.quality import compute_aspect_ratio
from broadsheet.ocr.script_classifier import Script, classify_script

MIN_RECOGNITION_CONFIDENCE = 0.9
MIN_LAYOUT_CONFIDENCE = 0.8
"""The layout detector is less confident on the hatching in an engraving, which can resemble Hebrew."""
MIN_LINE_WIDTH_LINE_HEIGHTS = 6
MIN_FAILED_LINES = 3
MIN_FAILED_LINE_FRACTION = 0.7
MAX_CLASSIFIED_REGIONS = 4
MAX_CLASSIFIED_LINES = 6
LATIN_SCRIPT_CODES = ("eng", "frk")

PARTIALLY_SUPPORTED_CODES = ("pol", "ces", "hrv", "hun", "ron", "tur")
"""The detectable Latin-script languages that have letters outside the bundled alphabet."""
MIN_LANGUAGE_CHARACTERS = 150
MIN_LANGUAGE_FRACTION = 0.2

BUNDLED_CODE_BY_TAG = {"hy": "hye", "de-Latf": "frk", "fr": "fra", "de": "deu"}
CONFIDENCE_EXPONENT = 8
"""This power of a line's confidence gives misrecognized text almost no weight."""


def diagnose_illegible_page(lang: str, normalized_page: NormalizedPage, lines: Sequence[Line]) -> Problem:
    """Return the problem of a page that could not be recognized, of which `lines` are a sample."""
    script = classify_script(normalized_page, lines)
    if script and not _is_script_supported(script, lang):
        return _create_script_problem(lang, script)
    failure = "the text could not be read" if lang == AUTO_LANGUAGE else f"the text does not read as {lang}"
    return Problem("unrecognised", f"{failure}: it is too worn, or in another script or language (set --lang)")


def diagnose_unsupported_region(
    lang: str, normalized_page: NormalizedPage, detected_regions: Sequence[Region], recognized_regions: Sequence[Region]
) -> Problem | None:
    """Return a problem for the largest region of a legible page that failed because of its script, if there is one.

    `detected_regions` and `recognized_regions` are the same regions before and after recognition.
    """
    failures = []
    for detected_region, recognized_region in zip(detected_regions, recognized_regions, strict=True):
        if failed_lines := _find_failed_lines(detected_region, recognized_region):
            failures.append((detected_region, failed_lines))
    failures.sort(key=lambda failure: -len(failure[1]))
    for region, failed_lines in failures[:MAX_CLASSIFIED_REGIONS]:
        script = classify_script(normalized_page, failed_lines[:MAX_CLASSIFIED_LINES])
        if not script or script.lang in LATIN_SCRIPT_CODES or _is_script_supported(script, lang):
            continue
        page_line_count = sum(len(recognized_region.lines) for recognized_region in recognized_regions)
        if 2 * len(failed_lines) > page_line_count:
            return _create_script_problem(lang, script)
        page_lang = _infer_page_lang(recognized_regions) if lang == AUTO_LANGUAGE else lang
        message = f"part of the page looks like {script.name}, which --lang {page_lang}+{script.lang} reads"
        return Problem("unrecognised", message, region.box)
    return None


def diagnose_missing_letters(lang: str, recognized_regions: Sequence[Region]) -> Problem | None:
    """Return a problem if the page's language has accented letters that the bundled alphabet silently loses."""
    if lang != AUTO_LANGUAGE and not all(code in BUNDLED_MODELS for code in lang.split("+")):
        return None
    page_character_count = sum(len(region.text) for region in recognized_regions)
    min_character_count = max(MIN_LANGUAGE_CHARACTERS, MIN_LANGUAGE_FRACTION * page_character_count)
    for language in LANGUAGES:
        if language.code not in PARTIALLY_SUPPORTED_CODES:
            continue
        character_count = sum(len(region.text) for region in recognized_regions if region.language == language.tag)
        if character_count > min_character_count:
            failure = f"the text looks like {language.name}, and the bundled model lacks some of its letters"
            return Problem("unrecognised", f"{failure}: --lang {language.code} reads them")
    return None


def _find_failed_lines(detected_region: Region, recognized_region: Region) -> list[Line]:
    """Return the long text lines with a low recognition confidence, or none if they are too few to matter."""
    long_line_count = 0
    failed_lines = []
    for line, recognized_line in zip(detected_region.lines, recognized_region.lines, strict=True):
        if line.confidence > MIN_LAYOUT_CONFIDENCE and compute_aspect_ratio(line) > MIN_LINE_WIDTH_LINE_HEIGHTS:
            long_line_count += 1
            if recognized_line.confidence < MIN_RECOGNITION_CONFIDENCE:
                failed_lines.append(line)
    min_failed_count = max(MIN_FAILED_LINES, MIN_FAILED_LINE_FRACTION * long_line_count)
    return failed_lines if len(failed_lines) >= min_failed_count else []


def _create_script_problem(lang: str, script: Script) -> Problem:
    failure = "the text is in no bundled script" if lang == AUTO_LANGUAGE else f"the text does not read as {lang}"
    return Problem("unrecognised", f"{failure}: it looks like {script.name}, which --lang {script.lang} reads")


def _is_script_supported(script: Script, lang: str) -> bool:
    codes = list(BUNDLED_MODELS) if lang == AUTO_LANGUAGE else [Path(name).stem for name in lang.split("+")]
    script_model = BUNDLED_MODELS.get(script.lang, script.lang)
    return any(BUNDLED_MODELS.get(code, code) == script_model for code in codes)


def _infer_page_lang(recognized_regions: Sequence[Region]) -> str:
    """Return the bundled language code of the region with the most confidently recognized text."""

    def count_confident_characters(region: Region) -> float:
        return sum(len(line.text) * line.confidence**CONFIDENCE_EXPONENT for line in region.lines)

    return BUNDLED_CODE_BY_TAG.get(max(recognized_regions, key=count_confident_characters).language, "eng")
