"""Read the files that users supply, within the size limit."""

from pathlib import Path

import webencodings

from broadsheet import limits


def read_bytes(path: Path) -> bytes:
    """Raises OSError, or ValueError if the file is over the limit."""
    limits.FILE_MEGABYTES.check(path.stat().st_size / 1e6)
    return path.read_bytes()


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, or the UTF-16 with a byte order mark that Windows saves as "Unicode text"."""
    return webencodings.decode(data, "utf-8", errors)[0]


def read_text(path: Path) -> str:
    """Raises OSError, or ValueError if the file is over the limit or is not Unicode."""
    try:
        return decode_text(read_bytes(path))
    except UnicodeDecodeError as error:
        raise ValueError('not Unicode text: save it as UTF-8, or from a spreadsheet as "CSV UTF-8"') from error
