"""Combine the metadata that the user supplies through --pattern and --metadata, in this run or in earlier ones."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from broadsheet.discovery.csv_metadata import read_csv_metadata
from broadsheet.discovery.path_metadata import NO_METADATA, FileMetadata, match_path_pattern
from broadsheet.errors import UsageError


@dataclass(frozen=True, slots=True)
class PathPattern:
    text: str
    date_format: str | None = None


@dataclass(frozen=True, slots=True)
class MetadataSource:
    """How the user described one file: by a `pattern` that its path matches, by a `row` of values, or by both."""

    pattern: PathPattern | None = None
    row: FileMetadata | None = None


class PreviousMetadata(NamedTuple):
    """A file's source in an earlier run, and the metadata that resulted."""

    source: MetadataSource
    metadata: FileMetadata


class UserMetadata(NamedTuple):
    """Both are by path, and have only the files that the user described."""

    sources: dict[str, MetadataSource]
    metadata: dict[str, FileMetadata]


@dataclass(frozen=True)
class MetadataOptions:
    """Where both give a field, the CSV file overrides the pattern. With `forget`, earlier runs' options are ignored."""

    pattern: str | None = None
    csv_path: Path | None = None
    date_format: str | None = None
    forget: bool = False

    def load_metadata(
        self, paths: Sequence[str], previous: Mapping[str, PreviousMetadata] | None = None
    ) -> UserMetadata:
        """A file that these options do not cover keeps its `previous` source. A new pattern discards its row too."""
        result = UserMetadata({}, {})
        previous = {} if self.forget or not previous else previous
        if not paths or not (self.pattern or self.csv_path or previous):
            return result
        matches = self._match_patterns(paths, previous)
        rows = read_csv_metadata(self.csv_path, paths, self.date_format) if self.csv_path else {}
        for path in paths:
            pattern, matched = matches.get(path, (None, NO_METADATA))
            row = rows.get(path)
            if row is None and (earlier := previous.get(path)):
                if earlier.source.pattern == pattern:
                    row = earlier.source.row
                elif pattern is None:  # the file was renamed, and no longer matches
                    row = earlier.metadata
            if pattern or row:
                result.sources[path] = MetadataSource(pattern, row)
                result.metadata[path] = _override(matched, row) if row else matched
        return result

    def _match_patterns(
        self, paths: Sequence[str], previous: Mapping[str, PreviousMetadata]
    ) -> dict[str, tuple[PathPattern, FileMetadata]]:
        """Try this run's pattern, then each file's own. A new file tries the one that most of the others have."""
        matches = {}
        if self.pattern:
            matches = _match_pattern(PathPattern(self.pattern, self.date_format), paths)
            if not matches:
                raise UsageError(
                    f"No scan's path ends like the pattern {self.pattern}. The last one tried was {paths[-1]}."
                )
        pattern_counts = Counter(filter(None, (earlier.source.pattern for earlier in previous.values())))
        usual_pattern = max(pattern_counts, key=pattern_counts.__getitem__, default=None)
        paths_by_pattern = defaultdict(list)
        for path in paths:
            pattern = previous[path].source.pattern if path in previous else usual_pattern
            if pattern and path not in matches:
                paths_by_pattern[pattern].append(path)
        for pattern, unmatched_paths in paths_by_pattern.items():
            matches |= _match_pattern(pattern, unmatched_paths)
        return matches


def _match_pattern(pattern: PathPattern, paths: Sequence[str]) -> dict[str, tuple[PathPattern, FileMetadata]]:
    metadata_by_path = match_path_pattern(pattern.text, paths, pattern.date_format)
    return {path: (pattern, metadata) for path, metadata in metadata_by_path.items()}


def _override(matched: FileMetadata, row: FileMetadata) -> FileMetadata:
    page_number = matched.page_number if row.page_number is None else row.page_number
    return FileMetadata(matched.issue_fields | row.issue_fields, page_number, row.scope)
