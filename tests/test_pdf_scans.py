"""The searchable PDF embeds images and the pages of input PDFs without loss."""

import zlib
from dataclasses import replace

import numpy as np
import pikepdf
import pypdf
import pypdfium2 as pdfium
import pytest
from factories import make_page, make_region
from pdf_helpers import attach_scan, extract_with_pdfium, extract_with_pypdf, render_first_page, save_pdf
from PIL import Image

from broadsheet.errors import InputError
from broadsheet.formats.pdf import page_copy

NOISE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)


def save_pdf_over_scan(scan_path, text="new"):
    page = make_page([make_region("r1_1", (5, 5, 50, 30), text)])
    return save_pdf(scan_path.parent, attach_scan(page, scan_path))


def read_scan_xobject(path):
    return pypdf.PdfReader(path).pages[0]["/Resources"]["/XObject"]["/Scan"]


def assert_same_pixels(pdf_path, image_path):
    [image_object] = pdfium.PdfDocument(pdf_path)[0].get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    actual = image_object.get_bitmap().to_pil().convert("RGB")
    np.testing.assert_array_equal(actual, Image.open(image_path).convert("RGB"))


@pytest.fixture
def jpeg_path(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(NOISE).resize((8, 6)).resize((80, 60)).save(path)
    return path


@pytest.fixture
def input_pdf_path(jpeg_path):
    """A PDF of `jpeg_path` with the invisible text "old"."""
    return save_pdf_over_scan(jpeg_path, "old").rename(jpeg_path.with_name("input.pdf"))


@pytest.mark.parametrize(
    ("filename", "mode"),
    [
        ("a.png", "RGB"),
        ("a.png", "P"),
        ("a.png", "RGBA"),
        ("a.tif", "1"),
        ("a.tif", "L"),
        ("a.jp2", "RGB"),
        ("a.webp", "RGB"),
    ],
)
def test_image_is_embedded_without_loss(tmp_path, filename, mode):
    Image.fromarray(NOISE).convert(mode).save(tmp_path / filename)
    assert_same_pixels(save_pdf_over_scan(tmp_path / filename), tmp_path / filename)


@pytest.mark.parametrize("photometric_interpretation", [0, 1])
@pytest.mark.parametrize("strip_size", [100, 10**6])
def test_group4_tiff_stays_in_group4(tmp_path, photometric_interpretation, strip_size):
    scan_path = tmp_path / "a.tif"
    image = Image.fromarray(NOISE[:, :77]).convert("1")
    image.save(scan_path, compression="group4", strip_size=strip_size, tiffinfo={262: photometric_interpretation})
    path = save_pdf_over_scan(scan_path)
    assert read_scan_xobject(path)["/Filter"] == "/CCITTFaxDecode"
    assert_same_pixels(path, scan_path)


@pytest.mark.parametrize(("filename", "mode"), [("a.jpg", "L"), ("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.jp2", "RGB")])
def test_jpeg_is_embedded_byte_for_byte(tmp_path, filename, mode):
    Image.new("RGB", (80, 60), (230, 220, 200)).convert(mode).save(tmp_path / filename)
    path = save_pdf_over_scan(tmp_path / filename)
    assert (tmp_path / filename).read_bytes() in path.read_bytes()
    assert render_first_page(path, 80).min() > 170


def test_cmyk_tiff_is_compressed_without_loss(tmp_path):
    image = Image.fromarray(NOISE).convert("CMYK")
    image.save(tmp_path / "a.tif")
    xobject = read_scan_xobject(save_pdf_over_scan(tmp_path / "a.tif"))
    assert xobject["/Filter"] == "/FlateDecode"
    assert xobject.get_data() == image.tobytes()


@pytest.mark.parametrize("unused_bits", [0, 4])
def test_16_bit_samples_are_kept_and_shifted_to_full_range(tmp_path, unused_bits):
    samples = (NOISE[..., 0].astype(np.uint16) * 256 + NOISE[..., 1]) >> unused_bits
    Image.fromarray(samples).save(tmp_path / "a.tif")
    expected = (samples << unused_bits).astype(">u2").tobytes()
    assert read_scan_xobject(save_pdf_over_scan(tmp_path / "a.tif")).get_data() == expected


@pytest.mark.parametrize("rotation_degrees", [0, 90])
def test_input_pdf_keeps_its_image_and_loses_its_text(jpeg_path, input_pdf_path, rotation_degrees):
    writer = pypdf.PdfWriter(input_pdf_path)
    writer.pages[0].rotate(rotation_degrees)
    writer.write(input_pdf_path)
    path = save_pdf_over_scan(input_pdf_path)
    assert extract_with_pdfium(path).split() == ["new"]
    assert extract_with_pypdf(path).split() == ["new"]
    assert jpeg_path.read_bytes() in path.read_bytes()
    assert np.abs(render_first_page(path, 240) - render_first_page(input_pdf_path, 240)).mean() < 2


def test_text_is_removed_from_nested_and_cyclic_forms(jpeg_path, input_pdf_path):
    with pikepdf.open(input_pdf_path, allow_overwriting_input=True) as pdf:
        page = pdf.pages[0]
        form = pdf.make_stream(page.Contents.read_bytes(), Subtype=pikepdf.Name.Form, BBox=page.MediaBox)
        form.Resources = page.Resources
        form.Resources.XObject.Cycle = form
        page.Resources = pikepdf.Dictionary(XObject=pikepdf.Dictionary(Form=form))
        page.Contents.write(b"/Form Do")
        pdf.save()
    assert extract_with_pdfium(input_pdf_path) == "old"
    path = save_pdf_over_scan(input_pdf_path)
    assert extract_with_pdfium(path) == "new"
    assert jpeg_path.read_bytes() in path.read_bytes()


def test_large_input_page_is_scaled_precisely(tmp_path):
    Image.new("L", (97, 97)).save(tmp_path / "input.pdf", resolution=1)
    form = read_scan_xobject(save_pdf_over_scan(tmp_path / "input.pdf"))
    assert form["/Matrix"][0] * form["/BBox"][2] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("defect", ["visible text", "damaged content", "oversized content"])
def test_input_page_that_cannot_be_copied_is_rendered(input_pdf_path, defect, monkeypatch):
    monkeypatch.setattr(page_copy, "MAX_DECODED_STREAM_BYTES", 100_000)
    with pikepdf.open(input_pdf_path, allow_overwriting_input=True) as pdf:
        contents = pdf.pages[0].Contents
        data = {
            "visible text": contents.read_bytes().replace(b"3 Tr", b"0 Tr"),
            "damaged content": b") " * 20 + contents.read_bytes(),
            "oversized content": contents.read_bytes() + b" " * 10**6,
        }[defect]
        contents.write(zlib.compress(data), filter=pikepdf.Name.FlateDecode)
        pdf.save()
    path = save_pdf_over_scan(input_pdf_path)
    assert read_scan_xobject(path)["/Subtype"] == "/Image"
    assert extract_with_pdfium(path) == "new"


@pytest.mark.parametrize("expected_message", ["needs a password", "truncated or damaged"])
def test_unreadable_input_pdf_raises_input_error(input_pdf_path, expected_message):
    page = attach_scan(make_page(), input_pdf_path)
    if expected_message == "needs a password":
        with pikepdf.open(input_pdf_path, allow_overwriting_input=True) as pdf:
            pdf.save(encryption=pikepdf.Encryption(user="user", owner="owner"))
    else:
        input_pdf_path.write_bytes(input_pdf_path.read_bytes()[:100])
    with pytest.raises(InputError, match=f"input.pdf: .*{expected_message}"):
        save_pdf(input_pdf_path.parent, page)


def test_output_is_deterministic(jpeg_path, input_pdf_path, tmp_path):
    first_page = attach_scan(make_page([make_region("r1_1", (5, 5, 50, 30), "one")]), input_pdf_path)
    second_page = replace(attach_scan(make_page(number=2), jpeg_path), orientation=90)
    first_path = save_pdf(tmp_path / "first", first_page, second_page)
    second_path = save_pdf(tmp_path / "second", first_page, second_page)
    assert first_path.read_bytes() == second_path.read_bytes()
    assert set(pypdf.PdfReader(first_path).metadata) == {"/Title", "/Producer"}
