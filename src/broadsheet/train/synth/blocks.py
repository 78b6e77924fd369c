"""Draw the blocks that are not running text: tables, pictures with captions, and advertisements."""

import numpy as np

from broadsheet.geometry import Box
from broadsheet.model import Kind, Line
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.line_breaking import TextBlock, draw_text_block, pop_line
from broadsheet.train.synth.pictures import generate_picture
from broadsheet.train.synth.separators import draw_frame
from broadsheet.train.synth.style import PageStyle

MAX_TABLE_COLUMNS = 8
MAX_LEADER_DOTS = 40
FRAME_INSET_PIXELS = 6


def shrink_box(box: Box, inset: int) -> Box:
    return Box(box.left + inset, box.top + inset, box.right - inset, box.bottom - inset)


def draw_table(canvas: Canvas, style: PageStyle, box: Box, font_scale: float | None = None) -> None:
    """Fill `box` with a column of row headers and columns of numbers. Each row is labeled as one line."""
    random = style.random
    font = style.scale_body_font(font_scale or random.uniform(0.6, 1))
    column_count = random.randint(1, max(1, min(MAX_TABLE_COLUMNS, box.width // (6 * font.size))))
    column_width = min(random.uniform(3, 5) * font.size, 0.6 * box.width / column_count)
    header_right = box.right - column_count * column_width
    leader_dots = ["."] * MAX_LEADER_DOTS if style.sample_bool(0.6) else []
    baselines = np.arange(box.top + font.size, box.bottom - 0.25 * font.size, style.leading * font.size)
    rows = []
    for baseline in baselines.tolist():
        header_words = style.sample_words(1, 3) if style.sample_bool(0.75) else [style.sample_number(1), "do."]
        header_words = pop_line(header_words + leader_dots, font, header_right - box.left - font.size)
        cells = canvas.draw_line(header_words, font, box.left, header_right, baseline, Alignment.START)
        for column_index in range(column_count):
            value = style.sample_number(4) if style.sample_bool(0.8) else random.choice(["do.", "-", '"', ""])
            left = header_right + column_index * column_width
            right = header_right + (column_index + 1) * column_width - 3
            cells += canvas.draw_line([value], font, left, right, baseline, Alignment.END)
        if cells:
            rows.append(_merge_cells(cells, round(baseline)))
    canvas.add_region(Kind.TABLE, rows)


def _merge_cells(cells: list[Line], baseline_y: int) -> Line:
    box = Box.from_points(point for cell in cells for point in cell.polygon)
    baseline = (box.left, baseline_y), (box.right, baseline_y)
    return Line(box.corners, baseline, " ".join(cell.text for cell in cells))


def draw_picture(canvas: Canvas, style: PageStyle, box: Box) -> None:
    canvas.draw_bitmap(generate_picture(style.random, box.width, box.height), box.left, box.top)
    canvas.add_region(Kind.PICTURE, [], box)


def draw_figure(canvas: Canvas, style: PageStyle, box: Box) -> None:
    """Fill `box` with a picture, which may have a caption under it."""
    caption_height = style.sample_length(1.5, 3.5)
    has_caption = box.height > 8 * style.em and style.sample_bool(0.7)
    picture_box = box._replace(bottom=box.bottom - caption_height) if has_caption else box
    if min(picture_box.width, picture_box.height) <= style.em:
        return
    draw_picture(canvas, style, picture_box)
    if style.sample_bool(0.6):
        font = style.scale_body_font(style.random.uniform(0.75, 1))
    else:
        font = style.sample_display_font(0.9)
    words = style.sample_words(3, 20, uppercase_probability=0.2)
    caption_box = box._replace(top=picture_box.bottom + style.em // 3)
    canvas.add_region(Kind.CAPTION, draw_text_block(canvas, words, font, caption_box, Alignment.CENTER).lines)


def draw_notice(canvas: Canvas, style: PageStyle, box: Box, kind: Kind) -> None:
    """Draw an advertisement, or the small print beside a masthead: centered lines in mixed fonts, often framed."""
    is_advertisement = kind == Kind.ADVERTISEMENT
    padding = style.sample_length(0.6, 1.3)
    if min(box.width, box.height) < 3 * padding:
        return
    if style.sample_bool(0.8 if is_advertisement else 0.35):
        draw_frame(canvas, style.random, shrink_box(box, FRAME_INSET_PIXELS))
    available_box = shrink_box(box, padding)
    lines = []
    while available_box.height > style.em:
        element = _draw_notice_element(canvas, style, available_box, is_advertisement)
        lines += element.lines
        gap = style.sample_length(0, 0.8 if is_advertisement else 0.3)
        available_box = available_box._replace(top=element.bottom + 1 + gap)
    if lines:
        canvas.add_region(kind, lines, box if is_advertisement else None)


def _draw_notice_element(canvas: Canvas, style: PageStyle, box: Box, is_advertisement: bool) -> TextBlock:
    """Draw a picture, a line in a display font, or a paragraph, at the top of `box`."""
    random = style.random
    selector = random.random()
    if is_advertisement and selector < 0.1 and box.height > 8 * style.em:
        height = random.randint(4 * style.em, box.height * 2 // 3)
        width = random.randint(box.width // 2, box.width)
        canvas.draw_bitmap(generate_picture(random, width, height), box.left + (box.width - width) // 2, box.top)
        return TextBlock([], box.top + height)
    if selector < 0.6:
        scale = random.triangular(0.8, 4.5, 1) if is_advertisement else random.uniform(0.6, 1.2)
        font = style.sample_display_font(scale)
        words = style.sample_words(1, 5, uppercase_probability=0.5)
        return draw_text_block(canvas, words, font, box, Alignment.CENTER, max_lines=1)
    font = style.scale_body_font(random.uniform(0.55, 1.05))
    words = style.sample_words(4, 40)
    alignment = Alignment.CENTER if style.sample_bool(0.5) else Alignment.JUSTIFY
    return draw_text_block(canvas, words, font, box, alignment, style.leading)
