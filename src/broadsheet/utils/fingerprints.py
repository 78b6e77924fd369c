"""Compute fingerprints: short strings that change when a file or a value does."""

import hashlib
import os
import re
from collections.abc import Buffer
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import xxhash

from broadsheet.errors import wrap_input_errors

FINGERPRINT_HEX_DIGITS = 16
NANOSECONDS_PER_SECOND = 10**9


class FileStatus(NamedTuple):
    """What `stat` says about a file. Versions before 0.3.0 stored only the first two fields."""

    size: int
    modified_ns: int
    changed_ns: int | None = None
    inode: int | None = None

    @classmethod
    def parse(cls, text: str) -> FileStatus:
        return cls(*map(int, re.split(r"(?<=\d)-", text)))

    @property
    def size_and_second(self) -> tuple[int, int]:
        """What tar preserves."""
        return self.size, self.modified_ns // NANOSECONDS_PER_SECOND


def read_file_status(path: str | Path) -> str | None:
    """Return the text that `FileStatus.parse` takes, or None if the file is missing."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"


def is_same_status(first: str | None, second: str | None) -> bool:
    """Whether nothing has touched a file between two calls of `read_file_status`.

    The inode is ignored, because FAT and some network file systems number their files anew at each mount.
    """
    return first is not None and second is not None and first.rpartition("-")[0] == second.rpartition("-")[0]


def hash_file(path: str) -> str:
    """Return a hash of the file's bytes, or an empty string if it cannot be read."""
    return _hash_file_version(path, read_file_status(path))


@lru_cache(16)
def _hash_file_version(path: str, status: str | None) -> str:
    """The cache spares the pages of one PDF from reading it again."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError:
        return ""


def hash_content(data: Buffer) -> str:
    """Return the hash that `hash_file` would give. It takes 0.1 ms a megabyte."""
    return xxhash.xxh3_128_hexdigest(data)


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:FINGERPRINT_HEX_DIGITS]


def hash_values(*values: object) -> str:
    """Hash the `repr` of `values`."""
    return hash_bytes(ascii(values).encode())


def replace_paths_with_hashes(value: object) -> object:
    """Return `value` with each file path in it replaced by a hash of the file's content, so that files may move."""
    if isinstance(value, tuple | list):
        return list(map(replace_paths_with_hashes, value))
    if isinstance(value, Path) or (isinstance(value, str) and os.path.isabs(value) and os.path.isfile(value)):
        with wrap_input_errors(value):
            return hash_bytes(Path(value).read_bytes())
    return value
