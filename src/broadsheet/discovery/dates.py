"""Parse dates as archives write them, into ISO 8601: 1901-05-03, 1901-05 or 1901."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

YEAR_REGEX = r"(?:1[5-9]|20)\d\d"
YEAR_FIRST_PATTERN = re.compile(rf"({YEAR_REGEX})(?:(\d\d)(\d\d)|[-_./ ](\d\d?)(?:[-_./ ](\d\d?))?)?")
YEAR_LAST_PATTERN = re.compile(
    rf"(?P<first>\d\d?)(?P<separator>[-_./]) ?(?P<second>\d\d?)(?P=separator) ?(?P<year>{YEAR_REGEX})"
)
TIME_SUFFIX_PATTERN = re.compile(r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z)?$", re.IGNORECASE)
ORDINAL_OR_WEEKDAY_PATTERN = re.compile(r"(?<=\d)(st|nd|rd|th)\b|^[A-Za-z]+day\b")
MONTH_NAME_FORMATS = "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%B %Y", "%b %Y"
MONTHS_PER_YEAR = 12


class DateParser:
    """`sample_dates` are all the dates from one source: a single 25/05/1901 shows how to read 03/05/1901."""

    def __init__(self, sample_dates: Iterable[str] = (), date_format: str | None = None) -> None:
        self._date_format = date_format
        candidates = (YEAR_LAST_PATTERN.fullmatch(TIME_SUFFIX_PATTERN.sub("", text)) for text in sample_dates)
        matches = list(filter(None, candidates))
        self._has_day_first_sample = any(int(match["first"]) > MONTHS_PER_YEAR for match in matches)
        self._has_month_first_sample = any(int(match["second"]) > MONTHS_PER_YEAR for match in matches)

    def parse_date(self, text: str) -> str:
        """Raises ValueError, with advice, if `text` is invalid or ambiguous."""
        if self._date_format:
            with suppress(ValueError, re.error):
                return datetime.strptime(text, self._date_format).date().isoformat()
        date_text = TIME_SUFFIX_PATTERN.sub("", text)
        if match := YEAR_FIRST_PATTERN.fullmatch(date_text):
            return _format_iso_date(text, *(int(group) for group in match.groups() if group))
        if self._date_format:
            raise ValueError(f"the date {text!r} does not fit --date-format {self._date_format}")
        if match := YEAR_LAST_PATTERN.fullmatch(date_text):
            year, first, second = map(int, match.group("year", "first", "second"))
            if first == second or self._is_day_first(text, match["separator"]):
                return _format_iso_date(text, year, second, first)
            return _format_iso_date(text, year, first, second)
        words = re.findall(r"[^\W_]+", ORDINAL_OR_WEEKDAY_PATTERN.sub("", date_text))
        for date_format in MONTH_NAME_FORMATS:
            with suppress(ValueError):
                iso_date = datetime.strptime(" ".join(words), date_format).date().isoformat()
                return iso_date if "%d" in date_format else iso_date.rpartition("-")[0]
        raise ValueError(f"{text!r} is not a date with a four-digit year: write it as 1901-05-03, or set --date-format")

    def _is_day_first(self, text: str, separator: str) -> bool:
        if self._has_day_first_sample != self._has_month_first_sample:
            return self._has_day_first_sample
        if separator == "." and not self._has_month_first_sample:
            return True
        formats = f"%d{separator}%m{separator}%Y or %m{separator}%d{separator}%Y"
        raise ValueError(f"the date {text!r} may have its day or its month first: set --date-format to {formats}")


def _format_iso_date(text: str, year: int, *month_and_day: int) -> str:
    """The result has as many fields as are given. `text` is for the error message."""
    month, day = (*month_and_day, 1, 1)[:2]
    try:
        fields = date(year, month, day).isoformat().split("-")
    except ValueError:
        raise ValueError(f"{text!r} is not a date in the calendar") from None
    return "-".join(fields[: 1 + len(month_and_day)])
