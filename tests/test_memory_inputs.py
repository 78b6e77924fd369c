"""`read` and `read_issues` on Pillow images, NumPy arrays, bytes and file objects."""

import io
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pypdfium2 as pdfium
import pytest
from cli_helpers import render_small_scan
from PIL import ExifTags, Image, ImageOps, ImageSequence

import broadsheet
from broadsheet import limits
from broadsheet.discovery.memory_inputs import stage_inputs
from broadsheet.errors import InputError, OutputError, UsageError
from broadsheet.formats.registry import FORMATS
from broadsheet.imaging.decode import open_scan
from broadsheet.model import Source

LONDON = render_small_scan("London")
PARIS = render_small_scan("Paris")
COLOR_IMAGE = ImageOps.colorize(LONDON, "navy", "wheat")
GRAY = np.asarray(LONDON)
RGB = np.asarray(COLOR_IMAGE)
RGBA = np.dstack([RGB, 255 - GRAY])


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path_factory, monkeypatch):
    """Every test also checks that no temporary file is left."""
    directory = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield directory
    assert list(directory.iterdir()) == []


def read_english(inputs, jobs=1):
    return broadsheet.read(inputs, lang="eng", jobs=jobs)


def encode_image(image, file_format="PNG", **options):
    buffer = io.BytesIO()
    image.copy().save(buffer, file_format, **options)  # Saving leaves encoder settings on the image.
    return buffer.getvalue()


def remove_sources(issue):
    pages = (replace(page, source=Source("", page.source.frame, page.source.number, "page")) for page in issue.pages)
    return replace(issue, pages=tuple(pages))


def list_cities(issue):
    return [page.text.split()[3] for page in issue.pages]


def assert_decodes_as_file(item, path):
    expected_scan = open_scan(path)
    with stage_inputs(item) as staged_inputs:
        [staged_path] = staged_inputs.temporary_paths
        scan = open_scan(Path(staged_path))
    np.testing.assert_array_equal(scan.pixels, expected_scan.pixels)
    assert scan.exif_orientation == expected_scan.exif_orientation


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "LAB", "I", "I;16", "I;16B", "F"])
def test_pillow_mode_decodes_as_its_file(mode, tmp_path):
    image = LONDON.convert("I").convert(mode) if mode.startswith("I") else COLOR_IMAGE.convert(mode)
    image.save(tmp_path / "scan.tif")
    assert_decodes_as_file(image, tmp_path / "scan.tif")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_opened_image_with_exif_orientation_equals_its_file(suffix, tmp_path):
    path = tmp_path / f"scan.{suffix}"
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    COLOR_IMAGE.rotate(90, expand=True).save(path, exif=exif)
    with Image.open(path) as image:
        assert_decodes_as_file(image, path)
        issue = read_english(image)
    assert list_cities(issue) == ["London"]
    assert remove_sources(issue) == remove_sources(read_english(path))


@pytest.mark.parametrize(
    ("pixels", "file_pixels"),
    [
        (GRAY, GRAY),
        (GRAY[:, :, None], GRAY),
        (GRAY.T, GRAY.T),
        (GRAY > 128, (GRAY > 128).astype(np.uint8) * 255),
        ((GRAY.astype(np.uint16) * 16).astype(">u2"), GRAY.astype(np.uint16) * 16),
        (GRAY / 255, GRAY),
        (GRAY.astype(np.float16), GRAY),
        (RGB, RGB[:, :, ::-1]),
        (RGB / 255, RGB[:, :, ::-1]),
        (RGB.astype(np.float32), RGB[:, :, ::-1]),
        (RGB.astype(np.uint16) * 257, RGB[:, :, ::-1].astype(np.uint16) * 257),
        (RGBA, RGBA[:, :, [2, 1, 0, 3]]),
        (RGBA / 255, RGBA[:, :, [2, 1, 0, 3]]),
    ],
)
def test_array_decodes_as_its_file(pixels, file_pixels, tmp_path):
    cv2.imwrite(tmp_path / "scan.png", file_pixels)
    assert_decodes_as_file(pixels, tmp_path / "scan.png")


@pytest.mark.parametrize("wrap_data", [bytes, bytearray, memoryview, io.BytesIO])
def test_file_contents_decode_as_their_file(wrap_data, tmp_path):
    COLOR_IMAGE.save(tmp_path / "scan.jpg")
    assert_decodes_as_file(wrap_data((tmp_path / "scan.jpg").read_bytes()), tmp_path / "scan.jpg")


@pytest.mark.parametrize("suffix", ["pdf", "tiff"])
def test_multi_page_buffer_equals_its_file(suffix, tmp_path):
    buffer = io.BytesIO()
    LONDON.copy().save(buffer, suffix, save_all=True, append_images=[PARIS.copy()])
    (tmp_path / f"scan.{suffix}").write_bytes(buffer.getvalue())
    issue = read_english(buffer)
    assert list_cities(issue) == ["London", "Paris"]
    assert remove_sources(issue) == remove_sources(read_english(tmp_path / f"scan.{suffix}"))


