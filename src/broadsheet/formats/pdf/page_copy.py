"""Copy a page of an input PDF into the output as a form XObject, without its old text layer."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pikepdf
import pypdfium2 as pdfium
from pikepdf import Dictionary, Name

from broadsheet.imaging.decode import wrap_decode_errors
from broadsheet.imaging.file_types import is_pdf
from broadsheet.imaging.pdf_page import has_visible_text, open_pdf

logger = logging.getLogger(__name__)

TEXT_OPERATORS = {"BT", "ET", "Tc", "Tw", "Tz", "TL", "Tf", "Tr", "Ts", "Td", "TD", "Tm", "T*", "Tj", "TJ", "'", '"'}
MARKED_CONTENT_OPERATORS = {"BMC", "BDC", "EMC"}
"""These refer to the input's structure tree, which is not copied."""
REMOVED_OPERATORS = TEXT_OPERATORS | MARKED_CONTENT_OPERATORS
MAX_DECODED_STREAM_BYTES = 75_000_000
"""A page with a larger content stream is rendered instead. Images are copied without being decoded."""

type Bounds = tuple[float, float, float, float]
"""The left, bottom, right and top of a page, in points."""


class CopiedPage(NamedTuple):
    """`form` fills the unit square. `width_points` is the width of the input page, after its rotation."""

    form: pikepdf.Object
    width_points: float


class PageCopier:
    """Copies pages into one PDF. It must outlive the saving of that PDF, which reads stream data from the inputs."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._inputs_by_path: dict[Path, pikepdf.Pdf] = {}

    def copy_page(self, path: Path, page_index: int) -> CopiedPage | None:
        """Return the copy, or None if `path` is not a PDF or the page must be rendered to an image instead."""
        with wrap_decode_errors(path):
            if not is_pdf(path):
                return None
            with open_pdf(path) as document:
                pdfium_page = document[page_index]
                if has_visible_text(pdfium_page):
                    # Removing the text would change the page, and keeping it would duplicate the new text layer.
                    logger.debug("Rendering page %d of %s, because it has visible text", page_index + 1, path)
                    return None
                page_count = len(document)
                bounds = pdfium_page.get_bbox()
                rotation_degrees = pdfium_page.get_rotation()
                width_points = pdfium_page.get_width()
        try:
            with _limit_decompression():
                form = self._create_form(self._open_input(path, page_count), page_index)
        except Exception:  # PDFium tolerates damage that qpdf does not, and malformed objects raise many types.
            logger.debug("Rendering page %d of %s, because it cannot be copied", page_index + 1, path, exc_info=True)
            return None
        form.BBox = bounds
        form.Matrix = _compute_unit_square_matrix(bounds, rotation_degrees)
        return CopiedPage(form, width_points)

    def _open_input(self, path: Path, expected_page_count: int) -> pikepdf.Pdf:
        if path not in self._inputs_by_path:
            # An issue may have more files than a process can keep open, so they are held in memory.
            self._inputs_by_path[path] = pikepdf.open(io.BytesIO(path.read_bytes()))
        input_pdf = self._inputs_by_path[path]
        if len(input_pdf.pages) != expected_page_count:
            raise ValueError(f"qpdf finds {len(input_pdf.pages)} pages, but PDFium finds {expected_page_count}")
        return input_pdf

    def _create_form(self, input_pdf: pikepdf.Pdf, page_index: int) -> pikepdf.Object:
        input_page = input_pdf.pages[page_index].obj
        content = _filter_content(input_pdf, input_page)
        _remove_text_from_resources(input_pdf, input_page)
        form = input_pdf.make_stream(content, Type=Name.XObject, Subtype=Name.Form)
        for key in (Name.Resources, Name.Group):
            if key in input_page:
                form[key] = input_page[key]
        return self._pdf.copy_foreign(form)


@contextmanager
def _limit_decompression() -> Iterator[None]:
    """Bound the size of each decoded stream. qpdf's limits are process-wide, so they are restored afterward."""
    previous_limits = pikepdf.settings.set_qpdf_limits(
        flate_max_memory=MAX_DECODED_STREAM_BYTES, run_length_max_memory=MAX_DECODED_STREAM_BYTES
    )
    try:
        yield
    finally:
        pikepdf.settings.set_qpdf_limits(**previous_limits)  # type: ignore[arg-type]


def _remove_text_from_resources(input_pdf: pikepdf.Pdf, input_page: pikepdf.Object) -> None:
    """Remove the fonts of the page, and the fonts and text of every form that is nested in it, in place."""
    pending = [input_page]
    visited_forms = set()
    while pending:
        resources = pending.pop().get(Name.Resources, Dictionary())
        if Name.Font in resources:
            del resources.Font
        for _, xobject in resources.get(Name.XObject, Dictionary()).items():
            if xobject.get(Name.Subtype) == Name.Form and xobject.objgen not in visited_forms:
                visited_forms.add(xobject.objgen)
                xobject.write(_filter_content(input_pdf, xobject))
                pending.append(xobject)


def _filter_content(input_pdf: pikepdf.Pdf, page_or_form: pikepdf.Object) -> bytes:
    """Return the content stream without `REMOVED_OPERATORS`."""
    input_pdf.get_warnings()  # This clears the earlier warnings.
    with warnings.catch_warnings(action="ignore"):  # pikepdf warns of trailing operands, which draw nothing.
        instructions = pikepdf.parse_content_stream(page_or_form)
    # qpdf only warns when it stops early in a damaged stream, and the rest of the page would be lost.
    if parser_warnings := input_pdf.get_warnings():
        raise ValueError(f"the content stream is damaged: {parser_warnings[0]}")
    return pikepdf.unparse_content_stream(
        [instruction for instruction in instructions if str(instruction.operator) not in REMOVED_OPERATORS]
    )


def _compute_unit_square_matrix(bounds: Bounds, rotation_degrees: int) -> list[Decimal]:
    """Return the matrix that rotates a page clockwise and scales it onto the unit square."""
    left, bottom, right, top = bounds
    matrix = pdfium.PdfMatrix().translate(-left, -bottom).scale(1 / (right - left), 1 / (top - bottom))
    matrix = matrix.translate(-0.5, -0.5).rotate(rotation_degrees, ccw=False).translate(0.5, 0.5)
    # pikepdf rounds a float to six decimal places, which would shift the edge of a large scan by several pixels.
    return [Decimal(f"{value:.12f}") for value in matrix.get()]
