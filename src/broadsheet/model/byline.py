"""Recognize a byline: the author's name under a headline."""

import re

from broadsheet.model.region import Kind, Region

BYLINE_PATTERN = re.compile(r"\W{0,2}(?:By|BY|[Pp]ar|PAR|Von|VON|Գրեց\W?|ԳՐԵՑ\W?) +(\w.{2,50})")
DETERMINERS = {"the", "a", "le", "la", "les", "un", "une", "der", "den", "dem", "des"}
"""A phrase that starts with one of these is not a name."""
MIN_NAME_WORDS = 2
MAX_NAME_WORDS = 5


def is_byline(region: Region) -> bool:
    """Return whether `region` is a signature, or one short line such as "By A. N. Other"."""
    if region.kind == Kind.SIGNATURE:
        return True
    match = BYLINE_PATTERN.fullmatch(region.text)
    if not match:
        return False
    name_words = match[1].split()
    return (
        MIN_NAME_WORDS <= len(name_words) <= MAX_NAME_WORDS
        and name_words[0].lower() not in DETERMINERS
        and name_words[0][0].isupper()
        and name_words[-1][0].isupper()
    )
