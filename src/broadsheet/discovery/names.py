"""Make output names that are unique, whatever the file system's case rules, and short enough for it."""

import os

MAX_NAME_BYTES = 220
"""File systems allow 255, and the suffixes need the rest."""


def claim_unique_name(name: str, used_names: set[str]) -> str:
    """Return `name`, or `name~2` and so on if it is in use, and add it to the case-folded `used_names`."""
    directory, separator, stem = name.rpartition("/")
    while len(os.fsencode(stem)) > MAX_NAME_BYTES:
        stem = stem[:-1]
        name = directory + separator + stem
    unique_name = name
    copy_number = 1
    while unique_name.casefold() in used_names:
        copy_number += 1
        unique_name = f"{name}~{copy_number}"
    used_names.add(unique_name.casefold())
    return unique_name


def get_naming_root(input_directory: str, input_count: int) -> str:
    """Return the prefix that a file's path loses to become its name. Of several inputs, each keeps its own name."""
    return os.path.join(os.path.dirname(input_directory) if input_count > 1 else input_directory, "")
