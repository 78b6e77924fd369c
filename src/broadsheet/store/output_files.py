"""Write and delete result files, and never one that Broadsheet did not write or that was edited since.

Each group of files has a manifest in the store with their hashes. It is saved before the files, with both their old
and their new hashes, so it is right wherever a run is killed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from broadsheet.errors import InputError, OutputError
from broadsheet.formats.registry import FileGroup, OutputFile
from broadsheet.model import Page
from broadsheet.store.file_store import STORE_DIRECTORY_NAME
from broadsheet.utils.fingerprints import hash_content, hash_file, hash_values
from broadsheet.utils.json_codec import decode_json, encode_json, parse_json
from broadsheet.utils.paths import delete_empty_parents, join_inside, write_atomically

PROVENANCE_PATTERN = re.compile(
    rb'(<Created>|<LastChange>|<softwareVersion>|[Bb]roadsheet(?: |: |":"|" value="))\d[\w.:-]*'
)
"""The time of writing and the writer's version, in which two files of the same result may differ."""
MAX_LISTED_CONFLICTS = 3


class _Entry(msgspec.Struct):
    """`owners` identify the pages that the file was made from. With `is_planned`, a run's plan gave it its name."""

    hashes: list[str]
    owners: list[str]
    is_planned: bool


type _Manifest = dict[str, _Entry]


@dataclass
class WriteResult:
    """`conflicts` are the names of the files that were left as they are, and `errors` those that could not be made."""

    paths: dict[str, Path] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    errors: dict[str, InputError] = field(default_factory=dict)


@dataclass(frozen=True)
class OutputFiles:
    """The result files of `directory`. With `is_planned`, the caller is a run that holds its lock."""

    directory: Path
    is_planned: bool = False
    temp_directory: Path | None = None

    def write_files(self, files: Sequence[OutputFile]) -> WriteResult:
        """Outside a plan, two issues may have the same names. The second is then not written at all."""
        result = WriteResult()
        groups = _group_files(files)
        if not self.is_planned:
            for group, members in groups.items():
                manifest = self._load_manifest(group)
                foreign_names = (file.name for file in members if self._is_foreign(manifest.get(file.name), file))
                result.conflicts += (name for name in foreign_names if self._get_path(name).exists())
        for group, members in () if result.conflicts else groups.items():
            self._write_group(group, members, result)
        return result

    def list_unrecorded(self, files: Sequence[OutputFile]) -> list[OutputFile]:
        """Return those of `files` that exist, although no manifest has them."""
        unrecorded_files = []
        for group, members in _group_files(files).items():
            if existing_files := [file for file in members if os.path.lexists(self._get_path(file.name))]:
                manifest = self._load_manifest(group)
                unrecorded_files += [file for file in existing_files if file.name not in manifest]
        return unrecorded_files

    def adopt_files(self, files: Sequence[OutputFile], is_unedited: Callable[[OutputFile, Path], bool]) -> None:
        """Record as Broadsheet's own those of `files` that have no record and pass `is_unedited`."""
        for group, members in _group_files(self.list_unrecorded(files)).items():
            manifest = self._load_manifest(group)
            for file in members:
                path = self._get_path(file.name)
                if is_unedited(file, path):
                    manifest[file.name] = _Entry([hash_file(str(path))], _list_owners(file.pages), self.is_planned)
            self._save_manifest(group, manifest)

    def delete_renamed_files(self, group: FileGroup, new_name: str) -> None:
        """Delete the group's unedited files that the user has renamed, as happens to results beside their scans."""
        for name, entry in self._load_manifest(group).items():
            renamed = new_name + name.removeprefix(group.name)
            if name.startswith(group.name) and hash_file(str(self._get_path(renamed))) in entry.hashes:
                delete_file(self.directory, renamed)

    def delete_group(self, group: FileGroup) -> list[Path]:
        """Delete the files that runs wrote for a page or an issue, and return those that are kept as edited."""
        edited_paths = []
        for name, entry in self._load_manifest(group).items():
            path = self._get_path(name)
            if not path.exists():
                continue
            if hash_file(str(path)) in entry.hashes:
                delete_file(self.directory, name)
            else:
                edited_paths.append(path)
        delete_file(self.directory, _get_manifest_name(group))
        return edited_paths

    def _write_group(self, group: FileGroup, files: Sequence[OutputFile], result: WriteResult) -> None:
        manifest = self._load_manifest(group)
        contents = {}
        for file in files:
            try:
                data = file.write()
            except InputError as error:
                result.errors[file.name] = error
                continue
            if data is None:
                continue
            entry = manifest.get(file.name)
            path = self._get_path(file.name)
            hashes = [hash_content(data)]
            if os.path.lexists(path):
                current_hash = hash_file(str(path))
                is_own = entry is not None and current_hash in entry.hashes and not self._is_foreign(entry, file)
                if not is_own and not has_same_result(path, data):
                    result.conflicts.append(file.name)
                    continue
                hashes.append(current_hash)
            is_planned = self.is_planned or (entry is not None and entry.is_planned)
            manifest[file.name] = _Entry(list(dict.fromkeys(hashes)), _list_owners(file.pages), is_planned)
            contents[path] = data
            if group.kind != "shared":
                result.paths[file.name] = path
        if contents:
            self._save_manifest(group, manifest)
        for path, data in contents.items():
            write_atomically(path, data, self.temp_directory)

    def _is_foreign(self, entry: _Entry | None, file: OutputFile) -> bool:
        """Whether Broadsheet wrote a file of this name for other pages. Within a plan, the plan decides."""
        if entry is None or not file.pages or (entry.is_planned and self.is_planned):
            return False
        return set(entry.owners).isdisjoint(_list_owners(file.pages))

    def _get_path(self, name: str) -> Path:
        return join_inside(self.directory, name)

    def _load_manifest(self, group: FileGroup) -> _Manifest:
        with suppress(OSError, ValueError):
            return decode_json(self._get_path(_get_manifest_name(group)).read_bytes(), dict[str, _Entry])
        return {}

    def _save_manifest(self, group: FileGroup, manifest: _Manifest) -> None:
        write_atomically(self._get_path(_get_manifest_name(group)), encode_json(manifest), self.temp_directory)


