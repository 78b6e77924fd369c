"""Convert a page to and from its JSON object, in which the typed state fields appear only in `settings`."""

from dataclasses import fields
from typing import Any

import msgspec

from broadsheet.model.page import STATE_DEFAULTS, Page

JSON_FIELD_NAMES = tuple(field.name for field in fields(Page) if field.name not in STATE_DEFAULTS)


def pack_page(page: Page) -> dict[str, Any]:
    """Return the value to encode."""
    return {name: getattr(page, name) for name in JSON_FIELD_NAMES}


def unpack_page(json_object: object) -> Page:
    """Build a page from a parsed JSON object, ignoring unknown keys. Raises ValueError."""
    page_fields = msgspec.convert(json_object, dict[str, Any])
    settings = msgspec.convert(page_fields.get("settings", {}), dict[str, str])
    state = {name: settings.get(name, default) for name, default in STATE_DEFAULTS.items()}
    return msgspec.convert(page_fields | state, Page)
