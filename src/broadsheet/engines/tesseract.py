"""The reader that runs the Tesseract program. Each region is a separate image, which bypasses its page segmentation."""

import logging
import os
import subprocess
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from broadsheet.engines.base import TileResult
from broadsheet.engines.tiles import GLYPH_MARGIN_LETTER_HEIGHTS, Limits, LocalResult, Tile
from broadsheet.engines.word_box_engine import assign_words_to_lines
from broadsheet.errors import MissingDependencyError
from broadsheet.geometry import Box
from broadsheet.model import Word
from broadsheet.model.language import LANGUAGES
from broadsheet.ocr.language_files import TRAINEDDATA_SUFFIX
from broadsheet.ocr.text_normalization import normalize_word
from broadsheet.outside.client import RemoteClient
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import FallbackReason, NoAnswerError, sanitize_message

logger = logging.getLogger(__name__)

RECOGNITION_OPTIONS = ("--psm", "6", "--dpi", "300", "-c", "tessedit_create_tsv=1")
"""Page segmentation mode 6 treats the image as a single block of text."""
TSV_WORD_ROW_PREFIX = "5\t"
UNCOMPRESSED_TIFF_PARAMETERS = [cv2.IMWRITE_TIFF_COMPRESSION, 1]
MIN_LANGUAGE_FRACTION = 0.1
"""With `--lang auto`, a language is loaded if it has more than this fraction of the page's text."""
DEFAULT_LANGUAGE = "eng"
STDERR_TAIL_BYTES = 200


class TesseractReader:
    """A `PageReader` that runs `thread_count` Tesseract processes. Its `remote_client` only counts fallbacks."""

    limits = Limits(width=30_000, height=30_000, letter_height_range=(20, 24))

    def __init__(self, lang: str, remote_config: RemoteConfig, thread_count: int) -> None:
        self.remote_client = RemoteClient("tesseract", remote_config)
        self._thread_count = thread_count
        names = [] if lang == "auto" else [name.strip() for name in lang.split("+")]
        model_paths = [Path(name).expanduser().absolute() for name in names if name.endswith(TRAINEDDATA_SUFFIX)]
        # Tesseract accepts only one data directory.
        self._data_options = ["--tessdata-dir", str(min(path.parent for path in model_paths))] if model_paths else []
        self._requested_languages = [Path(name).stem if name.endswith(TRAINEDDATA_SUFFIX) else name for name in names]
        self._installed_languages = _run_tesseract(*self._data_options, "--list-langs").splitlines()[1:]
        self.provenance = "-".join(_run_tesseract("--version").split()[:2])
        for language in self._requested_languages:
            if language not in self._installed_languages:
                raise self._create_missing_language_error(language)

    def read_page(self, local_result: LocalResult) -> list[TileResult]:
        tiles = local_result.split_by_region()
        languages = self._requested_languages or self._select_languages(local_result)
        logger.debug("Running Tesseract on %d regions with the languages %s", len(tiles), "+".join(languages))
        batches = [tiles[offset :: self._thread_count] for offset in range(min(self._thread_count, len(tiles)))]
        with ThreadPoolExecutor(self._thread_count) as executor:
            results_by_batch = executor.map(partial(self._read_batch, languages), batches)
            return [result for results in results_by_batch for result in results]

    def _read_batch(self, languages: list[str], tiles: Sequence[Tile]) -> list[TileResult]:
        """Read `tiles` as the frames of one TIFF file, so that Tesseract loads its models once."""
        images = [tile.render_image(GLYPH_MARGIN_LETTER_HEIGHTS) for tile in tiles]
        _, tiff = cv2.imencodemulti(".tiff", images, UNCOMPRESSED_TIFF_PARAMETERS)
        arguments = ["stdin", "stdout", *self._data_options, "-l", "+".join(languages), *RECOGNITION_OPTIONS]
        try:
            tsv = _run_tesseract(*arguments, image=tiff.tobytes())
        except NoAnswerError as error:
            return [TileResult(tile, {}, error) for tile in tiles]
        words_by_tile = _parse_tsv(tsv, len(tiles), languages[0])
        return [_create_tile_result(tile, words) for tile, words in zip(tiles, words_by_tile, strict=True)]

    def _select_languages(self, local_result: LocalResult) -> list[str]:
        """Return Tesseract's codes for the languages that the local recognizer detected, the most frequent first.

        The most frequent language must be installed; the others are skipped if they are not.
        """
        character_counts: Counter[str] = Counter()
        for line, tag in zip(local_result.lines, local_result.languages, strict=True):
            if tag:
                character_counts[tag] += len(line.text)
        selected_codes = []
        for tag, character_count in character_counts.most_common():
            if character_count <= MIN_LANGUAGE_FRACTION * character_counts.total():
                break
            codes = [language.code for language in LANGUAGES if language.tag == tag]
            installed_codes = [code for code in codes if code in self._installed_languages]
            if installed_codes:
                selected_codes.append(installed_codes[0])
            elif not selected_codes:
                raise self._create_missing_language_error(codes[-1] if codes else tag)
        if not selected_codes and DEFAULT_LANGUAGE not in self._installed_languages:
            raise self._create_missing_language_error(DEFAULT_LANGUAGE)
        return selected_codes or [DEFAULT_LANGUAGE]

    def _create_missing_language_error(self, language: str) -> MissingDependencyError:
        return MissingDependencyError(
            f"Tesseract has no data for the language {language}. "
            f"Install it, or set --lang to an installed language: {', '.join(self._installed_languages)}."
        )


def _parse_tsv(tsv: str, frame_count: int, language: str) -> list[list[Word]]:
    """Return the words of each frame in Tesseract's TSV output, with boxes in the frame's pixels."""
    words_by_frame: list[list[Word]] = [[] for _ in range(frame_count)]
    for row in tsv.split("\n"):
        if not row.startswith(TSV_WORD_ROW_PREFIX):
            continue
        fields = row.split("\t")
        frame_index = int(fields[1]) - 1
        left, top, width, height = map(int, fields[6:10])
        confidence = float(fields[10]) / 100
        text = normalize_word(fields[11].strip(), language)
        words_by_frame[frame_index].append(Word(text, Box(left, top, left + width, top + height), confidence))
    return words_by_frame


def _create_tile_result(tile: Tile, words: list[Word]) -> TileResult:
    try:
        return TileResult(tile, assign_words_to_lines(tile, words))
    except NoAnswerError as error:
        return TileResult(tile, {}, error)


def _run_tesseract(*arguments: str, image: bytes = b"") -> str:
    """Return Tesseract's output. A failure on an `image` is a fallback, and any other is an installation error."""
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # Tesseract is slower with its internal threads.
    command = ["tesseract", *arguments]
    try:
        process = subprocess.run(command, input=image, capture_output=True, env=environment, check=False)
    except OSError as error:
        raise MissingDependencyError(f"--engine tesseract needs the program tesseract: {error.strerror}") from error
    if process.returncode:
        stderr_tail = process.stderr[-STDERR_TAIL_BYTES:].decode(errors="replace")
        message = f"Tesseract exited with code {process.returncode}: {sanitize_message(stderr_tail)}"
        if image:
            raise NoAnswerError(FallbackReason.REJECTED, message)
        raise MissingDependencyError(message)
    return process.stdout.decode(errors="replace")
