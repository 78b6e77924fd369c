"""Export labeled pages as a dataset: the scans in SPLIT/images/, with their labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from broadsheet.discovery.names import claim_unique_name
from broadsheet.errors import UsageError
from broadsheet.formats.registry import FORMATS, Format, resolve_formats, save_issue
from broadsheet.imaging.decode import open_scan
from broadsheet.model import Issue, Page, Source
from broadsheet.model.class_aliases import LAYOUT_CLASSES
from broadsheet.train.dataset_splits import load_dataset_splits
from broadsheet.train.labels import LabeledPage
from broadsheet.utils.paths import write_atomically

# Other tools read the remaining image formats less reliably.
PORTABLE_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class DatasetExportOptions:
    """The options of `broadsheet labels export`. `formats` is comma-separated, and `split` is like "80/10/10"."""

    input_directories: Sequence[Path]
    output_directory: Path
    formats: str
    split: str
    seed: int


def export_dataset(options: DatasetExportOptions) -> None:
    formats = resolve_formats(options.formats)
    splits = load_dataset_splits(options.input_directories, options.split, options.seed)
    directory = options.output_directory
    # Files from an earlier export could put one newspaper title in two splits.
    if any((directory / name).exists() for name in splits):
        raise UsageError(f"{directory} already contains a dataset: choose an empty directory for --out.")
    used_names: set[str] = set()
    for name, pages in splits.items():
        if pages:
            _write_split(pages, directory / name, formats, used_names)
    if FORMATS["yolo"] in formats:
        _write_yolo_config(splits, directory / "data.yaml")


def _write_split(
    labeled_pages: Sequence[LabeledPage], directory: Path, formats: Sequence[Format], used_names: set[str]
) -> None:
    image_directory = directory / "images"
    pages = []
    for labeled_page in labeled_pages:
        name = claim_unique_name(labeled_page.page.source.name, used_names)
        pages.append(_copy_scan(labeled_page.page, image_directory, name))
    for output_format in formats:
        # The YOLO writer adds labels/ itself. Other label files go beside their scans.
        label_directory = directory if output_format is FORMATS["yolo"] else image_directory
        save_issue(Issue(tuple(pages)), label_directory, [output_format])


def _write_yolo_config(splits: Mapping[str, Sequence[LabeledPage]], path: Path) -> None:
    rows = [f"{name}: {name}/images\n" for name, pages in splits.items() if pages]
    rows.append(f"names: {json.dumps(LAYOUT_CLASSES)}\n")
    write_atomically(path, "".join(rows).encode())


def _copy_scan(page: Page, directory: Path, name: str) -> Page:
    """Copy the scan, or convert it to a grayscale PNG, and return `page` with the copy as its source."""
    scan = Path(page.source.path)
    if scan.suffix.lower() in PORTABLE_IMAGE_SUFFIXES:
        target = directory / (name + scan.suffix)
        content = scan.read_bytes()
    else:
        target = directory / f"{name}.png"
        content = cv2.imencode(".png", open_scan(scan, page.source.frame).pixels)[1].tobytes()
    write_atomically(target, content)
    return replace(page, source=Source(str(target), 0, page.source.number, name))
