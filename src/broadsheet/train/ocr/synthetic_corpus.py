"""Load the text and the fonts from which synthetic lines are rendered."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageFont

from broadsheet.errors import InputError, MissingDependencyError
from broadsheet.train.synth.font import Font
from broadsheet.train.synth.scripts import load_scripts
from broadsheet.train.texts import choose_font_script, read_text_passages

logger = logging.getLogger(__name__)

SCRIPT_SAMPLE_SENTENCES = 100
# Font coverage is tested on the first characters of the first sentences.
COVERAGE_SAMPLE_SENTENCES = 50
COVERAGE_SAMPLE_CHARACTERS_PER_SENTENCE = 9
COVERAGE_FONT_SIZE_PIXELS = 24
MIN_COVERAGE_FRACTION = 0.5


@dataclass(frozen=True)
class SyntheticCorpus:
    font_paths: tuple[Path, ...]
    sentences: tuple[str, ...]


def load_synthetic_corpus(text_paths: Sequence[Path], font_paths: Sequence[Path]) -> SyntheticCorpus | None:
    """Return None if there are no `text_paths`. The default fonts are those of synthetic pages in the text's script."""
    if not text_paths:
        return None
    sentences = [sentence for path in text_paths for sentence in _read_sentences(path)]
    font_files = [file for path in font_paths for file in _list_font_files(path)] or _list_default_fonts(sentences)
    if not _has_font_coverage(font_files, sentences):
        raise MissingDependencyError("No font covers the letters of --text: specify suitable fonts with --fonts.")
    return SyntheticCorpus(tuple(font_files), tuple(sentences))


def _read_sentences(path: Path) -> list[str]:
    sentences = [passage for file_passages in read_text_passages(path) for passage in file_passages]
    if not sentences:
        raise InputError(path, "contains no text for --text")
    return sentences


def _list_font_files(path: Path) -> list[Path]:
    """Return the font files at or under `path`. Raise `InputError` if there is none, or if one cannot be opened."""
    files = sorted(path.rglob("[!.]*.[oOtT][tT][fFcC]")) if path.is_dir() else [path]
    if not files:
        raise InputError(path, "contains no .ttf or .otf fonts")
    for file in files:
        try:
            ImageFont.FreeTypeFont(file)
        except OSError as error:
            raise InputError(file, f"not a usable font ({error})") from error
    return files


def _list_default_fonts(sentences: Sequence[str]) -> list[Path]:
    stride = 1 + len(sentences) // SCRIPT_SAMPLE_SENTENCES
    script_name = choose_font_script(" ".join(sentences[::stride]))
    logger.debug("Using the default fonts of the script %r", script_name)
    for script in load_scripts():
        if script.name == script_name:
            return [*script.body_fonts, *script.display_fonts]
    return []


def _has_font_coverage(font_files: Sequence[Path], sentences: Sequence[str]) -> bool:
    prefixes = (
        sentence[:COVERAGE_SAMPLE_CHARACTERS_PER_SENTENCE] for sentence in sentences[:COVERAGE_SAMPLE_SENTENCES]
    )
    letters = "".join(filter(str.isalpha, "".join(prefixes)))
    fonts = (Font(file, COVERAGE_FONT_SIZE_PIXELS) for file in font_files)
    return any(len(font.filter_printable(letters)) >= MIN_COVERAGE_FRACTION * len(letters) for font in fonts)
