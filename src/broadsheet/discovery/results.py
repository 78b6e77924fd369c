"""Find Broadsheet's JSON results."""

import re
from pathlib import Path

from broadsheet.errors import wrap_input_errors
from broadsheet.utils.paths import walk_files
from broadsheet.utils.text_io import decode_text

RESULT_HEADER_PATTERN = re.compile(r'"format"\s*:\s*"broadsheet"')


def find_result_files(input_path: Path) -> list[Path]:
    """Return `input_path` if it is a JSON file, or the results below it if it is a directory."""
    if not input_path.is_dir():
        return [input_path] if input_path.suffix.lower() == ".json" else []
    # The order is that in which scans are found, so that issues load in the order in which they were read.
    paths = map(Path, walk_files(str(input_path), lambda name: name.lower().endswith(".json")))
    return list(filter(_is_result_candidate, paths))


def _is_result_candidate(path: Path) -> bool:
    """Other programs' JSON is skipped. A damaged or empty result is not, so that loading it reports the damage."""
    with wrap_input_errors(path):
        text = decode_text(path.read_bytes(), errors="replace")
    return not text.strip("\0") or RESULT_HEADER_PATTERN.search(text) is not None
