"""Embed a page's scan in a PDF without loss, as an XObject that fills the unit square."""

import io
import struct
from pathlib import Path
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image, ImageChops
from PIL.TiffImagePlugin import STRIPBYTECOUNTS, STRIPOFFSETS, TiffImageFile

from broadsheet.formats.pdf.page_copy import PageCopier
from broadsheet.formats.source_images import open_source_image
from broadsheet.model import Page

POINTS_PER_INCH = 72
DEFAULT_DPI = 300
MIN_PLAUSIBLE_DPI = 100
MAX_PLAUSIBLE_DPI = 1200

BITS_PER_COMPONENT_BY_MODE = {"1": 1, "I;16": 16}
DEVICE_SPACES_BY_CHANNEL_COUNT = {1: "/DeviceGray", 3: "/DeviceRGB", 4: "/DeviceCMYK"}
ICC_SIGNATURES_BY_CHANNEL_COUNT = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}
ICC_SIGNATURE_SLICE = slice(16, 20)

PNG_COMPRESSION_LEVEL = 3
PNG_PREDICTOR = 15
"""The /Predictor value that says that each row starts with its PNG filter type."""
PNG_SIGNATURE_BYTES = 8
PNG_CHUNK_HEADER = struct.Struct(">I4s")
PNG_CHUNK_CRC_BYTES = 4


class EmbeddedScan(NamedTuple):
    xobject: pikepdf.Object
    dpi: float


class ScanEmbedder:
    """Adds scans to one PDF. With `require_same_size`, an image whose size is not its page's is an InputError."""

    def __init__(self, pdf: pikepdf.Pdf, require_same_size: bool) -> None:
        self._pdf = pdf
        self._require_same_size = require_same_size
        self._page_copier = PageCopier(pdf)

    def embed_scan(self, page: Page) -> EmbeddedScan:
        path = Path(page.source.path)
        if copied_page := self._page_copier.copy_page(path, page.source.frame):
            return EmbeddedScan(copied_page.form, POINTS_PER_INCH * page.size[0] / copied_page.width_points)
        with open_source_image(page, self._require_same_size) as image:
            dpi = float(image.info.get("dpi", (0,))[0])
            if not MIN_PLAUSIBLE_DPI <= dpi <= MAX_PLAUSIBLE_DPI:
                dpi = DEFAULT_DPI
            return EmbeddedScan(self._embed_image(image, path), dpi)

    def _embed_image(self, image: Image.Image, path: Path) -> pikepdf.Object:
        data, entries = _encode_image(image, path)
        entries.Type = Name.XObject
        entries.Subtype = Name.Image
        entries.Width = image.width
        entries.Height = image.height
        entries.ColorSpace = self._build_color_space(image)
        entries.BitsPerComponent = _get_bits_per_component(image)
        return self._pdf.make_stream(data, entries)

    def _build_color_space(self, image: Image.Image) -> pikepdf.Object:
        """Return the image's ICC profile if that matches its channels, and otherwise a device color space."""
        channel_count = len(image.getbands())
        signature = ICC_SIGNATURES_BY_CHANNEL_COUNT[channel_count]
        profile = image.info.get("icc_profile")
        if isinstance(profile, bytes) and profile[ICC_SIGNATURE_SLICE] == signature:
            return pikepdf.Array([Name.ICCBased, self._pdf.make_stream(profile, N=channel_count)])
        return Name(DEVICE_SPACES_BY_CHANNEL_COUNT[channel_count])


def _encode_image(image: Image.Image, path: Path) -> tuple[bytes, Dictionary]:
    """Return the stream data of the image that was opened from `path`, and the entries that say how to decode it.

    JPEG and JPEG 2000 files are copied byte for byte, and a Group 4 TIFF stays in Group 4.
    """
    if image.format in ("JPEG", "MPO"):
        entries = Dictionary(Filter=Name.DCTDecode)
        if image.mode == "CMYK" and "adobe" in image.info:
            entries.Decode = [1, 0] * 4  # Adobe's CMYK JPEGs store inverted samples.
        return path.read_bytes(), entries
    if image.format == "JPEG2000":
        return path.read_bytes(), Dictionary(Filter=Name.JPXDecode)
    if image.mode == "1" and image.info.get("compression") == "group4":
        parameters = Dictionary(K=-1, Columns=image.width, Rows=image.height)
        return _encode_group4(image), Dictionary(Filter=Name.CCITTFaxDecode, DecodeParms=parameters)
    if image.mode == "CMYK":
        return image.tobytes(), Dictionary()  # PNG has no CMYK. Saving the PDF compresses the raw samples.
    parameters = Dictionary(
        Predictor=PNG_PREDICTOR,
        Colors=len(image.getbands()),
        BitsPerComponent=_get_bits_per_component(image),
        Columns=image.width,
    )
    return _encode_png_rows(image), Dictionary(Filter=Name.FlateDecode, DecodeParms=parameters)


def _get_bits_per_component(image: Image.Image) -> int:
    return BITS_PER_COMPONENT_BY_MODE.get(image.mode, 8)


def _encode_group4(image: Image.Image) -> bytes:
    """Return a bilevel image as one CCITT Group 4 stream.

    A TIFF's own data cannot be copied in general, because each of its strips is coded separately.
    """
    buffer = io.BytesIO()
    # Group 4 codes a 0 bit as white, whereas it is black in Pillow.
    ImageChops.invert(image).save(buffer, "TIFF", compression="group4", strip_size=image.width * image.height)
    buffer.seek(0)
    tags = TiffImageFile(buffer).tag_v2
    [offset] = tags[STRIPOFFSETS]
    [length] = tags[STRIPBYTECOUNTS]
    return buffer.getvalue()[offset : offset + length]


def _encode_png_rows(image: Image.Image) -> bytes:
    """Return the filtered and deflated rows that a PNG file holds in its IDAT chunks."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=PNG_COMPRESSION_LEVEL)
    png = buffer.getbuffer()
    chunks = []
    offset = PNG_SIGNATURE_BYTES
    while offset < len(png):
        length, chunk_type = PNG_CHUNK_HEADER.unpack_from(png, offset)
        offset += PNG_CHUNK_HEADER.size
        if chunk_type == b"IDAT":
            chunks.append(png[offset : offset + length])
        offset += length + PNG_CHUNK_CRC_BYTES
    return b"".join(chunks)
