"""Assemble the PDF: its pages, their text layers, the bookmarks and the metadata."""

import hashlib
import io
from typing import NamedTuple

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

from broadsheet.formats.output_fields import format_issue_label
from broadsheet.formats.pdf.font import InvisibleFont
from broadsheet.formats.pdf.images import DEFAULT_DPI, POINTS_PER_INCH, ScanEmbedder
from broadsheet.formats.pdf.structure_tree import StructureTree
from broadsheet.formats.pdf.text_layer import PointTransform, TextLayer
from broadsheet.formats.source_images import has_scan
from broadsheet.formats.xml_builder import sanitize_text
from broadsheet.geometry import (
    Array,
    Box,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    transform_points,
)
from broadsheet.model import Issue, Page
from broadsheet.version import __version__

PDF_VERSION = "1.7"
FILE_ID_BYTES = 16
MAX_PAGE_SIDE_POINTS = 14400
"""Acrobat displays no larger page."""


def write_pdf(needs_scans: bool, issue: Issue) -> bytes:
    """Return the PDF of the issue's readable pages. The same input always gives the same bytes.

    A page without a scan shows its text instead. With `needs_scans`, a missing scan is an InputError.
    """
    with pikepdf.new() as pdf:
        builder = _DocumentBuilder(pdf, needs_scans)
        for page in issue.pages:
            if not page.is_unreadable:
                builder.add_page(page)
        builder.finish_document(issue)
        buffer = io.BytesIO()
        # Saving compresses the streams that have no filter, and copies all others without decoding them.
        pdf.save(
            buffer,
            min_version=PDF_VERSION,
            stream_decode_level=pikepdf.StreamDecodeLevel.none,
            object_stream_mode=pikepdf.ObjectStreamMode.generate,
            static_id=True,  # Keeps the first half of /ID. deterministic_id would hash every scan, which is slow.
        )
        return buffer.getvalue()


class _Destination(NamedTuple):
    """The top left corner of a region, in points."""

    page_object: pikepdf.Object
    left: float
    top: float


class _DocumentBuilder:
    def __init__(self, pdf: pikepdf.Pdf, require_scans: bool) -> None:
        self._pdf = pdf
        self._require_scans = require_scans
        self._font = InvisibleFont(pdf)
        self._scan_embedder = ScanEmbedder(pdf, require_scans)
        self._structure_tree = StructureTree(pdf)
        self._content_hash = hashlib.blake2b(digest_size=FILE_ID_BYTES)
        self._page_labels: list[int | Dictionary] = []
        self._destinations_by_region_id: dict[str, _Destination] = {}

    def add_page(self, page: Page) -> None:
        page_index = len(self._pdf.pages)
        scan = self._scan_embedder.embed_scan(page) if has_scan(page, self._require_scans) else None
        matrix, size = _compute_page_geometry(page, scan.dpi if scan else DEFAULT_DPI)
        to_points = _make_point_transform(matrix)

        page_object = self._pdf.add_blank_page().obj
        page_object.MediaBox = [0, 0, *size]  # add_blank_page would reject a side under 3 points.
        page_object.Tabs = Name.S
        page_object.Resources.Font = Dictionary(Blank=self._font.font_object)
        text_layer = TextLayer(to_points, self._font, is_visible=scan is None)
        region_contents = [(region, text_layer.format_region(region)) for region in page.ordered_regions]
        content = self._structure_tree.tag_page_content(page_object, region_contents)
        if scan:
            page_object.Resources.XObject = Dictionary(Scan=scan.xobject)
            content = _format_scan_operators(page, matrix) + content
        else:
            page_object.Resources.Font.Courier = Dictionary(
                Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Courier, Encoding=Name.WinAnsiEncoding
            )
        content_bytes = content.encode()
        page_object.Contents.write(content_bytes)
        self._content_hash.update(content_bytes)

        self._page_labels += [page_index, Dictionary(S=Name.D, St=max(1, page.source.number))]
        for region in page.regions:
            xs, ys = zip(*map(to_points, region.polygon), strict=True)
            self._destinations_by_region_id[region.id] = _Destination(page_object, min(xs), max(ys))

    def finish_document(self, issue: Issue) -> None:
        """Add everything that depends on all pages."""
        self._font.embed_glyph_tables()
        self._add_bookmarks(issue)
        catalog = self._pdf.Root
        catalog.StructTreeRoot = self._structure_tree.build_root(issue)
        catalog.MarkInfo = Dictionary(Marked=True)
        catalog.PageLabels = Dictionary(Nums=self._page_labels)
        # /Direction /R2L is never set, because PDFium would then reverse the words of Latin lines too.
        catalog.ViewerPreferences = Dictionary(DisplayDocTitle=True)
        title = format_issue_label(issue)
        self._pdf.docinfo.Title = title
        self._pdf.docinfo.Producer = f"Broadsheet {__version__}"
        # Viewers tell documents apart by this identifier.
        self._content_hash.update(title.encode())
        file_id = pikepdf.String(self._content_hash.digest())
        self._pdf.trailer.ID = [file_id, file_id]

    def _add_bookmarks(self, issue: Issue) -> None:
        bookmarks = []
        for article in issue.articles:
            if headline := article.headline:
                page_object, left, top = self._destinations_by_region_id[article.regions[0].id]
                destination = pikepdf.Array([page_object, Name.XYZ, left, top, None])
                bookmarks.append(pikepdf.OutlineItem(sanitize_text(headline), destination))
        if bookmarks:
            with self._pdf.open_outline() as outline:
                outline.root.extend(bookmarks)
            self._pdf.Root.PageMode = Name.UseOutlines


def _compute_page_geometry(page: Page, dpi: float) -> tuple[Array, tuple[float, float]]:
    """Return the 3x3 matrix from pixels to points on the upright PDF page, and that page's size in points."""
    scale = min(POINTS_PER_INCH / dpi, MAX_PAGE_SIDE_POINTS / max(1, *page.size))
    matrix = make_scale_matrix(scale, -scale) @ make_rotation_matrix(90 * page.quarter_turns)
    corners = transform_points(matrix, Box(0, 0, *page.size).corners)
    width, height = np.ptp(corners, axis=0).round(4).tolist()
    return make_translation_matrix(*-corners.min(axis=0)) @ matrix, (width or 1, height or 1)


def _format_scan_operators(page: Page, matrix: Array) -> str:
    """Return the operators that draw the scan, which fills the unit square, over the entire page."""
    width, height = page.size
    unit_square_to_points = matrix @ make_translation_matrix(0, height) @ make_scale_matrix(width, -height)
    # Adding 0 turns -0.0 into 0.0.
    operands = " ".join(f"{round(value, 4) + 0:.4f}" for value in unit_square_to_points[:2].T.flat)
    return f"/Artifact BMC q {operands} cm /Scan Do Q EMC\n"


def _make_point_transform(matrix: Array) -> PointTransform:
    """Return a function that applies `matrix` to one point, for which plain floats are faster than NumPy."""
    (a, b, c), (d, e, f), _ = matrix.tolist()
    return lambda point: (a * point[0] + b * point[1] + c, d * point[0] + e * point[1] + f)
