"""Write in-memory images to temporary files, so that the runner reads them as it reads any scan."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from broadsheet import limits
from broadsheet.discovery.input_files import InputFiles
from broadsheet.discovery.path_metadata import FileMetadata
from broadsheet.discovery.scans import discover_scans
from broadsheet.errors import InputError, OutputError
from broadsheet.geometry import Array
from broadsheet.imaging.decode import PILLOW_DECODE_ERRORS, convert_to_scan, list_frames, read_scan_size
from broadsheet.model import Issue, Page

type ScanInput = str | os.PathLike[str] | Image.Image | Array | bytes | bytearray | memoryview | IO[bytes]

NAME_HASH_LENGTH = 12
PNG_COMPRESSION_LEVEL = 1


class _TemporaryScan(NamedTuple):
    path: str
    content_hash: str
    is_multi_page: bool


@dataclass(frozen=True)
class StagedInputs:
    """`files` are the scans of a run. Those in `temporary_paths` hold in-memory inputs."""

    files: InputFiles
    temporary_paths: frozenset[str]

    @property
    def has_user_paths(self) -> bool:
        return len(self.files.names) > len(self.temporary_paths)

    def remove_temporary_paths(self, issue: Issue) -> Issue:
        return replace(issue, pages=tuple(map(self._remove_temporary_path, issue.pages)))

    def _remove_temporary_path(self, page: Page) -> Page:
        source = page.source
        if source.path not in self.temporary_paths:
            return page
        problems = tuple(
            replace(problem, message=problem.message.replace(source.path, source.name)) for problem in page.problems
        )
        return replace(page, source=replace(source, path=""), problems=problems)


@contextmanager
def stage_inputs(inputs: ScanInput | Iterable[ScanInput]) -> Iterator[StagedInputs]:
    """Yield a file for each scan in `inputs`, in order. The temporary files are deleted when the block ends."""
    with ExitStack() as exit_stack:

        @cache  # A run on paths alone needs no writable temporary directory.
        def create_directory() -> str:
            return os.path.abspath(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="broadsheet-")))

        paths = []
        scans = []
        # Each item is written before the next is requested, because an iterator may reuse one object.
        for number, item in enumerate(_iterate_inputs(inputs), 1):
            if isinstance(item, str | os.PathLike):
                paths.append(Path(item))
                continue
            label = f"image {number}"
            data, content_hash = _encode_input(item, label)
            try:
                path = Path(create_directory(), f"broadsheet-image-{number}")
                path.write_bytes(data)
            except OSError as error:
                raise OutputError(f"{label}: its temporary file cannot be written: {error.strerror}") from error
            paths.append(path)
            scans.append(_TemporaryScan(str(path), content_hash, _count_pages(path, label) > 1))
        if not paths:
            raise InputError("[]", "no paths or images are given")
        files = discover_scans(paths)
        for scan in scans:
            if scan.is_multi_page:
                _assign_issue(files, [scan])
        _assign_issue(files, [scan for scan in scans if not scan.is_multi_page])
        yield StagedInputs(files, frozenset(scan.path for scan in scans))


def _iterate_inputs(inputs: object) -> Iterable[object]:
    is_single_input = isinstance(inputs, str | os.PathLike | np.ndarray | bytes | bytearray | memoryview)
    if isinstance(inputs, Iterable) and not is_single_input and not hasattr(inputs, "read"):
        return inputs
    return [inputs]


def _assign_issue(files: InputFiles, scans: Sequence[_TemporaryScan]) -> None:
    """Make `scans` one issue. Page names have the issue's hash, so two issues that share an image do not collide."""
    issue_hash = hashlib.sha256("".join(scan.content_hash for scan in scans).encode()).hexdigest()
    issue_name = f"image-{issue_hash[:NAME_HASH_LENGTH]}"
    for number, scan in enumerate(scans, 1):
        files.names[scan.path] = f"{issue_name}_{number:04}" if len(scans) > 1 else issue_name
        files.embedded_metadata[scan.path] = FileMetadata(scope=scans[0].path, issue_name=issue_name)


