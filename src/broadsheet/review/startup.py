"""Check the requirements of the review desk, update its index and start its server."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from broadsheet.index.refresh import ProgressFactory, open_index
from broadsheet.ocr.language_files import find_language_files
from broadsheet.utils.optional_dependencies import create_missing_extra_error

REQUIRED_MODULES = "fastapi", "uvicorn", "xstatic"


def start_review(
    output_directory: Path,
    port: int,
    lang: str | None,
    jobs: int | None,
    open_progress: ProgressFactory,
    on_listening: Callable[[str], None],
) -> None:
    """Serve `output_directory` until interrupted. `jobs` and `open_progress` apply to the initial indexing."""
    if not all(map(find_spec, REQUIRED_MODULES)):
        raise create_missing_extra_error("review", "The review desk")
    from broadsheet.review.server import run_server

    if lang:
        find_language_files(lang)  # to reject an unknown language now, and not at the first edit
    index = open_index(output_directory, jobs, open_progress, check_all_issues=True)
    run_server(index, port, lang, on_listening)
