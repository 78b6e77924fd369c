"""Identify the file types that can hold scans, without importing the decoders, which are slow to load."""

from pathlib import Path

MEDIA_TYPES = {
    ".tif": "image/tiff",
    ".tiff": "image/tiff",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".jp2": "image/jp2",
    ".j2k": "image/jp2",
    ".jpx": "image/jp2",
    ".jpf": "image/jp2",
    ".png": "image/png",
    ".webp": "image/webp",
    ".pdf": "application/pdf",
}
"""The media type of each lower-case file suffix."""
SCAN_SUFFIXES = set(MEDIA_TYPES)


def is_pdf(path: Path) -> bool:
    """Return whether the first kilobyte of the file contains the PDF signature."""
    with path.open("rb") as file:
        return b"%PDF-" in file.read(1024)
