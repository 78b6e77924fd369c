"""The reader for ECLAIR, which NVIDIA serves as Nemotron Parse. It returns text blocks with boxes, in reading order."""

import re
from functools import partial

import numpy as np

from broadsheet.engines.base import LineResults, validate_coverage
from broadsheet.engines.text_alignment import TextAligner
from broadsheet.engines.tiles import WHITE, Limits, Tile
from broadsheet.engines.vlm import VlmReader, build_image_message
from broadsheet.geometry import Array
from broadsheet.outside.faults import FallbackReason, NoAnswerError

# The prompt, the canvas and the decoding options are parts of the cache key.
PROMPT = "</s><s><predict_bbox><predict_classes><output_markdown><predict_no_text_in_pic>"
CANVAS_WIDTH_PIXELS = 1664
CANVAS_HEIGHT_PIXELS = 2048
MAX_RESPONSE_TOKENS = 8192
DECODING_OPTIONS = {"repetition_penalty": 1.1, "top_k": 1, "skip_special_tokens": False}

COORDINATE_REGEX = r"\d+(?:\.\d+)?"
BLOCK_PATTERN = re.compile(
    rf"<x_(?P<left>{COORDINATE_REGEX})><y_(?P<top>{COORDINATE_REGEX})>"
    r"(?P<markdown>(?:(?!<x_\d).)*)"
    rf"<x_(?P<right>{COORDINATE_REGEX})><y_(?P<bottom>{COORDINATE_REGEX})><class_[^<>]+>",
    re.DOTALL,
)
"""One block. Its coordinates are fractions of the canvas's width and height."""
INLINE_MARKUP_PATTERN = re.compile(
    r"^#+ |\*\*|(?<!\w)_|(?<!\\)_(?!\w)|</?su[bp]>|<tbc>|\\<\|unk\|\\>|\\unknown|\\(?=[^\w\s\\])", re.MULTILINE
)
"""Headings, emphasis, superscripts, subscripts, special tokens and backslash escapes."""
BREAK_MARKUP_PATTERN = re.compile(r"<br>|\\(?:begin|multicolumn|multirow)(?:\{[^{}]*\}){2}|\\end\{\w+\}|\\hline|\\\\")
"""Line breaks and LaTeX table commands, which separate words."""
CELL_DELIMITER_PATTERN = re.compile(r"(?<!\\)[&{}]")


class EclairReader(VlmReader):
    limits = Limits(
        width=CANVAS_WIDTH_PIXELS,
        height=CANVAS_HEIGHT_PIXELS,
        image_bytes=3_000_000,
        text_bytes=9_000,
        letter_height_range=(9, 14),
    )

    def _read_tile(self, tile: Tile) -> LineResults:
        # Some model versions give coordinates relative to the image, and others relative to their padded canvas.
        # An image of the canvas's size makes the two agree.
        image = tile.render_image()
        canvas = np.full((CANVAS_HEIGHT_PIXELS, CANVAS_WIDTH_PIXELS), WHITE, np.uint8)
        canvas[: image.shape[0], : image.shape[1]] = image
        return self._chat_client.fetch_completion(
            [build_image_message(PROMPT, canvas, self.limits)],
            partial(_parse_response, tile),
            max_tokens=MAX_RESPONSE_TOKENS,
            extra_body=DECODING_OPTIONS,
        )


def _parse_response(tile: Tile, response_text: str) -> LineResults:
    """Align the text of each block with the unassigned lines whose centers are inside its box."""
    blocks = _find_blocks(response_text)
    texts = [_strip_markup(block["markdown"]) for block in blocks]
    aligner = TextAligner(tile, " ".join(texts))
    relative_boxes = np.array([block.group("left", "top", "right", "bottom") for block in blocks], float)
    canvas_size = (CANVAS_WIDTH_PIXELS, CANVAS_HEIGHT_PIXELS)
    block_boxes = tile.convert_to_normalized(relative_boxes.reshape(-1, 4).clip(0, 1) * np.tile(canvas_size, 2))

    line_boxes = tile.local_result.boxes[tile.line_indices]
    line_centers = (line_boxes[:, :2] + line_boxes[:, 2:]) / 2
    is_unassigned = np.ones(len(line_boxes), bool)
    line_results: LineResults = {}
    for box, text in zip(block_boxes, texts, strict=True):
        is_in_block = is_unassigned & ((line_centers >= box[:2]) & (line_centers <= box[2:])).all(axis=1)
        if text and is_in_block.any():
            line_results |= aligner.align_text(_sort_lines_by_region_top(tile, is_in_block), text)
            is_unassigned &= ~np.isin(tile.line_indices, list(line_results))
    if any(texts) and not line_results:
        raise NoAnswerError(FallbackReason.TEXT_MISMATCH)
    validate_coverage(tile, line_results)
    return line_results


def _find_blocks(response_text: str) -> list[re.Match[str]]:
    blocks = list(BLOCK_PATTERN.finditer(response_text))
    remainder = response_text[blocks[-1].end() :] if blocks else response_text
    if "<x_" in remainder:
        raise NoAnswerError(FallbackReason.TRUNCATED)
    if not blocks and response_text.replace("</s>", "").strip():
        raise NoAnswerError(FallbackReason.MALFORMED, "the response has no boxes; the model must be Nemotron Parse")
    return blocks


def _sort_lines_by_region_top(tile: Tile, is_selected: Array) -> list[int]:
    """Return the selected line indices of `tile`. A block may span several regions, whose indices are unordered."""
    groups = Tile(tile.local_result, tile.line_indices[is_selected]).group_lines_by_region()
    groups.sort(key=lambda line_indices: tile.local_result.boxes[line_indices[0], 1])
    return np.concatenate(groups).tolist()


def _strip_markup(markdown: str) -> str:
    """Return the plain text of a block, which is Markdown with any tables in LaTeX."""
    text = markdown
    if "\\begin{tabular}" in markdown:
        text = CELL_DELIMITER_PATTERN.sub(" ", BREAK_MARKUP_PATTERN.sub(" ", text))
    text = BREAK_MARKUP_PATTERN.sub(" ", text)
    return INLINE_MARKUP_PATTERN.sub("", text).strip()
