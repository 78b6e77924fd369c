"""Fill the layout of a real page, the template, with new text."""

import numpy as np

from broadsheet.geometry import Box, make_scale_matrix
from broadsheet.model import Kind, Page, Region
from broadsheet.model.transform import PageTransform
from broadsheet.train.synth.blocks import draw_notice, draw_picture, draw_table
from broadsheet.train.synth.canvas import Alignment, Canvas
from broadsheet.train.synth.line_breaking import DEFAULT_LEADING_EMS, draw_text_block
from broadsheet.train.synth.separators import SeparatorPattern, draw_separator
from broadsheet.train.synth.style import PageStyle
from broadsheet.train.synth.text_flow import TextFlow

MAX_PAGE_SIDE_PIXELS = 4200
DEFAULT_LINES_PER_COLUMN = 120
"""The assumed number of text lines in the page's height, for a template with no line labels."""
MAX_PARAGRAPHS_PER_ARTICLE = 99
TRIM_STEP_PIXELS = 4


def draw_page_from_template(template: Page, style: PageStyle) -> Canvas:
    """Return a canvas with the region positions and kinds, separators, articles and reading order of `template`."""
    page = _scale_template(template, style)
    canvas = Canvas(np.zeros(page.size[::-1], np.uint8), style.script.direction)
    for rule in page.rules:
        draw_separator(canvas, rule.start, rule.end, SeparatorPattern.PLAIN, style.random.randint(1, 2))
    for regions in page.ordered_parts:
        canvas.start_part()
        filled_boxes = []
        for region in regions:
            box = _find_empty_box(canvas, region.box, horizontal_padding=style.em // 5)
            if box and box.width >= 2 * style.em and box.height >= 0.7 * style.em:
                _fill_region(canvas, style, region, box)
                filled_boxes.append(box)
        canvas.add_zone(filled_boxes)
    return canvas


def _scale_template(template: Page, style: PageStyle) -> Page:
    """Scale `template` so that its line pitch matches that of `style`, up to the maximum page size."""
    line_pitches = [
        region.box.height / len(region.lines)
        for region in template.regions
        if region.kind == Kind.PARAGRAPH and len(region.lines) > 3
    ]
    line_pitch = float(np.median(line_pitches)) if line_pitches else template.size[1] / DEFAULT_LINES_PER_COLUMN
    scale = min(style.em * style.leading / max(1, line_pitch), MAX_PAGE_SIDE_PIXELS / max(template.size))
    width, height = (round(side * scale) + 1 for side in template.size)
    return PageTransform.from_matrix(make_scale_matrix(scale, scale), (width, height)).transform_page(template)


def _fill_region(canvas: Canvas, style: PageStyle, region: Region, box: Box) -> None:
    match region.kind:
        case Kind.PICTURE:
            draw_picture(canvas, style, box)
        case Kind.TABLE:
            draw_table(canvas, style, box)
        case Kind.ADVERTISEMENT:
            draw_notice(canvas, style, box, region.kind)
        case Kind.PARAGRAPH:
            flow = TextFlow(canvas, style, [box])
            while flow.columns:
                flow.draw_article(MAX_PARAGRAPHS_PER_ARTICLE)
        case _:
            font_size = box.height / max(1, len(region.lines)) / DEFAULT_LEADING_EMS
            font = style.sample_display_font(np.clip(font_size / style.em, 0.6, 12))
            if region.kind == Kind.PAGE_NUMBER:
                words = [style.sample_number(3)]
            else:
                words = style.sample_words(8, 20, uppercase_probability=0.5)
            canvas.add_region(region.kind, draw_text_block(canvas, words, font, box, Alignment.CENTER).lines)


def _find_empty_box(canvas: Canvas, box: Box, horizontal_padding: int) -> Box | None:
    """Trim `box` until it contains no foreground, because real boxes overlap their neighbors and the separators."""
    step = TRIM_STEP_PIXELS
    box = box._replace(left=box.left + horizontal_padding, right=box.right - horizontal_padding)
    while min(box.width, box.height) > 2 * step:
        patch = canvas.foreground[box.top : box.bottom, box.left : box.right]
        if not patch.any():
            return box
        # The edge with the most foreground is trimmed. The epsilon breaks ties in favor of the bottom edge.
        edge_means = [patch[:, :step].mean(), patch[:step].mean(), patch[:, -step:].mean(), patch[-step:].mean() + 1e-9]
        trimmed_boxes = [
            box._replace(left=box.left + step),
            box._replace(top=box.top + step),
            box._replace(right=box.right - step),
            box._replace(bottom=box.bottom - step),
        ]
        box = trimmed_boxes[np.argmax(edge_means)]
    return None