def _count_pages(path: Path, label: str) -> int:
    """Raise InputError for `label` if the file has an invalid header, or is a single page over the size limits."""
    try:
        frames = list_frames(path)
        if len(frames) == 1:
            read_scan_size(path, frames[0])
    except InputError as error:
        raise InputError(label, error.cause) from None  # The chained error would show the temporary path.
    return len(frames)


def _encode_input(item: object, label: str) -> tuple[bytes, str]:
    """Return the contents of a scan file that is equivalent to `item`, and a hash of its content."""
    try:
        if isinstance(item, JpegImageFile) and _is_undecoded_jpeg(item):
            # From a JPEG file only the luminance is decoded, which differs slightly from that of the RGB pixels.
            item = item.fp
        if isinstance(item, np.ndarray):
            item = _convert_array_to_image(item)
        if isinstance(item, Image.Image):
            return _encode_image(item)
        data = _read_data(item)
    except ValueError as error:
        raise InputError(label, str(error)) from error
    except PILLOW_DECODE_ERRORS as error:
        raise InputError(label, f"it cannot be read ({error})") from error
    return data, hashlib.sha256(data).hexdigest()


def _is_undecoded_jpeg(image: JpegImageFile) -> bool:
    """`decoderconfig` is set by `draft`, which changes the size or the mode."""
    return image.format == "JPEG" and bool(image.tile) and image.fp is not None and not image.decoderconfig


def _read_data(item: Any) -> bytes:
    if isinstance(item, io.TextIOBase):
        raise ValueError("the file object is in text mode: open it with mode 'rb'")
    if hasattr(item, "read"):
        if hasattr(item, "seekable") and item.seekable():
            item.seek(0)  # As in Pillow: a buffer that was just written is positioned at its end.
        item = item.read()
    if not isinstance(item, bytes | bytearray | memoryview):
        raise ValueError(
            f"its type is {type(item).__name__}: expected a path, a Pillow image, a NumPy array, bytes"
            " or a binary file object"
        )
    if not (data := bytes(item)):
        raise ValueError("the data is empty")
    return data


def _encode_image(image: Image.Image) -> tuple[bytes, str]:
    """Encode the grayscale pixels that the pipeline reads, because no one file format holds every mode."""
    _check_size(*image.size)
    if getattr(image, "tile", None) and getattr(image, "fp", None) is None:
        raise ValueError("its file was closed before its pixels were loaded")
    scan = convert_to_scan(image)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = scan.exif_orientation
    buffer = io.BytesIO()
    Image.fromarray(scan.pixels).save(buffer, "PNG", compress_level=PNG_COMPRESSION_LEVEL, exif=exif)
    # The PNG's bytes depend on the version of zlib.
    content_hash = hashlib.sha256(f"{scan.size} {scan.exif_orientation}".encode())
    content_hash.update(scan.pixels.data)
    return buffer.getvalue(), content_hash.hexdigest()


def _convert_array_to_image(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(
            f"the array's shape is {pixels.shape}: expected (height, width), or (height, width, channels)"
            " with 1, 3 or 4 channels"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    is_color = pixels.ndim == 3
    if pixels.dtype.kind == "b":
        pixels = pixels.astype(np.uint8) * 255
    elif pixels.dtype.name == "uint16":
        # Pillow keeps the high byte of a 16-bit color file.
        pixels = (pixels >> 8).astype(np.uint8) if is_color else pixels.astype(np.uint16)
    elif pixels.dtype.kind == "f":
        minimum, maximum = float(pixels.min()), float(pixels.max())
        limit = 255 if is_color else float(np.finfo(np.float32).max)
        if not 0 <= minimum <= maximum <= limit:
            raise ValueError(f"the array's values range from {minimum:g} to {maximum:g}: expected 0 to 1, or 0 to 255")
        pixels = pixels.astype(np.float32)
        if is_color:
            pixels = np.rint(pixels * (255 if maximum <= 1 else 1)).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        raise ValueError(f"the array's dtype is {pixels.dtype}: expected uint8, uint16, bool or a float type")
    return Image.fromarray(pixels)


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise ValueError(f"it is empty: its size is {width}x{height} pixels")
    limits.check_image_size(width, height)
