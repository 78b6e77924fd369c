"""Resolve `--lang` to .traineddata files: bundled, at a path, installed on this machine, or downloaded and verified."""

import hashlib
import logging
import os
import sys
from difflib import get_close_matches
from functools import cache
from importlib import resources
from pathlib import Path

from broadsheet.errors import MissingDependencyError, UsageError
from broadsheet.utils.paths import get_cache_directory, write_atomically

logger = logging.getLogger(__name__)

AUTO_LANGUAGE = "auto"
TRAINEDDATA_SUFFIX = ".traineddata"
DEFAULT_TESSDATA_URL = "https://raw.githubusercontent.com/tesseract-ocr/tessdata_fast/4.1.0"
MAX_DOWNLOAD_BYTES = 100_000_000
DOWNLOAD_TIMEOUT_SECONDS = 30
SYSTEM_TESSDATA_DIRECTORIES = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    "C:/Program Files/Tesseract-OCR/tessdata",
    f"{sys.prefix}/share/tessdata",
)

WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"
LATIN_MODEL_PATH = WEIGHTS_DIRECTORY / "latin.traineddata"
ARMENIAN_MODEL_PATH = WEIGHTS_DIRECTORY / "armenian.traineddata"
BLACKLETTER_MODEL_PATH = WEIGHTS_DIRECTORY / "blackletter.traineddata"
BUNDLED_MODELS = {
    "eng": LATIN_MODEL_PATH,
    "fra": LATIN_MODEL_PATH,
    "deu": LATIN_MODEL_PATH,
    "hye": ARMENIAN_MODEL_PATH,
    "frk": BLACKLETTER_MODEL_PATH,
    "deu_latf": BLACKLETTER_MODEL_PATH,
}


def find_language_files(lang: str) -> tuple[Path, ...]:
    """Return the distinct files for `lang`: `auto`, a code such as `hye`, a path, or codes and paths joined by `+`."""
    if lang == AUTO_LANGUAGE:
        return LATIN_MODEL_PATH, ARMENIAN_MODEL_PATH, BLACKLETTER_MODEL_PATH
    is_single_path = lang.endswith(TRAINEDDATA_SUFFIX) and Path(lang).is_file()  # A path may contain "+".
    names = [lang] if is_single_path else lang.split("+")
    paths = tuple(dict.fromkeys(_find_language_file(name.strip()) for name in names))
    logger.debug("lang=%r resolves to %s", lang, ", ".join(map(str, paths)))
    return paths


@cache
def load_checksums() -> dict[str, str]:
    """Return the SHA-256 of each downloadable file, by its relative path without the suffix."""
    rows = resources.files(__package__).joinpath("languages.sha256").read_text("ascii").splitlines()
    return {name.removesuffix(TRAINEDDATA_SUFFIX): checksum for checksum, name in map(str.split, rows)}


def _find_language_file(name: str) -> Path:
    if name in BUNDLED_MODELS:
        return BUNDLED_MODELS[name]
    if name.endswith(TRAINEDDATA_SUFFIX) or ("/" in name and Path(name).is_file()):
        path = Path(name).expanduser()
        if not path.is_file():
            raise MissingDependencyError(f"{name}: no such language file")
        return path.resolve()
    candidate_names = [name, f"script/{name}", name.removeprefix("script/")]
    for directory in _list_search_directories():
        for candidate_name in candidate_names:
            path = directory / (candidate_name + TRAINEDDATA_SUFFIX)
            if path.is_file():
                return path
    for candidate_name in candidate_names:
        if candidate_name in load_checksums():
            return _download_language_file(candidate_name)
    similar_codes = get_close_matches(name.lower()[:3], load_checksums())
    hint = f" Did you mean {' or '.join(similar_codes)}?" if similar_codes else ""
    raise UsageError(
        f"Unknown language {name!r}: give auto, a Tesseract code such as eng, hye or frk, or a path.{hint}"
    )


def _list_search_directories() -> list[Path]:
    prefix = os.environ.get("TESSDATA_PREFIX")
    prefix_directories = [Path(prefix), Path(prefix) / "tessdata"] if prefix else []
    return [*prefix_directories, *map(Path, SYSTEM_TESSDATA_DIRECTORIES), _get_download_directory()]


def _get_download_directory() -> Path:
    return get_cache_directory() / "tessdata"


def _download_language_file(name: str) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    filename = name + TRAINEDDATA_SUFFIX
    base_url = os.environ.get("BROADSHEET_TESSDATA_URL", DEFAULT_TESSDATA_URL).rstrip("/")
    url = f"{base_url}/{filename}"
    advice = f"Put {filename} in the directory that TESSDATA_PREFIX names, or install Tesseract's package for it."
    try:
        with urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
            data = response.read(MAX_DOWNLOAD_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        message = f"Language {name!r} is not installed, and the download of {url} failed: {error}. {advice}"
        raise MissingDependencyError(message) from error
    if hashlib.sha256(data).hexdigest() != load_checksums()[name]:
        raise MissingDependencyError(f"{url} does not match its pinned checksum, so it was discarded. {advice}")
    path = _get_download_directory() / filename
    write_atomically(path, data)
    return path
