"""Read the text that users supply for synthetic pages, synthetic lines and word lists."""

import unicodedata
from pathlib import Path

from broadsheet.errors import wrap_input_errors
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.model.reflow import join_lines
from broadsheet.ocr.language_detection import detect_script
from broadsheet.utils.paths import list_files
from broadsheet.utils.text_io import read_text

# A passage from a PAGE file is the start of one region.
MIN_PASSAGE_LINES = 3
MAX_PASSAGE_LINES = 12
SCRIPT_SAMPLE_CHARACTERS = 5000


def read_text_passages(path: Path) -> list[list[str]]:
    """Return the passages of each `.txt` or PAGE file at or under `path`. Files with no passage are omitted."""
    return [passages for passages in map(_read_passages, _list_text_files(path)) if passages]


def read_text_input(path: Path) -> str:
    """Return the text of `path`. Raise `InputError` if it cannot be read or decoded."""
    with wrap_input_errors(path):
        return read_text(path)


def choose_font_script(text: str) -> str:
    """Return the font catalog's name for the script of `text`. Latin text with a long s is set in blackletter."""
    script = detect_script(text[:SCRIPT_SAMPLE_CHARACTERS]).lower() or "latin"
    return "blackletter" if script == "latin" and "ſ" in text else script


def _list_text_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in list_files(path) if file.suffix.lower() in (".txt", ".xml")]


def _read_passages(path: Path) -> list[str]:
    passages = _read_page_passages(path) if path.suffix.lower() == ".xml" else read_text_input(path).splitlines()
    return [unicodedata.normalize("NFC", passage) for passage in passages if any(map(str.isalpha, passage))]


def _read_page_passages(path: Path) -> list[str]:
    passages = []
    for region in read_page_xml(path).regions:
        line_texts = [line.text for line in region.lines if line.text]
        if len(line_texts) >= MIN_PASSAGE_LINES:
            passages.append(join_lines(line_texts[:MAX_PASSAGE_LINES]))
    return passages
