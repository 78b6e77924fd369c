"""Find the sources of training lines: transcribed pages, line images with their text, and unlabeled scans."""

from dataclasses import dataclass, field
from pathlib import Path

from broadsheet.discovery.scan_lookup import TRANSCRIPTION_SUFFIX, ScanIndex
from broadsheet.errors import InputError
from broadsheet.formats.layout_reader import ALTO_ROOT_TAG, PAGE_ROOT_TAG, read_layout_document
from broadsheet.formats.xml_parser import read_root_tag
from broadsheet.imaging.decode import list_frames
from broadsheet.imaging.overlay import OVERLAY_SUFFIX
from broadsheet.model import Page, Source
from broadsheet.train.labels import attach_scan, infer_title, is_scan_file
from broadsheet.train.reviewed_pages import GroundTruth, ReviewSplit
from broadsheet.utils.paths import list_files


@dataclass(frozen=True)
class LineImage:
    """An image of one text line from the newspaper `title`."""

    image_path: Path
    transcription_path: Path
    title: str


@dataclass(frozen=True)
class LabelFile:
    """A PAGE or ALTO file. `region_transcriptions` holds the text that is stored on regions, by region id."""

    path: Path
    page: Page
    region_transcriptions: dict[str, str]


@dataclass(frozen=True)
class ScannedPage:
    """A page of the newspaper `title`. `is_held_out` marks an approved page that is reserved for validation."""

    source: Source
    title: str
    is_held_out: bool = False
    label_files: list[LabelFile] = field(default_factory=list)


type LineSource = LineImage | ScannedPage


def discover_line_sources(ground_truth: GroundTruth) -> list[LineSource]:
    """Return the line images, then the transcribed pages, then the unlabeled pages, under `ground_truth.paths`."""
    titles_by_file: dict[Path, str] = {}
    for input_path in ground_truth.paths:
        titles_by_file |= _infer_file_titles(input_path)
    images = [path for path in titles_by_file if is_scan_file(path) and not path.name.endswith(OVERLAY_SUFFIX)]
    scan_index = ScanIndex(images)

    line_images: list[LineImage] = []
    pages_by_scan: dict[tuple[str, int], ScannedPage] = {}
    for path, title in titles_by_file.items():
        if path.name.lower().endswith(TRANSCRIPTION_SUFFIX):
            line_images.append(LineImage(scan_index.require_scan(path), path, title))
        elif path.suffix.lower() == ".xml" and read_root_tag(path) in (PAGE_ROOT_TAG, ALTO_ROOT_TAG):
            label_file = _read_label_file(path, scan_index)
            source = label_file.page.source
            is_held_out = ground_truth.get_review_split(source) is ReviewSplit.HELD_OUT
            page = pages_by_scan.setdefault((source.path, source.frame), ScannedPage(source, title, is_held_out))
            page.label_files.append(label_file)

    line_image_paths = {line_image.image_path for line_image in line_images}
    for image in images:
        if image in line_image_paths:
            continue
        for frame in list_frames(image):
            source = Source(str(image), frame, 1, image.stem)
            pages_by_scan.setdefault((source.path, frame), ScannedPage(source, titles_by_file[image]))
    return [*line_images, *pages_by_scan.values()]


def _infer_file_titles(input_path: Path) -> dict[Path, str]:
    """Return the newspaper title of each file at or under `input_path`."""
    root = input_path.absolute()
    if root.is_file():
        return {root: infer_title(root, root.parent)}
    if not root.is_dir():
        raise InputError(input_path, "no such file or directory")
    return {path: infer_title(path, root) for path in list_files(root)}


def _read_label_file(path: Path, scan_index: ScanIndex) -> LabelFile:
    document = read_layout_document(path)
    return LabelFile(path, attach_scan(document.page, path, scan_index), document.transcriptions)
