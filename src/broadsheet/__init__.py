"""Broadsheet turns scans of historical newspapers into text in reading order."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from broadsheet.version import __version__

if TYPE_CHECKING:
    from broadsheet.api import load, load_issues, read, read_issues, save
    from broadsheet.errors import BroadsheetError

__all__ = ["BroadsheetError", "__version__", "load", "load_issues", "read", "read_issues", "save"]

# Unless this is set before it is imported, ONNX Runtime stores a device id and reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Import a public name on its first use, so that `broadsheet --help` does not wait for OpenCV."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("broadsheet.errors" if name == "BroadsheetError" else "broadsheet.api"), name)
