"""Name, find and sort files, and write them atomically."""

import os
import re
import tempfile
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from broadsheet.errors import OutputError, UsageError, wrap_input_errors

IGNORED_DIRECTORIES = frozenset(
    {"lost+found", "System Volume Information", "$RECYCLE.BIN", "#recycle", "@eaDir", "__MACOSX"}
)
"""Operating systems and NAS devices keep these on a disk. They are unreadable, or hold thumbnails and deleted files."""


def get_cache_directory() -> Path:
    return Path(os.environ.get("BROADSHEET_CACHE") or platformdirs.user_cache_dir("broadsheet"))


def compute_natural_sort_key(path: str | Path) -> str:
    """Return a case-insensitive key that sorts page2 before page10, and a name before the names that extend it."""
    delimited_path = "\0".join(os.path.splitext(path)).replace(os.sep, "\1").casefold()
    return re.sub(r"\d+", lambda digits: f"\2{int(digits[0]):024}", delimited_path)


def walk_files(root: str, include_name: Callable[[str], bool] = bool) -> Iterator[str]:
    """Yield the paths of a directory's files in natural order, then those of its subdirectories.

    Hidden entries and `IGNORED_DIRECTORIES` are skipped. Symbolic links are followed, but no directory is visited
    twice. Paths are strings, because a million Path objects would take ten times the memory.
    """
    visited_directories = set()
    stack = [root]
    while stack:
        directory = stack.pop()
        real_path = os.path.realpath(directory)
        if real_path in visited_directories:
            continue
        visited_directories.add(real_path)
        file_names = []
        subdirectory_names = []
        with wrap_input_errors(directory), os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in IGNORED_DIRECTORIES:
                    continue
                if entry.is_dir():
                    subdirectory_names.append(entry.name + os.sep)
                elif include_name(entry.name):
                    file_names.append(entry.name)
        yield from (os.path.join(directory, name) for name in _sort_naturally(file_names))
        stack += (os.path.join(directory, name[:-1]) for name in reversed(_sort_naturally(subdirectory_names)))


def list_files(directory: Path) -> list[Path]:
    """Return the files that `walk_files` finds, in the natural order of their whole paths."""
    return list(map(Path, _sort_naturally(walk_files(str(directory)))))


def join_inside(directory: Path, name: str) -> Path:
    """Return `directory / name`. `name` may come from a stored result, so it is refused if it leads elsewhere."""
    return Path(join_strings_inside(str(directory), name))


def join_strings_inside(directory: str, name: str) -> str:
    """Do as `join_inside` in a tenth of the time, for paths that are made for every page of every run."""
    parts = name.replace(os.sep, "/").split("/")
    if (name and not parts[0]) or os.path.splitdrive(name)[0] or os.pardir in parts:
        raise UsageError(f"The page name {name!r} leads outside {directory}.")
    return os.path.join(directory, name)


def ensure_writable(directory: Path) -> None:
    """Create `directory`, and raise OutputError now, rather than after the work, if no file can be written in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise OutputError(f"{directory}: cannot be used as the output directory: {error.strerror}") from error


def write_atomically(path: Path, data: bytes | Iterable[bytes], temp_directory: Path | None = None) -> None:
    """Leave either the old file or the complete new one at `path`, even after a power cut.

    The data goes to a temporary file in `temp_directory`, or else beside `path`, which is then renamed.
    """
    temp_path = (temp_directory or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temp_path.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        temp_path.replace(path)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            temp_path.unlink()


def delete_empty_parents(directory: Path, name: str) -> None:
    """Delete the directories between `directory` and its former file `name` that are now empty."""
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (directory / parent).rmdir()


def get_layout_name(path: Path) -> str:
    """Return the name of the page or issue that a layout or METS file describes."""
    return re.sub(r"(?<=.)[._-]mets$", "", remove_suffix(path.name), flags=re.IGNORECASE)


def remove_suffix(path: str) -> str:
    """Remove a file's suffix, or both parts of `.page.xml` and `.alto.xml`."""
    return re.sub(r"(?<=[^/\\])(\.page|\.alto)$", "", os.path.splitext(path)[0], flags=re.IGNORECASE)


def normalize_unicode(name: str) -> str:
    """Return the NFC form. macOS stores the accents in file names as separate code points."""
    return unicodedata.normalize("NFC", name)


def find_file_variant(directory: Path, name: str) -> Path | None:
    """Find the file `name`, in either Unicode normal form and with its suffix in either case."""
    stem, suffix = os.path.splitext(name)
    stems = dict.fromkeys([stem, normalize_unicode(stem), unicodedata.normalize("NFD", stem)])
    suffixes = dict.fromkeys([suffix, suffix.lower(), suffix.upper()])
    candidates = (f"{directory}{os.sep}{stem}{suffix}" for stem in stems for suffix in suffixes)
    return next(map(Path, filter(os.path.isfile, candidates)), None)


def _sort_naturally(names: Iterable[str]) -> list[str]:
    """The inner sort breaks ties between names that differ only in case or leading zeros."""
    return sorted(sorted(names), key=compute_natural_sort_key)
