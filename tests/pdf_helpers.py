"""Write searchable PDFs, and read them back with three independent readers."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pypdf
import pypdfium2 as pdfium
import pytest

import broadsheet
from broadsheet.imaging.decode import read_scan_size
from broadsheet.model import Issue

TITLE = "(T) \\ <b>"


def attach_scan(page, scan_path, **changes):
    return replace(page, source=replace(page.source, path=str(scan_path)), size=read_scan_size(scan_path), **changes)


def save_pdf(directory, *pages, links=()):
    [path] = broadsheet.save(Issue(pages, links, {"title": TITLE}), directory, "pdf")
    return path


def extract_with_pdfium(path):
    return " ".join(page.get_textpage().get_text_range() for page in pdfium.PdfDocument(path))


def extract_with_pypdf(path):
    return " ".join(page.extract_text() for page in pypdf.PdfReader(path, strict=True).pages)


def extract_with_poppler(path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs Poppler")
    text = subprocess.check_output(["pdftotext", "-raw", path, "-"], encoding="utf-8")
    # Poppler adds bidi controls, and starts a new line at each step to the left, even before a comma.
    return re.sub("[\u202a-\u202e]|\n(?=[,.،])", "", text)


def render_first_page(path, width):
    """Return an integer array of shape (height, width, 3)."""
    page = pdfium.PdfDocument(path)[0]
    scale = width / page.get_width() * (1 - 1e-6)  # PDFium rounds the size up.
    return np.asarray(page.render(scale=scale).to_pil().convert("RGB"), int)