def test_iterator_that_reuses_one_image_gives_each_frame_to_the_workers():
    tiff = encode_image(PARIS, "TIFF", save_all=True, append_images=[LONDON.copy()])
    with Image.open(io.BytesIO(tiff)) as image:
        assert list_cities(read_english(ImageSequence.Iterator(image), jobs=2)) == ["Paris", "London"]


def test_paths_and_multi_page_files_are_separate_issues(tmp_path):
    (tmp_path / "1.png").write_bytes(encode_image(PARIS))
    tiff = encode_image(LONDON, "TIFF", save_all=True, append_images=[LONDON.copy()])
    issues = list(broadsheet.read_issues([PARIS, tiff, tmp_path / "1.png", GRAY], lang="eng", jobs=1))
    assert list(map(list_cities, issues)) == [["Paris", "London"], ["London", "London"], ["Paris"]]
    assert [issue.pages[0].source.path for issue in issues] == ["", "", str(tmp_path / "1.png")]


def test_more_than_100_images_are_one_issue_in_order():
    widths = list(range(140, 38, -1))
    [issue] = broadsheet.read_issues((Image.new("L", (width, 40), 255) for width in widths), layout="rlsa", jobs=1)
    assert [(page.source.number, page.size[0]) for page in issue.pages] == list(enumerate(widths, 1))


def test_issues_that_share_an_image_are_saved_without_collision_and_loaded(tmp_path):
    issues = [read_english([LONDON, PARIS]), read_english([LONDON, LONDON]), read_english(LONDON)]
    assert read_english(GRAY) == issues[2]
    assert re.fullmatch(r"image-[0-9a-f]{12}_0002", issues[0].pages[1].source.name)
    path_lists = [broadsheet.save(issue, tmp_path, list(FORMATS)) for issue in issues]
    for issue, paths in zip(issues, path_lists, strict=True):
        assert broadsheet.load(path for path in paths if path.suffixes == [".json"]) == issue
    assert len(set().union(*path_lists)) == sum(map(len, path_lists))
    with pdfium.PdfDocument(tmp_path / f"{issues[0].pages[0].source.issue}.searchable.pdf") as document:
        assert "Paris" in document[1].get_textpage().get_text_bounded()


def test_truncated_image_gives_a_warning_with_its_page_name():
    with pytest.warns(UserWarning, match=r"^image-[0-9a-f]{12}_0002: the image is truncated"):
        issue = read_english([LONDON, encode_image(PARIS)[:500]])
    assert [page.is_unreadable for page in issue.pages] == [False, True]


def open_closed_image():
    with Image.open(io.BytesIO(encode_image(LONDON))) as image:
        return image


@pytest.mark.parametrize(
    ("item", "expected_cause"),
    [
        (None, "its type is NoneType"),
        ([GRAY], "its type is list"),
        (b"", "the data is empty"),
        (b"text", "not a TIFF, JPEG"),
        (b"%PDF-1.7", "the PDF is truncated or damaged"),
        (io.StringIO("text"), "the file object is in text mode"),
        (np.zeros(5, np.uint8), "the array's shape is (5,)"),
        (np.zeros((3, 20, 20), np.uint8), "the array's shape is (3, 20, 20)"),
        (np.zeros((5, 5), np.int64), "the array's dtype is int64"),
        (np.full((5, 5), np.nan), "the array's values range from nan to nan"),
        (np.full((5, 5), -1.0), "the array's values range from -1 to -1"),
        (np.zeros((0, 5), np.uint8), "it is empty: its size is 5x0 pixels"),
        (np.broadcast_to(0.0, (30_000, 30_000)), "it is over the limit of 600 megapixels"),
        (Image.new("L", (limits.IMAGE_SIDE.maximum + 1, 1)), "it is over the limit of 100,000 pixels"),
        (encode_image(Image.new("L", (limits.IMAGE_SIDE.maximum + 1, 1))), "it is over the limit of 100,000 pixels"),
        (Image.open(io.BytesIO(encode_image(LONDON)[:500])), "it cannot be read (image file is truncated"),
        (open_closed_image(), "its file was closed"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_invalid_input_is_named_by_its_position(item, expected_cause):
    with pytest.raises(InputError, match="^" + re.escape(f"image 2: {expected_cause}")):
        broadsheet.read([LONDON, item])


def test_pattern_without_paths_is_a_usage_error():
    with pytest.raises(UsageError, match="every input is in memory"):
        broadsheet.read(LONDON, pattern="{date}")


def test_missing_temporary_directory_is_an_output_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(OutputError, match=r"^image 1: its temporary file cannot be written: No such file"):
        broadsheet.read(LONDON)


def test_abandoned_iterator_deletes_its_temporary_files(temporary_directory):
    issues = broadsheet.read_issues(LONDON, lang="eng")
    next(issues)
    assert len(list(temporary_directory.iterdir())) == 1
    del issues
    assert list(temporary_directory.iterdir()) == []
