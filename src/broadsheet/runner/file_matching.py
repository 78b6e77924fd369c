"""Recognize a run's input files among those of earlier runs, after any rename, move, copy or conversion.

A file is read for its hash only if its status has changed and an earlier file has the same size.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Protocol

from broadsheet.runner import tasks
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.utils.fingerprints import (
    NANOSECONDS_PER_SECOND,
    FileStatus,
    hash_file,
    is_same_status,
    read_file_status,
)
from broadsheet.utils.paths import remove_suffix

MAX_EQUAL_SIZE_FRACTION = 0.001
PATH_TAIL_LENGTHS = None, 2, 1, 0
"""Equal files are paired by their whole path, then by their directory and name, by their name, and in any way."""


class FileMapper(Protocol):
    def __call__[T](self, function: Callable[[str], T], paths: Sequence[str]) -> dict[str, T]:
        """Return the function's value for each path, except those on which it crashes."""


class FileMatcher:
    """The mappings lead from a path of this run to one of the previous plan.

    `origins` have the same bytes. `conversions` are gone, and had the same name but for the suffix.
    """

    def __init__(self, previous_plan: PreviousPlan, map_files: FileMapper) -> None:
        self._previous_plan = previous_plan
        self._map_files = map_files
        self.statuses: dict[str, str | None] = {}
        self.origins: dict[str, str] = {}
        self.conversions: dict[str, str] = {}
        self.claimed_paths: set[str] = set()
        self._moved_directories: dict[str, str] = {}
        self._old_directories: dict[str, str] = {}

    def add_files(self, paths: Sequence[str]) -> None:
        changed_files = {}
        for path in paths:
            status = self.statuses[path] = read_file_status(path)
            pages = self._previous_plan.get_pages(path)
            if pages and is_same_status(pages[0].file_status, status) and path not in self.claimed_paths:
                self.origins[path] = path
                self.claimed_paths.add(path)
            elif status and self._previous_plan.issues:
                changed_files[path] = FileStatus.parse(status)
        if changed_files:
            self._match_contents(changed_files)
            new_paths = changed_files.keys() - self.origins.keys() - self._previous_plan.pages_by_path.keys()
            self._match_conversions(sorted(new_paths), is_single_file=len(paths) == 1)

    def get_predecessor(self, path: str) -> str | None:
        """Return the earlier file that this one is, or replaces."""
        if old_path := self.origins.get(path) or self.conversions.get(path):
            return old_path
        return path if path in self._previous_plan.pages_by_path and path not in self.claimed_paths else None

    def locate_file(self, old_path: str) -> str:
        """Return where an earlier file should be, now that its directory may have moved."""
        directory, file_name = os.path.split(old_path) if self._moved_directories else ("", "")
        new_directory = self._moved_directories.get(directory)
        return os.path.join(new_directory, file_name) if new_directory else old_path

    def find_old_path(self, path: str) -> str:
        """Invert `locate_file`: return what `path` was before its directory moved."""
        directory, file_name = os.path.split(path) if self._old_directories else ("", "")
        old_directory = self._old_directories.get(directory)
        return os.path.join(old_directory, file_name) if old_directory else path

    def _match_contents(self, new_files: Mapping[str, FileStatus]) -> None:
        old_files = {
            path: FileStatus.parse(pages[0].file_status)
            for path, pages in self._previous_plan.pages_by_path.items()
            if pages[0].file_status and path not in self.claimed_paths
        }
        new_sizes = {status.size for status in new_files.values()}
        candidates = {path: status for path, status in old_files.items() if status.size in new_sizes}
        intact_paths = {path for path, status in candidates.items() if self._is_intact_elsewhere(path, status)}
        pairs = _Pairs(intact_paths)
        # Moving a directory changes nothing about its files.
        pairs.add_equal(new_files, candidates)
        old_hashes = self._load_hashes(pairs.list_unpaired_old(candidates), intact_paths, new_files)
        hashed_sizes = {candidates[path].size for path in old_hashes}
        unpaired_paths = [path for path in new_files if path not in pairs.origins]
        new_hashes = self._map_files(
            hash_file, [path for path in unpaired_paths if new_files[path].size in hashed_sizes]
        )
        pairs.add_equal(new_hashes, old_hashes, must_be_unique=False)
        unhashed_files = {path: status for path, status in candidates.items() if path not in old_hashes}
        self._match_unhashed(pairs, new_files, unhashed_files)
        self._accept_pairs(pairs.origins, intact_paths)

    def _is_intact_elsewhere(self, old_path: str, old_status: FileStatus) -> bool:
        """Whether the earlier file is still in place, outside this run. A file with its content is then a copy."""
        status = None if old_path in self.statuses else read_file_status(old_path)
        return status is not None and FileStatus.parse(status).size_and_second == old_status.size_and_second

    def _load_hashes(
        self, old_paths: Sequence[str], intact_paths: Collection[str], new_paths: Collection[str]
    ) -> dict[str, str]:
        new_names = set(map(os.path.basename, new_paths))
        hashes = {}
        unhashed_paths = []
        for path in old_paths:
            if path in intact_paths and os.path.basename(path) not in new_names:
                continue
            summaries = filter(None, map(self._previous_plan.load_summary, self._previous_plan.get_pages(path)))
            if (summary := next(summaries, None)) and summary.file_hash:
                hashes[path] = summary.file_hash
            elif path in intact_paths:
                unhashed_paths.append(path)
        hashes |= self._map_files(hash_file, unhashed_paths)
        return {path: file_hash for path, file_hash in hashes.items() if file_hash}

    def _match_unhashed(
        self, pairs: _Pairs, new_files: Mapping[str, FileStatus], old_files: Mapping[str, FileStatus]
    ) -> None:
        """A file has no hash if it is yet to be read, or was read by a version before 0.3.0."""
        if not old_files:
            return
        pairs.add_equal(new_files, old_files, lambda _, status: (status.size, status.modified_ns))
        # tar and zip keep only whole seconds.
        truncated_files = {
            path: status for path, status in new_files.items() if not status.modified_ns % NANOSECONDS_PER_SECOND
        }
        pairs.add_equal(truncated_files, old_files, lambda _, status: status.size_and_second)
        # A copy may lose its time. Its size is evidence only if the sizes vary, which those of raw scans do not.
        statuses = (pages[0].file_status for pages in self._previous_plan.pages_by_path.values())
        size_counts = Counter(FileStatus.parse(status).size for status in statuses if status)
        max_count = max(1, MAX_EQUAL_SIZE_FRACTION * size_counts.total()) if len(size_counts) > 1 else 0
        distinctive_files = {
            path: status for path, status in old_files.items() if size_counts[status.size] <= max_count
        }
        pairs.add_equal(new_files, distinctive_files, lambda path, status: (status.size, os.path.basename(path)))

    def _accept_pairs(self, origins: Mapping[str, str], intact_paths: Collection[str]) -> None:
        """A copy takes over only with most of its issue, since two issues may hold the same blank page or target."""
        previous_plan = self._previous_plan
        paired_counts = Counter(
            page.source.issue for old_path in origins.values() for page in previous_plan.get_pages(old_path)
        )
        for path, old_path in origins.items():
            issue = previous_plan.issues[previous_plan.get_pages(old_path)[0].source.issue]
            is_copy = old_path in intact_paths
            directory, old_directory = os.path.dirname(path), os.path.dirname(old_path)
            has_moved_with_issue = self._moved_directories.get(old_directory) == directory
            if is_copy and not has_moved_with_issue and 2 * paired_counts[issue.name] <= len(issue.pages):
                continue
            self.origins[path] = old_path
            self.claimed_paths.add(old_path)
            if directory != old_directory and (is_copy or not os.path.isdir(old_directory)):
                self._moved_directories.setdefault(old_directory, directory)
                self._old_directories.setdefault(directory, old_directory)

    def _match_conversions(self, new_paths: Sequence[str], is_single_file: bool) -> None:
        """Directories are converted as a whole. A single file may be another scan, so its picture is compared."""
        paths_by_stem = {remove_suffix(path): path for path in new_paths}
        for old_path in self._previous_plan.pages_by_path if new_paths else ():
            if old_path in self.claimed_paths or old_path in self.statuses:
                continue
            expected_path = self.locate_file(old_path)
            path = paths_by_stem.get(remove_suffix(expected_path))
            if not path or path in self.conversions or (path != expected_path and os.path.exists(expected_path)):
                continue
            if not is_single_file or self._has_same_image(path, old_path):
                self.conversions[path] = old_path
                self.claimed_paths.add(old_path)

    def _has_same_image(self, path: str, old_path: str) -> bool:
        summary = self._previous_plan.load_summary(self._previous_plan.get_pages(old_path)[0])
        if not summary or not summary.identity or not summary.identity.thumbnail:
            return True
        identity = self._map_files(tasks.identify_file, [path]).get(path)
        return identity is not None and identity.is_same_image(summary.identity)


