"""Write labeled pages as a YOLO dataset. Scans are downscaled once, so that no training step decodes a full scan."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from broadsheet.execution.pool import parallel_map
from broadsheet.formats.yolo.labels import list_labeled_shapes
from broadsheet.geometry import Array, Box, make_rotation_matrix, make_translation_matrix
from broadsheet.imaging.decode import open_scan
from broadsheet.model import Page
from broadsheet.model.class_aliases import H_RULE_CLASS, V_RULE_CLASS
from broadsheet.model.transform import PageTransform
from broadsheet.train.labels import LabeledPage
from broadsheet.train.yolo.presets import YoloPreset
from broadsheet.utils.paths import write_atomically

MIN_SEPARATOR_THICKNESS_PIXELS = 12
"""In the downscaled image. A thinner box can fall between the detector's anchors, which are 8 pixels apart."""


def has_any_class(page: Page, classes: Sequence[str]) -> bool:
    return any(class_name in classes for class_name, _, _ in list_labeled_shapes(page))


def list_epoch_page_indices(pages: Sequence[LabeledPage], preset: YoloPreset) -> list[int]:
    """Return the indices into `pages`, with repetitions, that make up one epoch."""
    real_indices = [index for index, page in enumerate(pages) if not page.is_synthetic]
    synthetic_indices = [index for index, page in enumerate(pages) if page.is_synthetic]
    target_real_count = preset.real_pages_per_synthetic * len(synthetic_indices)
    real_repeat_count = max(1, round(target_real_count / max(1, len(real_indices))))
    indices = real_indices * real_repeat_count + synthetic_indices
    return indices * math.ceil(preset.min_epoch_pages / len(indices))


def write_dataset_pages(
    pages: Sequence[Page], classes: Sequence[str], image_size: int, directory: Path, jobs: int | None
) -> Iterator[None]:
    """Write each page's image and labels, and yield once per page. `image_size` is the longer side, in pixels."""
    return parallel_map(partial(_write_page, classes, image_size, directory), list(enumerate(pages)), jobs)


def write_dataset_config(epoch_page_indices: Sequence[int], classes: Sequence[str], directory: Path) -> Path:
    """Write the data.yaml file that the backends read, and return its path."""
    image_list = "".join(f"./images/{index}.jpg\n" for index in epoch_page_indices)
    write_atomically(directory / "train.txt", image_list.encode())
    # The backends require a validation set, although it is never used.
    write_atomically(directory / "val.txt", b"./images/0.jpg\n")
    config = {"path": str(directory.absolute()), "train": "train.txt", "val": "val.txt", "names": list(classes)}
    config_path = directory / "data.yaml"
    write_atomically(config_path, json.dumps(config).encode())
    return config_path


def _write_page(classes: Sequence[str], image_size: int, directory: Path, indexed_page: tuple[int, Page]) -> None:
    page_index, page = indexed_page
    image = _load_upright_image(page, image_size)
    page = _rotate_labels_upright(page)
    _, jpeg = cv2.imencode(".jpg", image)
    write_atomically(directory / "images" / f"{page_index}.jpg", jpeg.tobytes())
    min_separator_size = MIN_SEPARATOR_THICKNESS_PIXELS / np.array(image.shape[::-1])
    rows = []
    for class_name, polygon, _ in list_labeled_shapes(page):
        if class_name not in classes:
            continue
        top_left, bottom_right = np.reshape(Box.from_points(polygon), (2, 2)) / page.size
        size = bottom_right - top_left
        if class_name in (H_RULE_CLASS, V_RULE_CLASS):
            size = np.maximum(size, min_separator_size)
        center_and_size = np.concatenate([(top_left + bottom_right) / 2, size]).clip(0, 1)
        coordinates = " ".join(f"{value:.6f}" for value in center_and_size)
        rows.append(f"{classes.index(class_name)} {coordinates}\n")
    write_atomically(directory / "labels" / f"{page_index}.txt", "".join(rows).encode())


def _load_upright_image(page: Page, image_size: int) -> Array:
    """Return the scan of `page`, downscaled and rotated by a multiple of 90 degrees."""
    scaled_size = np.rint(np.array(page.size) * image_size / max(page.size)).clip(1).astype(int)
    pixels = open_scan(Path(page.source.path), page.source.frame).pixels
    return np.rot90(cv2.resize(pixels, scaled_size.tolist(), interpolation=cv2.INTER_AREA), -page.quarter_turns)


def _rotate_labels_upright(page: Page) -> Page:
    """Apply the rotation of `_load_upright_image` to the labels, which keep their scale."""
    width, height = page.size[::-1] if page.quarter_turns % 2 else page.size
    matrix = (
        make_translation_matrix(width / 2, height / 2)
        @ make_rotation_matrix(90 * page.quarter_turns)
        @ make_translation_matrix(*np.divide(page.size, -2))
    )
    return PageTransform.from_matrix(matrix, (width, height)).transform_page(page)
