"""Find the corrections files below an output directory, and keep the list of those that fit no page."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import OutputError
from broadsheet.store.corrections import CORRECTIONS_SUFFIX
from broadsheet.store.file_store import STORE_DIRECTORY_NAME, Store
from broadsheet.utils.fingerprints import FINGERPRINT_HEX_DIGITS, hash_bytes, read_file_status
from broadsheet.utils.json_codec import decode_json, encode_json
from broadsheet.utils.paths import IGNORED_DIRECTORIES, join_inside, write_atomically

FILE_NAME_PATTERN = re.compile(
    rf".+{re.escape(CORRECTIONS_SUFFIX)}(\.[0-9a-f]{{{FINGERPRINT_HEX_DIGITS}}})?", re.DOTALL
)
"""A file that is set aside ends in a hash of its content."""
UNPLACED_LIST_NAME = "unplaced.json"
UNPLACED_MESSAGE = "these corrections are set aside, because their page is gone or has other corrections"


class DirectoryListing(NamedTuple):
    """`status` is the directory's own, and `files` has that of each corrections file in it, by file name."""

    status: str | None
    subdirectories: list[str]
    files: dict[str, str | None]


type Snapshot = dict[str, DirectoryListing]
"""By path from the output directory."""


@dataclass(frozen=True)
class UnplacedFile:
    """`file` is relative to the output directory. The review queue lists it with page `page_number` of `issue`."""

    file: str
    issue: str
    page_number: int


def take_snapshot(store: Store, previous: Mapping[str, DirectoryListing] | None = None) -> Snapshot:
    """List only the directories that have changed since the `previous` snapshot."""
    snapshot = {}
    stack = [""]
    while stack:
        name = stack.pop()
        path = os.path.join(store.root, name)
        status = read_file_status(path)
        listing = previous.get(name) if previous else None
        if listing is None or listing.status != status:
            listing = _list_directory(path, status, is_root=not name)
        files = {file_name: read_file_status(os.path.join(path, file_name)) for file_name in listing.files}
        snapshot[name] = listing._replace(files=files)
        stack += (posixpath.join(name, subdirectory) for subdirectory in listing.subdirectories)
    return snapshot


def get_file_statuses(snapshot: Snapshot) -> dict[str, str | None]:
    """Return the status of each file, by path from the output directory."""
    return {
        posixpath.join(directory, file_name): status
        for directory, listing in snapshot.items()
        for file_name, status in listing.files.items()
    }


def get_page_name(file_name: str) -> str:
    """Return the name of the page that a corrections file lies beside, or lay beside until it was set aside."""
    return file_name.rpartition(CORRECTIONS_SUFFIX)[0]


def is_set_aside(file_name: str) -> bool:
    return not file_name.endswith(CORRECTIONS_SUFFIX)


def set_aside(store: Store, page_name: str, data: bytes) -> str:
    """Rename the page's corrections file, whose content is `data`, and return its new name."""
    file_name = f"{page_name}{CORRECTIONS_SUFFIX}.{hash_bytes(data)}"
    move_file(store, page_name + CORRECTIONS_SUFFIX, file_name)
    return file_name


def move_file(store: Store, old_name: str, new_name: str) -> None:
    old_path, new_path = (join_inside(store.output_directory, name) for name in (old_name, new_name))
    try:
        new_path.parent.mkdir(parents=True, exist_ok=True)
        old_path.replace(new_path)
    except OSError as error:
        raise OutputError(f"{old_path}: cannot be renamed to {new_path}: {error.strerror}") from error


def load_unplaced_files(store: Store) -> list[UnplacedFile]:
    """Return those that still exist."""
    return [entry for entry in _load_list(store) if os.path.exists(os.path.join(store.root, entry.file))]


def save_unplaced_files(store: Store, entries: Sequence[UnplacedFile]) -> None:
    previous_entries = _load_list(store)
    if previous_entries == list(entries):
        return
    with ExitStack() as exit_stack:
        for issue_name in {entry.issue for entry in (*previous_entries, *entries)}:
            exit_stack.enter_context(store.mark_changed(issue_name))
        write_atomically(store.directory / UNPLACED_LIST_NAME, encode_json(entries), store.temp_directory)


def describe_unplaced_files(store: Store, entries: Sequence[UnplacedFile]) -> str:
    others = f" So are {len(entries) - 1} more, which `broadsheet status` lists." if len(entries) > 1 else ""
    return f"warning: {store.output_directory / entries[0].file}: {UNPLACED_MESSAGE}.{others}"


def _load_list(store: Store) -> list[UnplacedFile]:
    with suppress(OSError, ValueError):  # the next run writes it again
        return decode_json((store.directory / UNPLACED_LIST_NAME).read_bytes(), list[UnplacedFile])
    return []


def _list_directory(path: str, status: str | None, is_root: bool) -> DirectoryListing:
    listing = DirectoryListing(status, [], {})
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                if name == STORE_DIRECTORY_NAME and not is_root and Store(Path(path)).plan_path.exists():
                    return DirectoryListing(status, [], {})  # another output directory
                if not name.startswith(".") and name not in IGNORED_DIRECTORIES:
                    listing.subdirectories.append(name)
            elif CORRECTIONS_SUFFIX in name and not name.startswith("._") and FILE_NAME_PATTERN.fullmatch(name):
                listing.files[name] = None
    return listing
