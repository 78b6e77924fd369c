"""Find, read and write the class lists that give names to the class ids in YOLO label files."""

import json
import re
from pathlib import Path

import msgspec

from broadsheet.errors import wrap_input_errors
from broadsheet.model.class_aliases import LAYOUT_CLASSES, find_class_by_alias
from broadsheet.utils.paths import find_file_variant
from broadsheet.utils.text_io import read_text

CLASS_LIST_FILENAME = "classes.json"
CLASS_LIST_FILENAMES = CLASS_LIST_FILENAME, "classes.txt"
DATASET_CONFIG_FILENAMES = "data.yaml", "dataset.yaml", "obj.names"
MAX_DATASET_CONFIG_LEVELS = 2
"""How far above the label directory these count, as for train/labels/. Such common names higher up are unrelated."""
NON_LABEL_STEM_PATTERN = re.compile(r"classes|readme.*|train|val|valid|test", re.IGNORECASE)
"""Datasets also keep notes and lists of images in text files."""
MISSING_CLASS_LIST_MESSAGE = "YOLO labels need a classes.json, classes.txt or data.yaml in their directory or above it"


class _LabelStudioCategory(msgspec.Struct):
    id: int
    name: str


class _LabelStudioClassList(msgspec.Struct):
    categories: list[_LabelStudioCategory]


class _UltralyticsDatasetConfig(msgspec.Struct):
    names: list[str] | dict[int, str]


def write_class_list() -> bytes:
    """Return Broadsheet's classes in Label Studio's JSON format."""
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(LAYOUT_CLASSES)]
    return json.dumps({"categories": categories}, indent=1).encode()


def is_label_file(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or NON_LABEL_STEM_PATTERN.fullmatch(path.stem):
        return False
    return find_class_list(path) is not None


def find_class_list(label_path: Path) -> Path | None:
    """Return the nearest class list in or above the directory of `label_path`."""
    for level, directory in enumerate(label_path.absolute().parents):
        filenames = list(CLASS_LIST_FILENAMES)
        if level <= MAX_DATASET_CONFIG_LEVELS:
            filenames += DATASET_CONFIG_FILENAMES
        for filename in filenames:
            if path := find_file_variant(directory, filename):
                return path
    return None


def read_class_list(path: Path) -> dict[int, str]:
    """Return Broadsheet's class name for each class id in the file."""
    with wrap_input_errors(path, "not a list of classes"):
        names = _parse_class_names(read_text(path), path.suffix.lower())
    with wrap_input_errors(path):
        return {class_id: _resolve_class_name(name) for class_id, name in names.items()}


def _resolve_class_name(name: str) -> str:
    if layout_class := find_class_by_alias(name):
        return str(layout_class)
    raise ValueError(f"unknown class {name!r}; known are {', '.join(LAYOUT_CLASSES)}")


def _parse_class_names(text: str, suffix: str) -> dict[int, str]:
    match suffix:
        case ".json":
            class_list = msgspec.json.decode(text, type=_LabelStudioClassList, strict=False)
            return {category.id: category.name for category in class_list.categories}
        case ".yaml":
            try:
                names = msgspec.yaml.decode(text, type=_UltralyticsDatasetConfig, strict=False).names
            except (msgspec.DecodeError, RecursionError) as error:
                raise ValueError(" ".join(str(error).split())) from error  # PyYAML's message has several lines.
            return names if isinstance(names, dict) else dict(enumerate(names))
        case _:
            return dict(enumerate(line.strip() for line in text.splitlines() if line.strip()))
