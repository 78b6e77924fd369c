"""A file over a limit is rejected within bounds on memory and CPU time, and the docs state every limit."""

import io
import struct
import subprocess
import sys
from pathlib import Path

import pypdfium2 as pdfium
import pytest
from PIL import Image
from test_decode import build_png_with_declared_size
from test_recognizer import build_float_model, pack_ints, pack_layer

from broadsheet import limits
from broadsheet.errors import ExitCode, InputError
from broadsheet.ocr.traineddata.reader import load_traineddata

resource = pytest.importorskip("resource")

MAX_MEMORY_BYTES = 1 << 30
MAX_CPU_SECONDS = 30
COORDS = '<Coords points="0,0 9,9"/>'


def build_page_xml(body):
    return f'<PcGts><Page imageWidth="10" imageHeight="10">{body}</Page></PcGts>'.encode()


def build_alto(body):
    return f"<alto><Layout><Page><PrintSpace>{body}</PrintSpace></Page></Layout></alto>".encode()


def build_mets(page_count):
    files = "".join(f'<file ID="f{index}"><FLocat x:href="{index}.xml"/></file>' for index in range(page_count))
    return f'<mets xmlns:x="http://www.w3.org/1999/xlink">{files}</mets>'.encode()


def build_pdf(page_count):
    document = pdfium.PdfDocument.new()
    for _ in range(page_count):
        document.new_page(10, 10).close()
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def build_tiff(frame_count):
    """Return a TIFF whose frames have one pixel each."""
    tags = 256, 257, 262, 273, 279
    entries = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", tag, 4, 1, 1) for tag in tags)
    header_size = 8
    directory_size = len(entries) + 4
    next_offsets = [header_size + directory_size * index for index in range(1, frame_count)] + [0]
    return b"II*\0" + pack_ints(header_size) + b"".join(entries + pack_ints(offset) for offset in next_offsets)


def build_one_row_png(width):
    buffer = io.BytesIO()
    Image.new("1", (width, 1)).save(buffer, "PNG")
    return buffer.getvalue()


def repeat_past_limit(fragment, limit):
    return fragment * (limit.maximum + 1)


def build_oversized_files():
    """Return, by file name, the file's data and the limit that it exceeds."""
    regions = repeat_past_limit(f"<TextRegion>{COORDS}</TextRegion>", limits.REGIONS)
    lines = repeat_past_limit("<TextLine/>", limits.LINES)
    words = repeat_past_limit("<String/>", limits.WORDS)
    points = "1,1 " * (limits.POINTS.maximum // 10 + 1)
    page_count = limits.PAGES.maximum + 1
    return {
        "regions.xml": (build_page_xml(regions), limits.REGIONS),
        "blocks.xml": (build_alto(repeat_past_limit("<TextBlock/>", limits.REGIONS)), limits.REGIONS),
        "boxes.txt": (repeat_past_limit(b"0 .5 .5 .1 .1\n", limits.REGIONS), limits.REGIONS),
        "rules.xml": (build_alto(repeat_past_limit("<GraphicalElement/>", limits.RULES)), limits.RULES),
        "lines.xml": (build_page_xml(f"<TextRegion>{lines}</TextRegion>"), limits.LINES),
        "words.xml": (build_alto(f"<TextBlock><TextLine>{words}</TextLine></TextBlock>"), limits.WORDS),
        "points.xml": (build_page_xml(f'<TextRegion><Coords points="{points}"/></TextRegion>' * 10), limits.POINTS),
        "tags.xml": (build_page_xml(repeat_past_limit("<a/>", limits.XML_TAGS)), limits.XML_TAGS),
        "deep.xml": (build_page_xml("<TextRegion>" * 10**5 + "</TextRegion>" * 10**5), limits.NESTING_DEPTH),
        "issue.xml": (build_mets(page_count), limits.PAGES),
        "pages.pdf": (build_pdf(page_count), limits.PAGES),
        "frames.tif": (build_tiff(page_count), limits.PAGES),
        "large.png": (build_png_with_declared_size(25_000), limits.MEGAPIXELS),
        "wide.png": (build_one_row_png(limits.IMAGE_SIDE.maximum + 1), limits.IMAGE_SIDE),
    }


def run_cli_with_resource_limits(*arguments):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))

    command = [sys.executable, "-m", "broadsheet", *map(str, arguments), "--jobs", "1"]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=set_resource_limits, check=False)


def test_error_names_each_oversized_file_and_its_limit(tmp_path):
    input_directory = tmp_path / "in"
    input_directory.mkdir()
    files = build_oversized_files() | {"long.xml": (build_page_xml(" " * 10**5), limits.FILE_MEGABYTES)}
    for filename, (data, _) in files.items():
        (input_directory / filename).write_bytes(data)
    (input_directory / "classes.txt").write_text("Text")
    with (input_directory / "long.xml").open("ab") as file:
        file.truncate(4 << 30)  # a sparse file
    error_lines = []
    for command in ("order", "read"):
        result = run_cli_with_resource_limits(command, input_directory, "-o", tmp_path / command)
        assert result.returncode == ExitCode.UNREADABLE_INPUT
        error_lines += result.stderr.splitlines()
    for filename, (_, limit) in files.items():
        assert any(f"{filename}: " in line and str(limit.create_error()) in line for line in error_lines), filename


def test_regions_nested_up_to_limit_are_accepted(tmp_path):
    depth = limits.NESTING_DEPTH.maximum - len(["PcGts", "Page", "Coords"])
    (tmp_path / "p.xml").write_bytes(build_page_xml(f"<TextRegion>{COORDS}" * depth + "</TextRegion>" * depth))
    assert run_cli_with_resource_limits("order", tmp_path / "p.xml", "-o", tmp_path / "out").returncode == ExitCode.OK


@pytest.mark.parametrize(
    ("original", "replacement", "limit"),
    [
        (pack_ints(1, 6, 0, 1, 0), pack_ints(1, 10**6, 0, 1, 0), limits.LINE_HEIGHT),
        (pack_layer("Maxpool", 4, 4, pack_ints(2, 2)), pack_layer("Maxpool", 4, 4, pack_ints(10**6, 2)), limits.STRIDE),
        (
            pack_layer("Convolve", 1, 9, pack_ints(1, 1)),
            pack_layer("Convolve", 1, 201**2, pack_ints(100, 100)),
            limits.WINDOW_VALUES,
        ),
        (
            pack_layer("Convolve", 1, 9, pack_ints(1, 1)),
            pack_layer("Convolve", 1, 61**2, pack_ints(30, 30)),
            limits.LAYER_VALUES,
        ),
        (pack_layer("Series", 1, 4, pack_ints(2)), pack_layer("Series", 1, 4, pack_ints(10**9)), limits.LAYERS),
    ],
    ids=lambda value: getattr(value, "unit", ""),
)
def test_load_traineddata_rejects_network_over_limit(tmp_path, original, replacement, limit):
    path = tmp_path / "x.traineddata"
    path.write_bytes(build_float_model().replace(original, replacement))
    with pytest.raises(InputError, match=str(limit.create_error())):
        load_traineddata(path)


def test_docs_state_every_limit():
    documentation = (Path(__file__).parents[1] / "docs/limits.md").read_text()
    for value in vars(limits).values():
        if isinstance(value, limits.Limit):
            assert f"{value.maximum:,} {value.unit}" in documentation
