"""Make the ids of a layout file's elements unique and valid."""

import re
from collections.abc import Iterable, Sequence

XML_NAME_PATTERN = re.compile(r"[^\W\d][\w.-]*")


def make_ids_unique(ids: Iterable[str | None]) -> list[str]:
    """Return `ids`, with a generated id for any that is absent or repeated."""
    original_ids = list(ids)
    reserved_ids = set(original_ids)
    unique_ids: dict[str, None] = {}
    for number, element_id in enumerate(original_ids, 1):
        if not element_id or element_id in unique_ids:
            element_id = reserve_id(f"region{number}", reserved_ids)
        unique_ids[element_id] = None
    return list(unique_ids)


def make_ids_valid(ids: Sequence[str]) -> list[str]:
    """Replace ids that are not XML names, such as the bare numbers of some tools, as the writers need valid ones."""
    return make_ids_unique(element_id if XML_NAME_PATTERN.fullmatch(element_id) else None for element_id in ids)


def reserve_id(preferred_id: str, reserved_ids: set[str | None]) -> str:
    """Append underscores to `preferred_id` until it is unused, add it to `reserved_ids`, and return it."""
    while preferred_id in reserved_ids:
        preferred_id += "_"
    reserved_ids.add(preferred_id)
    return preferred_id
