"""Read a file's metadata from its path: by convention, or through the user's --pattern."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from broadsheet.discovery.dates import YEAR_REGEX, DateParser
from broadsheet.errors import UsageError
from broadsheet.utils.paths import normalize_unicode, remove_suffix

ISSUE_FIELDS = "title", "date", "edition", "issue"
DATE_REGEXES = (
    rf"{YEAR_REGEX}\d{{4}}",
    rf"{YEAR_REGEX}[-_. ]\d\d?[-_. ]\d\d?",
    rf"\d\d?[-_.]\d\d?[-_.]{YEAR_REGEX}",
    rf"(?<!\d){YEAR_REGEX}(?:-\d\d)?(?!\d)",
)
PATTERN_FIELD_REGEXES = {
    "title": r"[^/]+?",
    "date": "|".join(DATE_REGEXES),
    "year": YEAR_REGEX,
    "month": r"\d\d?",
    "day": r"\d\d?",
    "edition": r"[^/]+?",
    "issue": r"[^/]+?",
    "page": r"\d{1,6}",
}
DATED_PATH_PATTERN = re.compile(
    rf"(?:(?P<title>[^/]*[^\W\d_][^/]*?)[-_ /]+)?(?<!\d)(?:{YEAR_REGEX}/)?"
    r"(?P<year>1[5-9]\d\d)(?P<separator>[-_./]?)(?P<month>\d\d)(?P=separator)(?P<day>\d\d)"
    r"(?:(?:[-_/]ed[-_]?|(?<=\d{8}))(?P<edition>\d\d?))?(?!\d)[^/]*$"
)
PAGE_NUMBER_PATTERN = re.compile(r"(?i:p[a-z]*\.? ?)?(\d{1,6})")
INTEGER_PATTERN = re.compile(r"(\d{1,9})([.,]0{1,2})?")
"""A spreadsheet may save the edition 02 as 2.0."""


@dataclass(frozen=True, slots=True)
class FileMetadata:
    """What is known about one input file. `page_number` is that of its first frame.

    Files share an issue only if their `issue_fields` and their `scope` are equal. The scope keeps apart issues that
    have the same date and no title, but lie in different directories. Only a METS file gives an `issue_name`.
    """

    issue_fields: dict[str, str] = field(default_factory=dict)
    page_number: int | None = None
    scope: str = ""
    issue_name: str = ""

    @property
    def identifies_issue(self) -> bool:
        return bool(self.issue_name) or "date" in self.issue_fields or "issue" in self.issue_fields


NO_METADATA = FileMetadata()


def parse_file_metadata(values: Mapping[str, str], date_parser: DateParser, scope: str = "") -> FileMetadata:
    """Parse the fields of a CSV row or of a pattern's match. Raises ValueError."""
    fields = {name: _normalize_value(values[name]) for name in ISSUE_FIELDS if values.get(name, "").strip()}
    date_parts = filter(None, map(values.get, ("year", "month", "day")))
    if date_text := fields.get("date") or "-".join(date_parts):
        fields["date"] = date_parser.parse_date(date_text)
    page_number = None
    if page_text := values.get("page"):
        match = PAGE_NUMBER_PATTERN.fullmatch(_normalize_value(page_text))
        if not match:
            raise ValueError(f"the page {page_text!r} is not a whole number")
        page_number = int(match[1])
    return FileMetadata({name: fields[name] for name in ISSUE_FIELDS if name in fields}, page_number, scope)


def infer_issue_fields(relative_path: str) -> dict[str, str]:
    """Return the date in a path, with the title that precedes it and the edition that follows it.

    Only a complete date with its year first is trusted, and none since 2000, which may be the day of scanning.
    """
    if match := DATED_PATH_PATTERN.search(normalize_unicode(relative_path)):
        values = {name: value.replace("_", " ") for name, value in match.groupdict("").items()}
        with suppress(ValueError):
            return parse_file_metadata(values, DateParser()).issue_fields
    return {}


def match_path_pattern(pattern: str, paths: Iterable[str], date_format: str | None) -> dict[str, FileMetadata]:
    """Return the metadata of each path whose end matches `pattern`, with or without its suffix."""
    regex = _compile_pattern(normalize_unicode(pattern), date_format)
    depth = pattern.replace("\\", "/").strip("/").count("/") + 1
    matches = {}
    for path in paths:
        parts = normalize_unicode(path).split(os.sep)
        tail = "/".join(parts[-depth:])
        if match := regex.fullmatch(remove_suffix(tail)) or regex.fullmatch(tail):
            matches[path] = match.groupdict(), "/".join(parts[:-depth])
    date_parser = DateParser((values.get("date", "") for values, _ in matches.values()), date_format)
    metadata_by_path = {}
    for path, (values, parent_path) in matches.items():
        title = values.get("title", "").replace("_", " ")
        scope = "" if title else parent_path
        try:
            metadata_by_path[path] = parse_file_metadata(values | {"title": title}, date_parser, scope)
        except ValueError as error:
            raise UsageError(f"{path}: by the pattern {pattern}, {error}.") from error
    return metadata_by_path


def _normalize_value(value: str) -> str:
    """Remove differences in spacing and number format, which must not split an issue."""
    if match := INTEGER_PATTERN.fullmatch(value):
        return str(int(match[1]))
    return " ".join(re.sub("[\0-\x1f]", " ", value).split())


def _compile_pattern(pattern: str, date_format: str | None) -> re.Pattern[str]:
    field_regexes = dict(PATTERN_FIELD_REGEXES)
    if date_format:
        field_regexes["date"] = _convert_date_format_to_regex(date_format)
    fragments = []
    used_fields = set()
    for token in re.split(r"(\{[^{}]*\}|\*+)", pattern.replace("\\", "/").strip("/")):
        name = token[1:-1].strip().lower()
        if token.startswith("*"):
            fragments.append("[^/]*?")
        elif not (token.startswith("{") and token.endswith("}")):
            fragments.append(re.escape(token))
        elif name not in field_regexes:
            raise UsageError(f"Unknown field {token} in the pattern: choose from {', '.join(field_regexes)}.")
        else:
            fragments.append(f"(?P={name})" if name in used_fields else f"(?P<{name}>{field_regexes[name]})")
            used_fields.add(name)
    if not used_fields:
        raise UsageError(f"The pattern {pattern} has no field, such as {{date}} or {{page}}.")
    return re.compile("".join(fragments), re.IGNORECASE)


def _convert_date_format_to_regex(date_format: str) -> str:
    """The directives for weekday and month names match letters, and all others match digits."""
    return re.sub("%(.)", lambda match: r"[^\W\d_]+" if match[1] in "aAbB" else r"\d+", re.escape(date_format))
