"""Decoding of the file formats that archives hold, and rejection of unreadable files."""

import io
import zlib

import numpy as np
import pikepdf
import pytest
from PIL import ExifTags, Image

from broadsheet.errors import InputError
from broadsheet.imaging.decode import list_frames, open_scan

GRADIENT = np.tile(np.linspace(0, 255, 200).astype(np.uint8), (120, 1))
GRADIENT_IMAGE = Image.fromarray(GRADIENT)
BLACK = np.zeros_like(GRADIENT)


def encode_image(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


SAMPLE_FILES = {
    "grey.tif": encode_image(GRADIENT_IMAGE, "TIFF", compression="tiff_lzw"),
    "16-bit.tif": encode_image(Image.fromarray(GRADIENT.astype(np.uint16) * 257), "TIFF"),
    "12-bit.tif": encode_image(Image.fromarray(GRADIENT.astype(np.uint16) * 16), "TIFF"),
    "float.tif": encode_image(Image.fromarray(GRADIENT / np.float32(255)), "TIFF"),
    "cmyk.jpg": encode_image(GRADIENT_IMAGE.convert("CMYK"), "JPEG", quality=95),
    "colour.jpg": encode_image(GRADIENT_IMAGE.convert("RGB"), "JPEG", quality=95),
    "colour.jp2": encode_image(GRADIENT_IMAGE.convert("RGB"), "JPEG2000"),
    "lossless.webp": encode_image(GRADIENT_IMAGE, "WEBP", lossless=True),
    "palette.png": encode_image(GRADIENT_IMAGE.remap_palette(range(255, -1, -1)), "PNG"),
    "alpha.png": encode_image(Image.fromarray(np.dstack([BLACK, BLACK, BLACK, 255 - GRADIENT])), "PNG"),
    "really-a-png.jpg": encode_image(GRADIENT_IMAGE, "PNG"),
    "false-size.pdf": encode_image(GRADIENT_IMAGE, "PDF", resolution=7, quality=95),
}
"""The content of each file, by name. All of them decode to `GRADIENT`."""


def build_encrypted_pdf():
    buffer = io.BytesIO()
    with pikepdf.open(io.BytesIO(SAMPLE_FILES["false-size.pdf"])) as document:
        document.save(buffer, encryption=pikepdf.Encryption(user="secret", owner="secret"))
    return buffer.getvalue()


def build_png_with_declared_size(side):
    """Return a small PNG whose header declares `side` by `side` pixels, with a valid checksum."""
    data = bytearray(encode_image(GRADIENT_IMAGE, "PNG"))
    data[16:24] = side.to_bytes(4, "big") * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4, "big")
    return bytes(data)


def truncate_data(data, fraction=0.5):
    return data[: int(len(data) * fraction)]


INVALID_FILES = {
    "empty.png": (b"", "empty"),
    "text.tif": (b"This page is missing.", "not a TIFF"),
    "partial.jpg": (SAMPLE_FILES["colour.jpg"][:-400], "truncated"),
    "partial.jp2": (truncate_data(SAMPLE_FILES["colour.jp2"]), "truncated"),
    "partial.png": (truncate_data(SAMPLE_FILES["alpha.png"]), "truncated"),
    "partial.tif": (truncate_data(SAMPLE_FILES["16-bit.tif"]), "truncated"),
    "partial.webp": (truncate_data(SAMPLE_FILES["lossless.webp"]), "truncated"),
    "partial.pdf": (truncate_data(SAMPLE_FILES["false-size.pdf"]), "truncated"),
    "password.pdf": (build_encrypted_pdf(), "encrypted"),
    "625-megapixels.png": (build_png_with_declared_size(25_000), "limit of 600 megapixels"),
    "10-gigapixels.png": (build_png_with_declared_size(100_000), "limit of 600 megapixels"),
}
"""The content of each file and the expected cause of its error, by name."""


@pytest.mark.parametrize("file_name", SAMPLE_FILES)
def test_every_format_decodes_to_same_pixels(file_name, tmp_path):
    path = tmp_path / file_name
    path.write_bytes(SAMPLE_FILES[file_name])
    actual = open_scan(path).pixels
    assert actual.shape == GRADIENT.shape
    assert np.abs(actual.astype(int) - GRADIENT).max() <= 4


@pytest.mark.parametrize("file_name", ["pages.tif", "pages.pdf"])
def test_multipage_file_has_one_frame_per_page(file_name, tmp_path):
    path = tmp_path / file_name
    GRADIENT_IMAGE.save(path, save_all=True, append_images=[GRADIENT_IMAGE.resize((90, 70))])
    assert [open_scan(path, frame).size for frame in list_frames(path)] == [(200, 120), (90, 70)]


def test_list_frames_skips_tiff_thumbnail(tmp_path):
    path = tmp_path / "page.tif"
    thumbnail = GRADIENT_IMAGE.resize((20, 12))
    thumbnail.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    GRADIENT_IMAGE.save(path, save_all=True, append_images=[thumbnail])
    assert list_frames(path) == [0]


@pytest.mark.parametrize("file_name", INVALID_FILES)
def test_decode_error_names_file_and_cause(file_name, tmp_path):
    data, expected_cause = INVALID_FILES[file_name]
    path = tmp_path / file_name
    path.write_bytes(data)
    with pytest.raises(InputError, match=f"{file_name}: .*{expected_cause}"):
        open_scan(path)


@pytest.mark.parametrize("fraction", [0.52, 0.7, 0.9])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_truncated_tiff_fails_only_on_incomplete_frame(fraction, compression, tmp_path):
    path = tmp_path / "pages.tif"
    data = encode_image(GRADIENT_IMAGE, "TIFF", compression=compression, save_all=True, append_images=[GRADIENT_IMAGE])
    path.write_bytes(truncate_data(data, fraction))
    assert list_frames(path) == [0, 1]
    assert open_scan(path, 0).size == GRADIENT_IMAGE.size
    with pytest.raises(InputError, match=r"pages\.tif: .*truncated"):
        open_scan(path, 1)
