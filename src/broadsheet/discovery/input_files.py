"""The result of discovery, which is the same for scans and for layout files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from broadsheet.discovery.names import claim_unique_name
from broadsheet.discovery.path_metadata import FileMetadata
from broadsheet.formats.yolo.class_list import find_class_list
from broadsheet.model import Source
from broadsheet.model.layout_file import LayoutFile, LayoutFormat


@dataclass
class InputFiles:
    """The files that hold a run's pages. Each mapping is keyed by absolute path.

    `names` has every file, in reading order, with its output name. A file is a scan unless it is in `layout_files`.
    `embedded_metadata` is what METS files say. `unused_paths` are further files of the same pages, which no result may
    replace. `notices` are for the user.
    """

    names: dict[str, str] = field(default_factory=dict)
    layout_files: dict[str, LayoutFile] = field(default_factory=dict)
    embedded_metadata: dict[str, FileMetadata] = field(default_factory=dict)
    unused_paths: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def list_pages(names: Mapping[str, str], get_frames: Callable[[str], Sequence[int]]) -> list[Source]:
    """Return a source for each frame of each file in `names`. Grouping into issues sets their final numbers.

    A file with no frames cannot be opened. It still counts as a page, so that it fails alone and with its cause.
    """
    sources = []
    used_names: set[str] = set()
    for path, name in names.items():
        frames = get_frames(path) or [0]
        for number, frame in enumerate(frames, 1):
            page_name = f"{name}_{number:04}" if len(frames) > 1 else name
            sources.append(Source(path, frame, number, claim_unique_name(page_name, used_names)))
    return sources


def list_dependencies(path: str, layout_file: LayoutFile) -> Iterator[str]:
    """Yield the files other than `path` that an imported page is made from."""
    yield layout_file.scan_path
    yield from layout_file.companion_paths
    if layout_file.mets_path:
        yield layout_file.mets_path
    if layout_file.format is LayoutFormat.YOLO:
        class_lists = (find_class_list(Path(label_path)) for label_path in (path, *layout_file.companion_paths))
        yield from map(str, filter(None, class_lists))