class _Pairs:
    """`origins` maps new paths to old ones. One of `intact_paths` pairs only with a file of the same name."""

    def __init__(self, intact_paths: Collection[str]) -> None:
        self.origins: dict[str, str] = {}
        self._intact_paths = intact_paths

    def list_unpaired_old(self, old_paths: Collection[str]) -> list[str]:
        paired_paths = set(self.origins.values())
        return [path for path in old_paths if path not in paired_paths]

    def add_equal[T](
        self,
        new_files: Mapping[str, T],
        old_files: Mapping[str, T],
        get_key: Callable[[str, T], Hashable] = lambda _, value: value,
        must_be_unique: bool = True,
    ) -> None:
        """Pair the files that have equal keys. With `must_be_unique`, an ambiguous key pairs none."""
        new_keys = {path: get_key(path, value) for path, value in new_files.items()}
        old_keys = {path: get_key(path, value) for path, value in old_files.items()}
        for tail_length in PATH_TAIL_LENGTHS:
            groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
            for path in sorted(self.list_unpaired_old(old_keys), key=self._intact_paths.__contains__):
                if tail_length != 0 or path not in self._intact_paths:
                    groups[old_keys[path], _get_path_tail(path, tail_length)][1].append(path)
            for path, key in new_keys.items() if groups else ():
                if path not in self.origins and (group := groups.get((key, _get_path_tail(path, tail_length)))):
                    group[0].append(path)
            for new_paths, old_paths in groups.values():
                if not must_be_unique or len(new_paths) == len(old_paths) == 1:
                    self.origins.update(zip(new_paths, old_paths, strict=False))


def _get_path_tail(path: str, length: int | None) -> Hashable:
    return path if length is None else tuple(path.rsplit(os.sep, length)[1:])