def has_same_result(path: Path, data: bytes) -> bool:
    """Whether the file holds `data`, or what an earlier version or an earlier time would have given instead."""
    with suppress(OSError, ValueError, ElementTree.ParseError):
        old_data, new_data = (PROVENANCE_PATTERN.sub(rb"\1", content) for content in (path.read_bytes(), data))
        if old_data == new_data:
            return True
        if path.suffix == ".json":
            return _is_subset(parse_json(old_data), parse_json(new_data))
        if path.suffix == ".xml" and len(old_data) == len(new_data):  # attributes may be in another order
            return _canonicalize_xml(old_data) == _canonicalize_xml(new_data)
    return False


def describe_conflicts(directory: Path, names: Sequence[str]) -> str:
    listed_paths = ", ".join(str(directory / name) for name in names[:MAX_LISTED_CONFLICTS])
    remainder = f" and {len(names) - MAX_LISTED_CONFLICTS} more" if len(names) > MAX_LISTED_CONFLICTS else ""
    return (
        f"{listed_paths}{remainder}: not replaced, because Broadsheet did not write it for this page or issue, or it"
        " was edited since. Move it away and run the command again, or choose another output directory"
    )


def delete_file(directory: Path, name: str) -> None:
    """Delete the file if it exists, and the directories that this leaves empty."""
    path = join_inside(directory, name)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be removed: {error.strerror}") from error
    delete_empty_parents(directory, name)


def _canonicalize_xml(data: bytes) -> str:
    return ElementTree.canonicalize(data, with_comments=True)


def _is_subset(old_value: object, new_value: object) -> bool:
    """Later versions add keys to JSON results."""
    if isinstance(old_value, dict) and isinstance(new_value, dict):
        return bool(old_value or not new_value) and all(
            key in new_value and _is_subset(value, new_value[key]) for key, value in old_value.items()
        )
    if isinstance(old_value, list) and isinstance(new_value, list) and old_value != new_value:
        return len(old_value) == len(new_value) and all(map(_is_subset, old_value, new_value, strict=True))
    return old_value == new_value


def _group_files(files: Iterable[OutputFile]) -> dict[FileGroup, list[OutputFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.group].append(file)
    return groups


def _list_owners(pages: Sequence[Page]) -> list[str]:
    """A page is the same one if it has the same pixels, or comes from the same path, as a rescan does."""
    locations = [hash_values(page.source.path, page.source.frame) for page in pages if page.source.path]
    return [*locations, *(page.digest for page in pages if page.digest)]


def _get_manifest_name(group: FileGroup) -> str:
    return f"{STORE_DIRECTORY_NAME}/written/{group.name}.{group.kind}"
